import { join } from "node:path";
import { openIndependentReader } from "../../verify/git/reader.ts";
import type { GitReader } from "../git/port.ts";
import { download, resetCommand } from "../git/reader.ts";
import { authorityOf } from "../project/project.ts";
import type { QueueCommit } from "../protocol/types/mod.ts";
import { searchFor } from "../queue/views/mentions.ts";
import { audit } from "../store/audit.ts";
import { directoryFiles } from "../store/files.ts";
import { queueCommits, searchCommits } from "../store/history.ts";
import { type Method, openGit, type QueueContext, view } from "./context.ts";

/** The queue commits, oldest first: all of them, or the operations that concern one Work. */
export async function* log(context: QueueContext, id?: string): AsyncGenerator<QueueCommit> {
  const { project, ledger } = context;
  const search = await view(context, (state) => id !== undefined && searchFor(state, id));
  const { head } = ledger;
  if (head === undefined) return;
  const cache = directoryFiles(join(project.stateDir, "cache"));
  await using git = await openGit(project);
  await git.head(project.branch);
  yield* search ? searchCommits(git, cache, head, search) : queueCommits(git, head);
}

/** Verifies the ledger from genesis. Nothing that this clone has cached is used, not even objects. */
export const replay: Method<"replay"> = async (context, { at } = {}) => {
  const { project, clock, onProgress } = context;
  const { branch, stateDir } = project;
  const scratch = await Deno.makeTempDir({ prefix: "reprise-replay-" });
  try {
    const authority = authorityOf({ ...project, stateDir: scratch }, "ledger", "QUEUE");
    const git: GitReader = {
      ...await openIndependentReader(authority, download),
      resetCommand: (...to) => resetCommand(authorityOf(project, "ledger", "QUEUE"), ...to),
    };
    const cache = directoryFiles(join(scratch, "state"));
    const memory = { ...directoryFiles(stateDir), overwrite(): void {} };
    const options = { git, branch, clock, cache, memory, memoryPath: stateDir, onProgress };
    return await audit(options, at).finally(() => git.close());
  } finally {
    await Deno.remove(scratch, { recursive: true });
  }
};
