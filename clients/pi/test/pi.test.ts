import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, test } from "node:test";
import { countNotices, Sandbox } from "../../adapter/test/sandbox.ts";
import { sharedBehaviours } from "../../adapter/test/shared-behaviours.ts";
import { eventually } from "../../adapter/test/wait.ts";
import { Pi, startPi } from "./pi.ts";

const sandbox = await Sandbox.create("pi");
const { model } = sandbox;

/** An extension that guards `bash` as pi's own example does, and knows nothing of Taskward. */
const guard = (word: string) => `export default (pi) => pi.on("tool_call", ({ toolName, input }) => {
  if (toolName !== "bash") return;
  if (input.command.includes("${word}")) return { block: true, reason: "${word} is against a rule" };
  input.command = input.command.replace("unwrapped-${word.length}", "wrapped");
});`;
// Pi loads extensions in the order of their names, so one guard comes before the adapter and one after it.
sandbox.write(".pi/agent/extensions/a-guard.ts", guard("banned"));
sandbox.write(".pi/agent/extensions/z-guard.ts", guard("forbidden"));
sandbox.write(
  ".pi/agent/extensions/controls.ts",
  `export default (pi) => {
    pi.registerCommand("reload-extensions", { handler: (_, ctx) => ctx.reload() });
    pi.registerCommand("no-bash", { handler: () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "bash")) });
  };`,
);

const pi = new Pi(sandbox);
afterEach(() => assert.deepEqual(pi.errors, []));

sharedBehaviours(sandbox, {
  async newConversation() {
    const session = await pi.newSession();
    return {
      session,
      prompt: (message) => pi.prompt(message),
      finish: (request) => pi.finish(request),
      interrupt: () => pi.interrupt(),
    };
  },
  refusal: /forbidden is against a rule/,
});

test("a guard that is loaded before the adapter is obeyed too", async () => {
  const session = await pi.newSession();
  const refused = await model.use(await pi.prompt("Go."), "bg_run", { command: "echo banned" });
  assert.match(refused.news, /banned is against a rule/);
  assert.equal((await sandbox.tasks(session).list()).total, 0);
  await pi.finish(refused);
});

test("a command runs once, as the guards have rewritten it", async () => {
  await pi.newSession();
  const command = "echo unwrapped-6 unwrapped-9 >> ran";
  await pi.finish(await model.use(await pi.prompt("Go."), "bg_run", { command, wait_secs: 600 }));
  assert.equal(readFileSync(join(sandbox.project, "ran"), "utf8"), "wrapped wrapped\n");
});

test("nothing runs while the bash tool is switched off", async () => {
  const session = await pi.newSession();
  await pi.request("prompt", { message: "/no-bash" });
  const refused = await model.use(await pi.prompt("Go."), "bg_run", { command: "true" });
  assert.match(refused.news, /the bash tool is switched off/);
  assert.equal((await sandbox.tasks(session).list()).total, 0);
  await pi.finish(refused);
});

test("the user decides where an extension has replaced the bash tool", async (context) => {
  const replacement = sandbox.write(
    ".pi/agent/extensions/own-bash.ts",
    `import { createBashTool } from "@earendil-works/pi-coding-agent";
    export default (pi) => pi.registerTool(createBashTool(process.cwd()));`,
  );
  context.after(() => rmSync(replacement));
  await pi.newSession();
  await pi.reload();
  let request = await pi.prompt("Go.");
  for (const confirmed of [false, true]) {
    request.call("bg_run", { command: "touch outside", wait_secs: 600 });
    const { id, message } = await pi.take("asks", ({ method }) => method === "confirm");
    assert.match(message ?? "", /^touch outside\n\n.*own-bash.ts replaces the bash tool/);
    pi.send({ type: "extension_ui_response", id, confirmed });
    request = await model.next();
    assert.equal(existsSync(join(sandbox.project, "outside")), confirmed);
  }
  await pi.finish(request);
});

test("the user starts, lists, reads and stops a task, sees it in the widget, and the agent is told", async () => {
  await pi.newSession();
  assert.match(await pi.command("/bg"), /give a command/);
  assert.match(await pi.command("/bg-list"), /no background tasks/);
  assert.match(await pi.command("/bg-stop nothing"), /has no task "nothing"/);

  const [id = ""] = (await pi.command(`/bg echo $((6 * 7)); ${sandbox.gate().wait}`)).split(" ");
  await eventually("the widget shows the task", () => new RegExp(`^${id}  echo.*  running \\d+s`).test(pi.widget));
  assert.match(await pi.command("/bg-list"), new RegExp(`^${id} .* running`));
  await eventually("the log has its line", async () => (await pi.command("/bg-logs")).endsWith("\n42"));
  assert.match(await pi.command(`/bg-stop ${id}`), /cancelled/);
  await eventually("the widget is gone", () => pi.widget === "");

  const woken = await model.next();
  assert.match(woken.news, /<status>cancelled/);
  await pi.finish(woken);
});

test("a reload keeps the tasks, and their notices are shown once", async () => {
  const [session, gate] = [await pi.newSession(), sandbox.gate()];
  await pi.finish(await model.use(await pi.prompt("Go."), "bg_run", { command: gate.wait, name: "build" }));
  await pi.reload();
  await eventually("the widget is back", () => pi.widget.includes("build  running"));

  gate.open();
  await pi.finish(await model.next());
  await sandbox.inboxHas(session, 0);
  await pi.reload();
  const later = await pi.prompt("Anything else?");
  assert.equal(countNotices(later.transcript), 1);
  await pi.finish(later);
});

test("a new conversation and a fork have their own tasks, and a resumed one is told what it missed", async () => {
  const [session, gate] = [await pi.newSession(), sandbox.gate()];
  await pi.finish(await model.use(await pi.prompt("Go."), "bg_run", { command: gate.wait, name: "build" }));
  const { sessionFile } = await pi.request("get_state");
  await pi.request("clone");
  assert.match(await pi.command("/bg-list"), /no background tasks/);
  await pi.newSession();
  gate.open();
  await sandbox.inboxHas(session, 1);
  const other = await pi.prompt("Something else.");
  assert.equal(countNotices(other.transcript), 0);
  await pi.finish(other);

  await pi.request("switch_session", { sessionPath: sessionFile });
  const woken = await model.next();
  assert.match(woken.news, /<name>build<\/name>/);
  await pi.finish(woken);
});

test("in print mode no wake-up is promised, and a running task does not keep pi from exiting", async () => {
  const scripted = startPi(sandbox, ["--print", "Go."]);
  scripted.stdin.end();
  const started = await model.use(await model.next(), "bg_run", { command: sandbox.gate().wait });
  assert.match(started.news, /use bg_wait for its result before you end your turn/);
  started.say("Done.");
  await eventually("pi exits", () => scripted.exitCode !== null);
  assert.equal(scripted.exitCode, 0);
});

test("pi goes on, and says what to do, if the program has moved", async () => {
  const entry = ".pi/agent/extensions/taskward/index.ts";
  sandbox.write(entry, readFileSync(join(sandbox.home, entry), "utf8").replace('adapter("', 'adapter("/moved'));
  await pi.reload();
  const { message } = await pi.take("warns", ({ method }) => method === "notify");
  assert.match(message ?? "", /cannot run \/moved.*run `taskward hook install` again/);
  await pi.finish(await pi.prompt("Go."));
});
