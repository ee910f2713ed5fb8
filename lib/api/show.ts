import { type KeptCommits, keptCommits } from "../branches/kept.ts";
import { exists } from "../git/files.ts";
import type { JsonObject } from "../protocol/types/mod.ts";
import { type ClaimStory, storyOf, type WorkStory } from "../queue/views/story.ts";
import { logPath } from "../runtime/launchers/output_log.ts";
import { type QueueContext, view } from "./context.ts";

/** A Claim, with what this clone holds of it outside the ledger. */
export interface ShownClaim<Result = JsonObject> extends ClaimStory<Result> {
  /** The file with the agent's output. */
  log?: string;
  /** Commits that the agent made and nothing delivered. */
  kept?: KeptCommits;
}

/** One Work's story. */
export interface ShownWork<Result = JsonObject> extends WorkStory<Result> {
  /** Oldest first. */
  claims: ShownClaim<Result>[];
}

/** Tells the story of a Work, with at most its newest `maxClaims` Claims. */
export async function show(
  context: QueueContext,
  id: string,
  maxClaims?: number,
): Promise<ShownWork> {
  const story: ShownWork = await view(context, (state, now) => storyOf(state, id, now, maxClaims));
  for (const claim of story.claims) {
    const log = logPath(context.project, claim.claim_id);
    const kept = keptCommits(context.project, claim.claim_id);
    Object.assign(claim, exists(log) && { log }, kept && { kept });
  }
  return story;
}
