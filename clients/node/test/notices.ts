import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Event } from "taskward";
import { type Behaviours, collect, eventually } from "./support.ts";

const name = (notice: Event) => notice.task?.name;
const unread = async (tasks: Client) => (await tasks.peek()).notices.map(name);

async function finish(tasks: Client, names: string[], wake = true): Promise<void> {
  for (const name of names) await (await tasks.run(`echo ${name}`, { name, wake })).wait({ consume: false });
}

export const notices: Behaviours = {
  async "a loop acknowledges each notice that it has handled"(tasks) {
    await finish(tasks, ["a", "b"]);
    await finish(tasks, ["quiet"], false);
    const seen = [];
    for await (const notice of tasks.notices({ waitSecs: 0 })) seen.push(`${name(notice)} of ${await unread(tasks)}`);
    assert.deepEqual(seen, ["a of a,b,quiet", "b of b,quiet", "quiet of quiet"]);
    assert.deepEqual(await unread(tasks), []);
  },

  async "a notice that a loop leaves by an exception or a break comes again"(tasks) {
    await finish(tasks, ["a", "b", "c"]);
    await assert.rejects(async () => {
      for await (const notice of tasks.notices({ leaseSecs: 1 })) if (name(notice) === "b") throw new RangeError();
    }, RangeError);
    assert.deepEqual(await unread(tasks), ["b", "c"]);
    const seen = [];
    for await (const notice of tasks.notices()) if (seen.push(name(notice)) === 2) break;
    assert.deepEqual([seen.toSorted(), await unread(tasks)], [["b", "c"], seen.slice(1)]);
  },

  async "a notice can be acknowledged before a break"(tasks, home) {
    await tasks.run(`echo ready; ${home.gate}`, { name: "watched", watch: ["ready"] });
    await eventually(async () => (await unread(tasks)).length);
    await finish(tasks, ["a", "b"]);
    for (const left of [["a", "b"], ["b"], []]) {
      for await (const notice of tasks.notices({ waitSecs: 0, leaseSecs: 600 })) {
        await tasks.acknowledge(notice);
        break;
      }
      assert.deepEqual(await unread(tasks), left);
    }
  },

  async "only a notice that a loop gave can be acknowledged alone"(tasks) {
    await finish(tasks, ["a"]);
    for (const peeked of (await tasks.peek()).notices) {
      await assert.rejects(tasks.acknowledge(peeked), { name: "InvalidRequestError", message: /did not come from/ });
    }
    assert.deepEqual(await unread(tasks), ["a"]);
    for (const notice of await collect(tasks.notices({ waitSecs: 0 }))) await tasks.acknowledge(notice);
    assert.deepEqual(await unread(tasks), []);
  },

  async "a slow loop goes on after another has handled its notice"(tasks) {
    await finish(tasks, ["a"]);
    const slow = tasks.notices({ waitSecs: 0, leaseSecs: 1 });
    assert.equal((await slow.next()).value?.task?.name, "a");
    await eventually(async () => (await collect(tasks.notices({ waitSecs: 0 }))).length);
    assert.deepEqual([await collect(slow), await unread(tasks)], [[], []]);
  },

  async "a backlog larger than one claim shows loses nothing"(tasks) {
    const names = Array.from({ length: 35 }, (_, number) => String(number));
    await finish(tasks, names);
    assert.equal((await tasks.peek()).folded, 3);
    assert.deepEqual((await collect(tasks.notices({ waitSecs: 0, leaseSecs: 600 }))).map(name).sort(), names.sort());
    assert.deepEqual(await unread(tasks), []);
  },

  async "a loop that outlasts its lease repeats nothing"(tasks, home) {
    await tasks.run(`echo ready; ${home.gate}`, { name: "watched", watch: ["ready"] });
    await eventually(async () => (await unread(tasks)).length);
    await finish(tasks, ["a", "b"]);
    const seen = [];
    for await (const notice of tasks.notices({ waitSecs: 0, leaseSecs: 1 })) {
      if (seen.push(name(notice)) > 1) continue;
      // The lease is what is under test, so time has to pass. Then the notice of "a" goes to someone else.
      await sleep(1100);
      await (await tasks.task("a")).wait();
    }
    assert.deepEqual([seen, await unread(tasks)], [["watched", "b"], []]);
  },

  async "a claim has text and can pass over notices that wake nobody"(tasks) {
    await finish(tasks, ["quiet"], false);
    assert.equal((await tasks.claim({ wakeOnly: true })).claim, null);
    await finish(tasks, ["loud"]);
    const inbox = await tasks.claim({ wakeOnly: true });
    assert.match(inbox.text, /<output>quiet.*<output>loud/s);
    assert.deepEqual(await unread(tasks), ["quiet", "loud"]);
    await tasks.acknowledge(inbox);
    assert.deepEqual(await unread(tasks), []);
  },
};
