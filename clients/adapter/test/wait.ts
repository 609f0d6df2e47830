import { setTimeout } from "node:timers/promises";

/** Only a hang takes this long, even on a loaded machine. */
let patienceMs = 120_000;

/** Waits until `find` has something, and returns it. `what` completes "gave up waiting until …". */
export async function eventually<T>(what: string, find: () => T | Promise<T>): Promise<NonNullable<T>> {
  const deadline = Date.now() + patienceMs;
  for (;;) {
    const found = await find();
    if (found) return found;
    if (Date.now() > deadline) break;
    await setTimeout(25);
  }
  // A file's tests share one host, so those after a hang are likely to hang too.
  patienceMs = 5000;
  throw new Error(`gave up waiting until ${what}`);
}
