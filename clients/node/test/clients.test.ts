import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, type TestContext, test } from "node:test";
import { daemon } from "./daemon.ts";
import { notices } from "./notices.ts";
import { Home, REPOSITORY } from "./support.ts";
import { tasks } from "./tasks.ts";

const read = (path: string) => readFileSync(join(REPOSITORY, path), "utf8");
const behaviours = { ...tasks, ...notices, ...daemon };
// Only a hang takes this long.
const timeout = 120_000;

/** It is closed even if the test runs out of time. */
function homeOf(context: TestContext): Home {
  const home = new Home();
  context.after(() => home.close());
  return home;
}

describe("the Node client", { concurrency: 2 }, () => {
  test("each listed behaviour has a test", () => {
    const listed = read("clients/behaviours.txt").match(/^[^#\n].*/gm) ?? [];
    assert.deepEqual(Object.keys(behaviours).sort(), listed.sort());
  });

  for (const [name, check] of Object.entries(behaviours)) {
    const lacksRelease = name.startsWith("an older daemon") && !process.env.TASKWARD_RELEASED_BIN && !process.env.CI;
    const skip = lacksRelease && "name the released program in TASKWARD_RELEASED_BIN";
    test(name, { timeout, skip }, async (context) => {
      const home = homeOf(context);
      // The name needs escaping, in a path and in a query.
      await check(home.connect({ session: "chat/1 & é?" }), home);
    });
  }

  test("a call goes on if the daemon dies before it has accepted the connection", { timeout }, async (context) => {
    const home = homeOf(context);
    const [server, client] = [await home.serve(), home.connect()];
    await client.connect();
    server.kill("SIGSTOP");
    const listing = client.list();
    // By then Node has begun to connect, and has not yet asked how that went.
    for (let ticks = 0; ticks < 10; ticks++) await new Promise((resolve) => process.nextTick(resolve));
    server.kill("SIGKILL");
    home.blockingCli(["list"]);
    assert.equal((await listing).total, 0);
  });

  test("the first example of the manual prints what it says", { timeout }, async (context) => {
    const home = homeOf(context);
    const example = read("docs/node.md").match(/```js\n(.*?)```/s)?.[1] ?? "";
    assert.equal((await home.node(example)).trim(), example.split("// ").at(-1)?.trim());
  });
});
