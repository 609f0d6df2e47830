import { setTimeout } from "node:timers/promises";

/** Only a hang takes this long, even on a loaded machine. */
const HANG_MS = 120_000;

/** Waits until `find` has something, and returns it. `what` completes "gave up waiting until …". */
export async function eventually<T>(what: string, find: () => T | Promise<T>): Promise<NonNullable<T>> {
  const deadline = Date.now() + HANG_MS;
  for (;;) {
    const found = await find();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await setTimeout(25);
  }
}
