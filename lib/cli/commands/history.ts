/** The commands that read the ledger's history. @module */

import type { Operation, QueueCommit } from "../../protocol/types/mod.ts";
import { command, option } from "../command.ts";
import { countsText, plural, preview } from "../format.ts";
import { bold, dim, line, type Lines, styled } from "../terminal.ts";

const PREVIEW_CHARS = 80;

export const log = command("log [id]", {
  summary: "List the operations, of all Work or of one",
  async run({ queue, json, stdout }, id) {
    if (json) return stdout.json({ commits: await Array.fromAsync(queue.log(id)) });
    for await (const commit of queue.log(id)) stdout.lines(commitLines(commit));
  },
});

function commitLines({ id, at, actor, operations }: QueueCommit): Lines {
  return [
    line`${styled("yellow", id)}${dim(` ${at} ${actor.role} ${actor.id}`)}`,
    operations.map((op) => line`  ${bold(op.type)} ${gist(op).filter(Boolean).join(" ")}`),
  ];
}

/** The words that say most about an operation. `--json` has the rest. */
function gist(op: Operation): unknown[] {
  switch (op.type) {
    case "Work":
      return [op.work.id, "for", op.work.worker];
    case "Deployment":
      return [op.worker, op.revision.slice(0, 12)];
    case "Dispatch":
      return [op.dispatch_id, op.step.state];
    case "Claim": {
      const earlier = op.resume_ref?.yield_result.claim_id;
      return [op.claim_id, "of", op.work_id, earlier && `resuming from ${earlier}`];
    }
    case "Completion":
      return [op.claim_id, op.outcome, op.refused];
    case "Result":
      return [op.claim_id, "verified", op.descriptor.outputs.map(({ type }) => type).join(", ")];
    case "Checkpoint":
      return [`folds ${op.commits} queue commits`];
    case "Suspend":
    case "Resume":
      return [op.dispatch_id, `epoch ${op.epoch}`];
    default: {
      const { type: _type, ...fields }: Record<string, unknown> = { ...op };
      const id = fields.claim_id ?? fields.work_id ?? fields.gate_id;
      const words = Object.values(fields).filter((value) => value !== id);
      return [id, ...words.map((it) => typeof it === "object" ? preview(it, PREVIEW_CHARS) : it)];
    }
  }
}

export const replay = command("replay", {
  summary: "Verify the ledger from genesis, ignoring every cache",
  options: [option("--at <commit>", "stop at this Git commit of the branch, or this queue commit")],
  async run(cli, options) {
    const replay = await cli.queue.replay(options);
    const { commits, commit_id, stats, digest } = replay;
    const verified = `Verified ${plural(commits, "queue commit")}, up to ${commit_id}`;
    cli.print(replay, `${verified}: ${countsText(stats.states)}.`, `digest ${digest}`);
  },
});
