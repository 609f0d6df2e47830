import assert from "node:assert/strict";
import { ConflictError, InvalidRequestError, NoRoomError, type Task, UnknownTaskError } from "taskward";
import { type Behaviours, collect } from "./support.ts";

const IMPORT = 'import { Client } from "taskward";';
const SERVER = `const server = require("http").createServer((_, reply) => reply.end())
  .listen(0, "127.0.0.1", () => console.log("port " + server.address().port))`;

export const tasks: Behaviours = {
  async "the first call starts the daemon and a wait gives the result"(tasks, home) {
    assert.equal(await home.isListening(), false);
    const task = await tasks.run("echo hello; exit 3", { timeoutSecs: 600 });
    const { status, exitCode, output, cause, timeoutSecs } = await task.wait();
    assert.deepEqual([status, exitCode, output, cause, timeoutSecs], ["failed", 3, "hello\n", "exit", 600]);
    assert.equal((await (await tasks.run(["printf", "%s", "$no shell"])).wait()).output, "$no shell");
    assert.deepEqual((await tasks.peek()).notices, []);
  },

  async "a task has the folder and environment and umask of its caller"(tasks, home) {
    await tasks.connect();
    const source = `${IMPORT}
      const task = await new Client().run('pwd; echo "$COLOUR"; umask; [ "$PAGER" != mine ]; echo $?');
      process.stdout.write((await task.wait()).output);`;
    const printed = await home.node(source, "export COLOUR=red PAGER=mine; umask 027");
    assert.equal(printed, `${home.folder}\nred\n0027\n0\n`);
  },

  async "options override what a task inherits"(_, home) {
    const source = `${IMPORT}
      const options = { cwd: "sub", env: { A: "given", B: undefined }, umask: 0 };
      const task = await new Client().run('pwd; echo "$A \${B-unset} $C"; umask', options);
      process.stdout.write((await task.wait()).output);`;
    const printed = await home.node(source, "mkdir sub; export {A,B,C}=inherited");
    assert.equal(printed, `${home.folder}/sub\ngiven unset inherited\n0000\n`);
  },

  async "bytes that are not UTF-8 reach a task unchanged"(_, home) {
    const source = `${IMPORT}
      const argv = ["sh", "-c", 'printf "%s " "$ODD" "$0" "\${PWD##*/}"; cat', Buffer.from([0x61, 0xfd])];
      const task = await new Client().run(argv, { stdin: { keepOpen: true } });
      await task.send(Buffer.from([0x69, 0xfc]), { close: true });
      for await (const piece of task.streamBytes()) process.stdout.write(piece.toString("latin1"));`;
    const printed = await home.node(source, String.raw`mkdir $'d\xfe'; cd $'d\xfe'; export ODD=$'v\xff'`);
    assert.equal(printed, "v\xff a\xfd d\xfe i\xfc");
  },

  async "the keys of labels and variables keep their spelling"(tasks) {
    const labels = { snake_case: "1", camelCase: "2", env: "3" };
    const result = await (await tasks.run("echo $myVar $my_var", { labels, env: { myVar: "a", my_var: "b" } })).wait();
    assert.deepEqual([result.labels, result.output], [labels, "a b\n"]);
  },

  async "the environment names the default session"(_, home) {
    const source = `${IMPORT}
      console.log(new Client().session);
      process.env.TASKWARD_TASK_SESSION = "of the task";
      console.log(new Client().session);
      process.env.TASKWARD_SESSION = "named";
      console.log((await new Client().run("true")).info.session);`;
    assert.equal(await home.node(source), "default\nof the task\nnamed\n");
  },

  async "a task is found by its name in its session and listed"(tasks, home) {
    const first = await tasks.run(home.gate, { name: "a/b c", labels: { kind: "x=y" } });
    const second = await tasks.run("true");
    const other = await home.connect().run("true", { name: "a/b c" });
    assert.equal((await tasks.task("a/b c")).id, first.id);
    assert.equal((await tasks.task(other.id.slice(0, 8))).id, other.id);
    assert.equal((await first.status()).status, "running");
    const ids = async (label?: string) => (await tasks.list({ label })).tasks.map((task) => task.id);
    assert.deepEqual([await ids(), await ids("kind=x=y")], [[second.id, first.id], [first.id]]);
    assert.equal((await tasks.list({ allSessions: true, limit: 1 })).total, 3);
  },

  async "a wait returns when time is up or the task is ready"(tasks) {
    const task = await tasks.run([process.execPath, "-e", SERVER]);
    assert.equal((await task.wait({ timeoutSecs: 0.05 })).status, "running");
    const { matched } = await task.wait({ pattern: "port \\d+" });
    const { ready, port } = await task.wait({ port: "any", http: "/" });
    assert.deepEqual([ready, matched], [true, `port ${port}`]);
  },

  async "a wait returns at a prompt and send answers it"(tasks) {
    const task = await tasks.run('read -p "Name? " name; echo "hello $name"', { pty: true });
    assert.equal((await task.wait({ untilInput: true })).needsInput?.prompt.trim(), "Name?");
    await task.send("Ada\n");
    assert.match((await task.wait()).output, /hello Ada/);
  },

  async "stop ends a task with no notice and restart makes a new one"(tasks, home) {
    const first = await tasks.run(home.gate);
    assert.equal((await first.stop()).status, "cancelled");
    assert.deepEqual((await tasks.peek()).notices, []);
    const second = await first.restart();
    const third = await second.restart();
    assert.equal(new Set([first.id, second.id, third.id]).size, 3);
    assert.equal((await second.status()).status, "cancelled");
    await third.signal("KILL");
    assert.equal((await third.wait()).cause, "signal");
  },

  async "logs gives each view"(tasks) {
    const task = await tasks.run("printf 'one\\n\\033[31merror: a+b\\033[0m\\nthree\\n'; exit 1", { pty: true });
    await task.wait();
    assert.equal((await task.logs({ redact: true })).text, "one\nerror: a+b\nthree\n");
    assert.match((await task.logs({ lines: 1 })).text, /^three\n/);
    assert.equal((await task.logs({ fromLine: 2, lines: 1 })).nextLine, 3);
    assert.equal((await task.logs({ pattern: "a\\+b" })).text, "2:error: a+b\n");
    assert.match((await task.logs({ view: "errors" })).errors?.[0]?.text ?? "", /error: a\+b/);
    assert.equal((await task.logs({ view: "screen" })).text.trim(), "one\nerror: a+b\nthree");
  },

  async "a stream never splits a character"(tasks, home) {
    const line = `printf 'a\\342\\202'; ${home.gate}; printf '\\254b\\342'; echo oops >&2`;
    const task = await tasks.run(line, { stderr: "separate" });
    const pieces = task.stream();
    assert.equal((await pieces.next()).value, "a");
    home.openGate();
    assert.equal((await collect(pieces)).join(""), "€b\ufffd");
    assert.equal((await collect(task.stream({ stream: "stderr", offset: 1 }))).join(""), "ops\n");
  },

  async "a program may leave a stream early and exit quietly"(_, home) {
    const source = `${IMPORT}
      for await (const text of (await new Client().run("echo first; ${home.gate}")).stream()) {
        process.stdout.write(text);
        break;
      }`;
    assert.equal(await home.node(source, "exec 2>&1"), "first\n");
  },

  async "a long silence times nothing out"(_, home) {
    let requests = 0;
    const tasks = await home.throughProxy((_, body) => {
      requests++;
      return body;
    });
    // Longer than the 5 seconds that HTTP libraries tend to allow.
    assert.equal((await (await tasks.run("sleep 5.5")).wait()).status, "succeeded");
    assert.equal(requests, 2);
  },

  async "an abandoned wait leaves the task running"(tasks, home) {
    const task = await tasks.run(home.gate);
    const signal = AbortSignal.timeout(200);
    const calls = [task.wait({ signal }), collect(task.stream({ signal })), collect(tasks.notices({ signal }))];
    await Promise.all(calls.map((call) => assert.rejects(call, { name: "TimeoutError" })));
    home.openGate();
    assert.equal((await task.wait()).status, "succeeded");
  },

  async "each kind of refusal has its own error"(tasks, home) {
    await assert.rejects(tasks.task("nothing"), UnknownTaskError);
    await assert.rejects(tasks.run("true", { timeoutSecs: -1 }), InvalidRequestError);
    await assert.rejects(tasks.run("cat", { stdin: { text: "x".repeat(4e6) } }), /InvalidRequestError.*1 MiB/);
    const ended = await tasks.run("true");
    await ended.wait();
    await assert.rejects(ended.send("late"), ConflictError);
    await tasks.request("PUT", "/v1/sessions/default", { body: { slots: 1 } });
    await home.connect().run(home.gate);
    await assert.rejects(home.connect().run("true"), NoRoomError);
    await tasks.request("PUT", "/v1/admission", { body: { open: false } });
    await assert.rejects(tasks.run("true"), { name: "TaskwardError", code: "closed" });
  },

  async "a scope closes its own session and no other"(tasks, home) {
    const started: Task[] = [await tasks.run(home.gate)];
    {
      await using scope = tasks.scope();
      started.push(await scope.run(home.gate));
    }
    const failing = tasks.withScope(async (scope) => {
      started.push(await scope.run(home.gate));
      throw new RangeError();
    }, "named");
    await assert.rejects(failing, RangeError);
    assert.equal(started[2]?.info.session, "named");
    const causes = await Promise.all(started.map(async (task) => (await task.status()).cause));
    assert.deepEqual(causes, [null, "session_closed", "session_closed"]);
  },
};
