import type { WorkState } from "./types/mod.ts";

/** The branch that holds the ledger, unless the config names another. */
export const DEFAULT_BRANCH = "work-queue";

/** Where the config is, from the root of the work tree. */
export const CONFIG_FILE = ".reprise/config.jsonc";

/** The live file of the ledger. */
export const LEDGER_FILE = "work-queue.jsonl";

/** The tool that stages an inline result, unless the worker file names another. */
export const DEFAULT_RESULT_TOOL = "set_work_queue_result";

/** The path of a file of operations that were too many for their line. */
export function partPath(digest: string): string {
  return `parts/${digest}.jsonl`;
}

/** What an agent's tools read. It lies in the workspace, with the intents that they append to. */
export const SNAPSHOT_FILE = "snapshot.json";
/** The file beside a snapshot that holds the worker's prompt, so that it can be sent again. */
export const PROMPT_FILE = "prompt.md";

/** Every state that Work can be in, in the order of its life. */
export const WORK_STATES: readonly WorkState[] = [
  "queued",
  "blocked",
  "waiting",
  "running",
  "verifying",
  "done",
  "failed",
  "cancelled",
];

/** How the name starts of each branch that Reprise chooses for a Work. */
export const OWN_BRANCHES = "reprise/";

/** The files of an outcome that leaves its machine: the agent's calls, and its bundle. */
export const INTENTS_FILE = "intents.jsonl";
export const COMMITS_DIR = "commits";
