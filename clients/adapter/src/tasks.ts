import { type Client, type TaskInfo, UnknownTaskError } from "../../node/src/index.ts";

/** For acting on a task: a name means the newest that has not ended, if any. */
export async function findUnfinished(tasks: Client, reference: string): Promise<TaskInfo> {
  const { info } = await tasks.task(reference).catch((error) => {
    if (!(error instanceof UnknownTaskError)) throw error;
    throw new Error(`this conversation has no task ${JSON.stringify(reference)}`, { cause: error });
  });
  return info.olderTask && isFinal(info) ? (await tasks.task(info.olderTask)).info : info;
}

export function isFinal({ status }: TaskInfo): boolean {
  return status !== "queued" && status !== "running";
}
