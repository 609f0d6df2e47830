/** What an agent can count on in either host. The host is set up to refuse `forbidden`. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { ModelRequest } from "./model.ts";
import { countNotices, type Sandbox } from "./sandbox.ts";
import { eventually } from "./wait.ts";

export interface Conversation {
  session: string;
  /** Sends the user's message, and returns the request that it leads to. */
  prompt(message: string): Promise<ModelRequest>;
  /** Breaks the turn off, as the Escape key does. */
  interrupt(): Promise<void>;
  /** Ends the turn, and waits until the agent has been idle. */
  finish(request: ModelRequest): Promise<void>;
}

export interface Host {
  newConversation(): Promise<Conversation>;
  refusal: RegExp;
}

export function sharedBehaviours(sandbox: Sandbox, host: Host): void {
  const { model } = sandbox;

  test("the agent has the tools, with masked results that explain a failure or a mistake", async () => {
    const { prompt, finish } = await host.newConversation();
    const first = await prompt("Go.");
    const tools = first.body.tools?.map((tool) => tool.function).filter(({ name }) => name.startsWith("bg_")) ?? [];
    const names = ["bg_fusion", "bg_input", "bg_logs", "bg_restart", "bg_run", "bg_status", "bg_stop", "bg_wait"];
    assert.deepEqual(tools.map(({ name }) => name).sort(), names);
    assert.deepEqual(tools.find(({ name }) => name === "bg_run")?.parameters.required, ["command"]);

    const secret = `ghp_${"a1B2c3".repeat(6)}`;
    sandbox.write("project/build", `pwd; echo 'error: no such crate'; seq 3000; echo ${secret}; exit 3`);
    const failed = await model.use(first, "bg_run", { command: "sh build", name: "build", wait_secs: 600 });
    assert.match(failed.news, /failed, exit_code: 3.*errors, from line \d:.*error: no such crate.*\n3000\n/s);
    assert.ok(!failed.news.includes(secret));
    const read = await model.use(failed, "bg_logs", { task: "build", from_line: 1, lines: 1 });
    assert.ok(read.news.includes(`output:\n${sandbox.project}\n`), read.news);
    const mistaken = await model.use(read, "bg_stop", { task: "nothing" });
    assert.match(mistaken.news, /bg_status with no arguments lists them/);
    assert.equal(countNotices(mistaken.transcript), 0);
    await finish(mistaken);
  });

  test("a command, a restart or input that the host refuses does not run", async () => {
    const { session, prompt, finish } = await host.newConversation();
    const [tasks, command] = [sandbox.tasks(session), "true && touch forbidden"];
    let request = await model.use(await prompt("Go."), "bg_run", {
      command: "sh",
      name: "shell",
      keep_stdin_open: true,
      notify: false,
    });
    await (await tasks.run("false && touch forbidden", { name: "old", cwd: sandbox.project, notify: false })).wait();
    for (const [tool, args] of [
      ["bg_run", { command }],
      ["bg_run", { command: "sh", stdin: command }],
      ["bg_input", { task: "shell", text: command }],
      ["bg_restart", { task: "old" }],
    ] as const) {
      request = await model.use(request, tool, args);
      assert.match(request.news, host.refusal);
    }
    request = await model.use(request, "bg_input", {
      task: "shell",
      text: "expr 6 + 36",
      pattern: "42",
      wait_secs: 600,
    });
    assert.match(request.news, /output:\n42/);
    request = await model.use(request, "bg_restart", { task: "shell" });
    assert.match(request.news, /It has begun again/);
    assert.equal((await tasks.list()).total, 3);
    assert.ok(!existsSync(join(sandbox.project, "forbidden")));
    await finish(request);
  });

  test("a task's end wakes the idle agent, also after the daemon has crashed, and is told once", async () => {
    const [{ session, prompt, finish }, gate] = [await host.newConversation(), sandbox.gate()];
    sandbox.write("project/slow", `${gate.wait}; echo $((6 * 7))`);
    const started = await model.use(await prompt("Go."), "bg_run", { command: "sh slow" });
    assert.match(started.news, /you will be woken/);
    await finish(started);
    await sandbox.crashDaemon();

    gate.open();
    const woken = await model.next();
    assert.match(woken.news, /<status>succeeded<\/status>.*<output>42/s);
    await sandbox.inboxHas(session, 0);
    await finish(woken);
    const later = await prompt("Anything else?");
    assert.equal(countNotices(later.transcript), 1);
    await finish(later);
  });

  test("a task that ends during a turn is told once, with any tool's result or after the last answer", async () => {
    const { session, prompt, finish } = await host.newConversation();
    const endTask = async (name: string) => {
      await (await sandbox.tasks(session).run("true", { name })).wait({ consume: false });
    };
    // With this task, the idle agent waits for a notice. That wait must end when the next turn begins.
    await finish(await model.use(await prompt("Go."), "bg_run", { command: sandbox.gate().wait }));
    let request = await prompt("Go on.");
    for (const [tool, args] of [
      ["bash", { command: "true" }],
      ["bg_status", {}],
    ] as const) {
      await endTask(`before-${tool}`);
      request = await model.use(request, tool, args);
      assert.match(request.news, new RegExp(`<name>before-${tool}</name>`));
      await sandbox.inboxHas(session, 0);
    }
    await endTask("last");
    await finish(request);
    const woken = await model.next();
    assert.match(woken.news, /<name>last<\/name>/);
    assert.equal(countNotices(woken.transcript), 3);
    await finish(woken);
  });

  test("tasks that end together are each told once", async () => {
    const [{ session, prompt, finish }, gate] = [await host.newConversation(), sandbox.gate()];
    let request = await prompt("Go.");
    for (const name of ["a", "b", "c"]) request = await model.use(request, "bg_run", { command: gate.wait, name });
    await finish(request);
    gate.open();
    while (countNotices(request.transcript) < 3) {
      request = await model.next();
      await finish(request);
    }
    await sandbox.inboxHas(session, 0);
    assert.equal(countNotices(request.transcript), 3);
  });

  test("an interrupted start takes its task with it, as nobody has learned the id", async () => {
    const { session, prompt, interrupt } = await host.newConversation();
    (await prompt("Go.")).call("bg_run", { command: sandbox.gate().wait, wait_secs: 600 });
    const tasks = sandbox.tasks(session);
    const { id } = await eventually("the task runs", async () => (await tasks.list({ status: "running" })).tasks[0]);
    await interrupt();
    assert.equal((await (await tasks.task(id)).wait({ timeoutSecs: 100 })).status, "cancelled");
  });

  test("a notice that may not wake comes with the next message, also for a task from the agent's shell", async () => {
    const [{ session, prompt, finish }, gate] = [await host.newConversation(), sandbox.gate()];
    sandbox.write("project/quiet", gate.wait);
    await finish(await model.use(await prompt("Go."), "bash", { command: "taskward run --no-wake -- 'sh quiet'" }));
    gate.open();
    await sandbox.inboxHas(session, 1);
    const next = await prompt("And now?");
    assert.match(next.news, /And now\?.*<command>sh quiet<\/command>/s);
    await sandbox.inboxHas(session, 0);
    await finish(next);
  });
}
