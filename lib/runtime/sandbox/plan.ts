/** What the supervisor tells the process that holds a sandbox. It has no secret. @module */

import { join } from "node:path";

/** One program, and all that it may use. Every path is absolute. */
export interface Plan {
  command: string[];
  dir: string;
  /** Variables to set once inside, because they would mislead the programs that build the sandbox. */
  env: Record<string, string>;
  hosts: string[];
  hidden: string[];
  /** These are hidden even from a worker that lists them. */
  secrets: string[];
  read: string[];
  write: string[];
  /** What to put in the home directory before the program starts. */
  home: HomeEntry[];
  /** Whether to say so if the program leaves processes, which end with the sandbox. */
  reportsServices: boolean;
}

/** A file of the user's that a program looks for under its own home directory. */
export interface HomeEntry {
  from: string;
  to: string;
  kind: "link" | "copy";
}

/** The files of a sandbox's scratch directory. The program sees only `temp`. */
export function scratchPaths(dir: string): Record<"plan" | "temp" | "started", string> {
  const temp = join(dir, "tmp");
  return { plan: join(dir, "plan.json"), temp, started: join(temp, ".sandbox-started") };
}
