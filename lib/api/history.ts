import { join } from "node:path";
import { openIndependentReader } from "../../verify/git/reader.ts";
import { download } from "../git/download.ts";
import type { GitReader } from "../git/port.ts";
import { openReader } from "../git/reader.ts";
import { resetCommand } from "../git/reset_command.ts";
import type { Operation, QueueCommit } from "../protocol/types/mod.ts";
import { storyOf } from "../queue/views/story.ts";
import { authorityOf } from "../project/project.ts";
import { audit, type Replay } from "../store/audit.ts";
import { directoryFiles } from "../store/files.ts";
import { queueCommits } from "../store/history.ts";
import { type QueueContext, view } from "./context.ts";

/** The queue commits, oldest first: all of them, or the operations that concern one Work. */
export async function* log(context: QueueContext, id?: string): AsyncGenerator<QueueCommit> {
  const { project, ledger } = context;
  const story = await view(
    context,
    (state, now) => id === undefined ? null : storyOf(state, id, now),
  );
  const { head } = ledger;
  if (head === undefined) return;
  const own = new Set([
    ...story?.claims.flatMap(({ claim_id, dispatch_id }) => [claim_id, dispatch_id]) ?? [],
    ...story?.gates.map(({ gate_id }) => gate_id) ?? [],
  ]);
  const concerns = (op: Operation): boolean => {
    const fields: Record<string, unknown> = { ...op, ...op.type === "Control" && op.control };
    const named = [
      op.type === "Work" && op.work.id,
      op.type === "Completion" && op.wait?.kind === "revision" && op.wait.work_id,
      op.type === "Control" && "target" in op.control && op.control.target.scope === "work" &&
      op.control.target.work_id,
      ...[fields.work_id, fields.replacement_id, fields.fork_id],
    ];
    return named.includes(id) ||
      own.has(String(fields.claim_id ?? fields.gate_id ?? fields.dispatch_id));
  };
  const git = await openReader(authorityOf(project, "ledger", "QUEUE"));
  try {
    await git.head(project.branch);
    for await (const commit of queueCommits(git, head)) {
      const operations = id === undefined ? commit.operations : commit.operations.filter(concerns);
      if (operations.length > 0) yield { ...commit, operations };
    }
  } finally {
    await git.close();
  }
}

/** Verifies the ledger from genesis. Nothing that this clone has cached is used, not even objects. */
export async function replay(context: QueueContext, at?: string): Promise<Replay> {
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
}
