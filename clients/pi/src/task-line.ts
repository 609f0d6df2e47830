import { isFinal } from "../../adapter/src/tasks.ts";
import type { TaskInfo } from "../../node/src/index.ts";

/** A task in one line for the user, such as `3f9c1b7e52aa  dev  running 1m05s, port 5173`. */
export function taskLine(task: TaskInfo): string {
  const { id, name, status, exitCode, needsInput, ports = [] } = task;
  const facts = [
    [status.replace("_", " "), ...duration(task)].join(" "),
    ...(exitCode ? [`exit code ${exitCode}`] : []),
    ...(needsInput ? ["waits for input"] : []),
    ...ports.slice(0, 3).map((port) => `port ${port}`),
  ];
  return `${id}  ${name.replace(/\p{Cc}/gu, " ")}  ${facts.join(", ")}`;
}

function duration(task: TaskInfo): string[] {
  if (!task.startedAt) return [];
  const end = isFinal(task) && task.endedAt ? Date.parse(task.endedAt) : Date.now();
  const secs = Math.max(Math.floor((end - Date.parse(task.startedAt)) / 1000), 0);
  const pair = (large: number, unit: string, small: number, smallUnit: string) =>
    `${Math.floor(large)}${unit}${String(Math.floor(small) % 60).padStart(2, "0")}${smallUnit}`;
  if (secs < 60) return [`${secs}s`];
  return [secs < 3600 ? pair(secs / 60, "m", secs, "s") : pair(secs / 3600, "h", secs / 60, "m")];
}
