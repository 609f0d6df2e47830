import assert from "node:assert/strict";
import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Sandbox } from "./sandbox.ts";

const CLIENTS = join(import.meta.dirname, "../..");
const HOSTS = [
  { host: "pi", folder: ".pi/agent/extensions", entry: "taskward/index.ts" },
  { host: "opencode", folder: ".config/opencode/plugins", entry: "taskward.ts" },
] as const;

const sandbox = await Sandbox.create("pi");

for (const { host, folder, entry } of HOSTS) {
  const hook = async (action: string) =>
    JSON.parse(await sandbox.taskward("hook", action, "--host", host, "--json")).changed;
  const installed = join(sandbox.home, folder, "taskward/clients");

  test(`the program holds every source file for ${host}, and a second install restores only what was changed`, async () => {
    await hook("install");
    const sources = globSync(`{adapter,node,${host}}/src/*.ts`, { cwd: CLIENTS });
    const advice = "mend the list in src/hook/install/adapter.rs";
    assert.deepEqual(globSync("**/*.ts", { cwd: installed }).sort(), sources.sort(), advice);

    assert.deepEqual(await hook("install"), []);
    const changed = sandbox.write(join(folder, "taskward/clients/adapter/src/tools.ts"), "");
    assert.deepEqual(await hook("install"), [changed]);
  });

  test(`the uninstall for ${host} leaves nothing of its own, and the user's files are never replaced`, async () => {
    await hook("install");
    sandbox.write(join(folder, "other.ts"), "");
    await hook("uninstall");
    assert.deepEqual(readdirSync(join(sandbox.home, folder)), ["other.ts"]);
    assert.deepEqual(await hook("uninstall"), []);

    const own = sandbox.write(join(folder, entry), "// Mine.");
    for (const action of ["install", "uninstall"]) await assert.rejects(hook(action), /Taskward did not write it/);
    assert.equal(readFileSync(own, "utf8"), "// Mine.");
    assert.ok(!existsSync(installed));
  });
}
