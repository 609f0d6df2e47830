import assert from "node:assert/strict";
import { test } from "node:test";
import type { ModelRequest } from "../../adapter/test/model.ts";
import { countNotices, Sandbox } from "../../adapter/test/sandbox.ts";
import { sharedBehaviours } from "../../adapter/test/shared-behaviours.ts";
import { eventually } from "../../adapter/test/wait.ts";
import { OpenCode, startOpenCode } from "./opencode.ts";

const SETTINGS = {
  permission: { bash: { "*": "allow", "touch forbidden*": "deny" } },
  agent: { careful: { mode: "primary", prompt: "You are careful.", permission: { bash: "ask" } } },
};

const sandbox = await Sandbox.create("opencode");
const { model } = sandbox;
const openCode = await OpenCode.serve(sandbox, SETTINGS);

sharedBehaviours(sandbox, {
  newConversation: () => openCode.newConversation(),
  refusal: /The user has specified a rule which prevents you/,
});

/** Calls a tool, refuses what OpenCode then asks, and returns that question and the next request. */
async function refuse(session: string, request: ModelRequest, tool: string, args: object) {
  request.call(tool, args);
  const asked = await openCode.take("permission.asked", session);
  await openCode.call("POST", `/permission/${asked.id}/reply`, { reply: "reject", message: "Not that." });
  return { ...asked, next: await model.next() };
}

test("the user's rules see all that they would see of the same line in the bash tool", async () => {
  const { session, prompt, finish } = await openCode.newConversation({ agent: "careful" });
  const compound = `cd . && A=1 a 'x; y' | b > out; (c "$(d \`e\`)") & f <(g) # h
    if i; then j; fi; for k in 1 2; do l "$k"; done; ! m || { n; }
    o <<END
$(p)
END`;
  let request = await prompt("Go.");
  for (const command of [compound, `q "$(case 1 in 1) r s;; esac)"`, `cat ${sandbox.home}/.config/file`]) {
    const own = await refuse(session, request, "bash", { command });
    const ours = await refuse(session, own.next, "bg_run", { command });
    assert.equal(ours.permission, own.permission);
    assert.deepEqual(
      own.patterns.filter((pattern) => !ours.patterns.includes(pattern)),
      [],
    );
    request = ours.next;
  }
  const outside = await refuse(session, request, "bg_run", { command: "true", cwd: "../tmp" });
  assert.deepEqual([outside.permission, outside.patterns], ["external_directory", [`${sandbox.home}/tmp/*`]]);
  assert.equal((await sandbox.tasks(session).list()).total, 0);
  await finish(outside.next);
});

test("a command runs once the user allows it, its wake-up keeps the agent and the model, and a restart asks again", async () => {
  const choices = { agent: "careful", model: { providerID: "scripted", modelID: "other" } };
  const [{ session, prompt, finish }, gate] = [await openCode.newConversation(choices), sandbox.gate()];
  sandbox.write("project/allowed", gate.wait);
  (await prompt("Go.")).call("bg_run", { command: "sh allowed", name: "allowed" });
  const { id } = await openCode.take("permission.asked", session);
  assert.equal((await sandbox.tasks(session).list()).total, 0);
  await openCode.call("POST", `/permission/${id}/reply`, { reply: "once" });
  await finish(await model.next());

  gate.open();
  const woken = await model.next();
  assert.equal(woken.body.model, "other");
  assert.match(JSON.stringify(woken.body.messages[0]), /You are careful/);
  const { next } = await refuse(session, woken, "bg_restart", { task: "allowed" });
  assert.equal((await openCode.take("tui.toast.show")).message, "sh allowed");
  await finish(next);
});

test("of two conversations only the task's own is woken, also after OpenCode has reloaded its plugins", async () => {
  const [own, other, gate] = [await openCode.newConversation(), await openCode.newConversation(), sandbox.gate()];
  await own.finish(await model.use(await own.prompt("Build it."), "bg_run", { command: gate.wait }));
  await openCode.call("POST", "/instance/dispose");
  const listed = await model.use(await other.prompt("Look."), "bg_status", {});
  assert.match(listed.news, /This conversation has no tasks/);

  gate.open();
  const woken = await model.next();
  assert.match(woken.transcript, /^Build it\..*<status>succeeded/s);
  await own.finish(woken);
  const later = await model.use(listed, "bg_status", {});
  assert.equal(countNotices(later.transcript), 0);
  await other.finish(later);
});

test("a subagent takes none of its parent's notices, and is promised no wake-up", async () => {
  const { session, prompt, finish } = await openCode.newConversation();
  const job = { description: "Help", prompt: "Help.", subagent_type: "general" };
  const subagent = await model.use(await prompt("Go."), "task", job);
  await (await sandbox.tasks(session).run("true", { name: "parents" })).wait({ consume: false });
  const started = await model.use(subagent, "bg_run", { command: sandbox.gate().wait });
  assert.match(started.news, /use bg_wait for its result before you end your turn/);
  assert.equal(countNotices(started.transcript), 0);

  started.say("Helped.");
  const parent = await model.next();
  assert.match(parent.news, /Helped\..*<name>parents<\/name>/s);
  await finish(parent);
});

test("a notice stays in the inbox until its turn has begun", async () => {
  sandbox.write(
    ".config/opencode/plugins/drops-wake-ups.ts",
    `export default async () => ({ "chat.message": async (_, { parts }) => {
      if (parts[0].text.includes("dropped")) throw new Error("dropped");
    } });`,
  );
  await openCode.call("POST", "/instance/dispose");
  const [{ session, prompt, finish }, gate] = [await openCode.newConversation(), sandbox.gate()];
  await finish(await model.use(await prompt("Go."), "bg_run", { command: gate.wait, name: "dropped" }));
  gate.open();
  await openCode.take("session.error", session);
  assert.equal((await sandbox.tasks(session).peek()).notices.length, 1);
});

test("`opencode run` promises no wake-up, and a running task does not keep it from exiting", async () => {
  const scripted = startOpenCode(sandbox, ["run", "Go."], SETTINGS);
  scripted.stdin.end();
  const started = await model.use(await model.next(), "bg_run", { command: sandbox.gate().wait });
  assert.match(started.news, /use bg_wait for its result before you end your turn/);
  started.say("Done.");
  await eventually("OpenCode exits", () => scripted.exitCode !== null);
  assert.equal(scripted.exitCode, 0);
});
