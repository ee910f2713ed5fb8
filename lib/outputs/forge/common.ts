import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { JsonObject, Snapshot } from "../../protocol/types/mod.ts";
import type { StagedClaim, StagedOutput } from "../claim.ts";
import { invalidCall } from "../tool.ts";

/** GitHub takes 65,536. The rest is room for the marker by which readback finds the text. */
export const MAX_BODY_CHARS = 65_000;
export const MAX_TITLE_CHARS = 255;

/** The forge chooses the numbers in a receipt, so room is kept for the longest. */
export const LONGEST_NUMBER = Number.MAX_SAFE_INTEGER;

export const BODY: JsonObject = { type: "string", maxLength: MAX_BODY_CHARS };
export const TITLE: JsonObject = { type: "string", minLength: 1, maxLength: MAX_TITLE_CHARS };

/** The repository that a declaration names, or else the queue's own. */
export function targetRepository(snapshot: Snapshot, declared?: string): string {
  const repository = declared ?? snapshot.repository;
  if (repository !== undefined) return repository;
  throw new RepriseError(
    "output_contract",
    "This queue is not on a forge, so there is no repository to write to",
    "go on without this output",
  );
}

/** The title as the forge will keep it, so that readback finds the same text. */
export function fullTitle(title: string, prefix = ""): string {
  if (title.trim() === "" || /\p{Cc}/u.test(title)) {
    throw invalidCall("title must be one line of text");
  }
  const full = (title.startsWith(prefix) ? title : prefix + title.trim()).trim();
  if ([...full].length <= MAX_TITLE_CHARS) return full;
  throw invalidCall(`title must not have more than ${MAX_TITLE_CHARS} characters with its prefix`);
}

/** The Claim with one more output. A repeat is a retry, and must not post twice. */
export function withOutput(claim: StagedClaim, output: StagedOutput): StagedClaim {
  const isRepeat = claim.outputs.some((o) => o.type === output.type && sameJson(o, output));
  return isRepeat ? claim : { ...claim, outputs: [...claim.outputs, output] };
}
