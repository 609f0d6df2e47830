import assert from "node:assert/strict";
import { join } from "node:path";
import { ConnectionLostError } from "taskward";
import { type Behaviours, collect, eventually } from "./support.ts";

function releasedProgram(): string {
  return process.env.TASKWARD_RELEASED_BIN ?? assert.fail("name the released program in TASKWARD_RELEASED_BIN");
}

export const daemon: Behaviours = {
  async "a wait and a loop over notices carry on through a crash"(tasks, home) {
    await home.serve();
    const [waited, noticed] = [await tasks.run(`${home.gate}; echo done`), await tasks.run(home.gate)];
    const [result, notice] = [waited.wait(), tasks.notices({ leaseSecs: 1 }).next()];
    assert.equal((await waited.wait({ timeoutSecs: 0.2 })).status, "running");
    await home.crash();
    await eventually(() => home.isListening());
    // Another session stops it, so that its own gets a notice.
    await (await home.connect().task(noticed.id)).stop();
    assert.equal((await notice).value?.task?.id, noticed.id);
    home.openGate();
    assert.equal((await result).output, "done\n");
  },

  async "a stream carries on through a crash with no gap or repeat"(tasks, home) {
    await home.serve();
    const pieces = (await tasks.run(`seq -f '%g€' 100000; ${home.gate}; seq -f '%g€' 100001 200000`)).stream();
    const first = (await pieces.next()).value;
    await home.crash();
    home.openGate();
    const lines = (first + (await collect(pieces)).join("")).trimEnd().split("\n");
    assert.deepEqual([lines.length, lines.find((line, index) => line !== `${index + 1}€`)], [200_000, undefined]);
  },

  async "a start whose reply is lost runs once"(_, home) {
    const replies: string[] = [];
    const tasks = await home.throughProxy((_, body) => (replies.push(body) > 1 ? body : null));
    const task = await tasks.run("true");
    assert.deepEqual([(await tasks.list()).total, task.id], [1, JSON.parse(replies[0] ?? "").id]);
  },

  async "a send whose reply is lost is not repeated"(_, home) {
    const tasks = await home.throughProxy((path, body) => (path.endsWith("/input") ? null : body));
    const task = await tasks.run("cat", { stdin: { keepOpen: true } });
    await assert.rejects(task.send("once\n"), ConnectionLostError);
    await (await home.connect().task(task.id)).send("", { close: true });
    assert.equal((await task.wait()).output, "once\n");
  },

  async "after a shutdown only a new start brings the daemon back"(tasks, home) {
    const task = await tasks.run(home.gate);
    const refused = assert.rejects(task.wait(), /DaemonError.*shut down/);
    await task.wait({ timeoutSecs: 0.1 });
    await home.cli(["shutdown"]);
    await refused;
    assert.equal(await home.isListening(), false);
    await tasks.run(`touch ${home.folder}/gate`);
    assert.equal((await task.wait()).status, "succeeded");
  },

  async "a daemon that cannot be started is an error that says why"(tasks, home) {
    const program = join(home.folder, "missing");
    await assert.rejects(home.connect({ program }).list(), /DaemonError.*missing.*TASKWARD_BIN/);
    home.configure("autostart = false");
    await assert.rejects(tasks.run("true"), /DaemonError.*taskward serve/);
  },

  async "a home may be too long for a socket address"(_, home) {
    home.root = join(home.folder, "long".repeat(30));
    const task = await home.connect().run("echo far");
    assert.deepEqual(await collect(task.stream()), ["far\n"]);
    assert.ok(task.info.logPath.startsWith(home.root));
  },

  async "unknown fields and values of a newer daemon do no harm"(_, home) {
    const tasks = await home.throughProxy((_, body) =>
      body
        .replaceAll('"task.finished"', '"task.levitated"')
        .replaceAll('"exit"', '"gravity"')
        .replaceAll('"status":', '"new_field":{"of":[1]},"status":'),
    );
    assert.equal((await (await tasks.run("true")).wait({ consume: false })).cause, "gravity");
    const types = (await collect(tasks.notices({ waitSecs: 0 }))).map((notice) => notice.type);
    assert.deepEqual([types, (await tasks.peek()).notices], [["task.levitated"], []]);
  },

  async "an older daemon is replaced only when it lacks something"(tasks, home) {
    assert.equal((await tasks.connect()).outdated, false);
    await home.cli(["shutdown"]);
    await home.cli(["list"], releasedProgram());
    const running = await tasks.run(`${home.gate}; echo survived`, { labels: { kind: "long" } });
    assert.deepEqual(await collect((await tasks.run("echo old")).stream()), ["old\n"]);
    assert.equal((await tasks.claim({ waitSecs: 60 })).notices[0]?.output, "old\n");
    assert.equal((await home.connect().connect()).outdated, true);
    const waiting = running.wait();
    const labelled = await tasks.list({ label: "kind" });
    assert.deepEqual([labelled.total, labelled.tasks[0]?.id], [1, running.id]);
    assert.equal((await home.connect().connect()).outdated, false);
    home.openGate();
    assert.equal((await waiting).output, "survived\n");
  },

  async "an older daemon that may not be replaced is an error that says why"(tasks, home) {
    const released = await home.serve(releasedProgram());
    await assert.rejects(tasks.list({ label: "kind" }), /DaemonError.*restart it with this program.*label/);
    assert.deepEqual([(await (await tasks.run("true")).wait()).status, released.exitCode], ["succeeded", null]);
  },
};
