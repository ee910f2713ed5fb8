/** Tells a delivery that provably did not happen, which fails no Work, from one that went wrong. @module */

import type { Verdict } from "../../../verify/delivery.ts";
import type { Delivery } from "../../../verify/verdict.ts";
import { DELIVERY_WINDOW_MS } from "../../protocol/limits.ts";
import type { CancellationCause } from "../../protocol/types/mod.ts";
import { formatOf } from "../../queue/state/format.ts";
import type { Runtime } from "../runtime.ts";
import type { Trouble } from "./effects.ts";
import { readOutput } from "./readback.ts";

/**
 * What a refuted delivery counts as, if none of its effects has happened or still can. It is
 * `undecided` if none shows, and it is too soon to say that none will.
 */
export async function causeIfNothingHappened(
  runtime: Runtime,
  delivery: Delivery,
  verdict: Verdict,
  trouble: Trouble | undefined,
): Promise<CancellationCause | "undecided" | undefined> {
  if (verdict.kind !== "refuted" || await runtime.ledger.read(formatOf) < 5) return undefined;
  const { item: refuted, absent, moved } = verdict;
  if (refuted === undefined || refuted.type === "result" || refuted.type === "work") {
    return undefined;
  }
  const findings = await Promise.all(
    delivery.inventory.flatMap((item, index) =>
      item.type === "result" || item.type === "work"
        ? []
        : [readOutput(runtime, delivery, item, index)]
    ),
  );
  if (findings.some(({ kind }) => kind === "verified")) return undefined;

  // No other effect is tried before a push has landed.
  if (refuted.type === "push_to_pull_request_branch") {
    if (moved) return "branch_moved";
    return absent ? trouble?.cause ?? "late_bad_luck" : undefined;
  }
  if (trouble?.cause !== undefined) return trouble.cause;
  if (findings.some((finding) => finding.kind === "refuted" && !finding.absent)) return undefined;
  // A write with no answer may still land, for as long as the delivery has time.
  const isOver = runtime.clock.now() >= Date.parse(delivery.completed_at) + DELIVERY_WINDOW_MS;
  return isOver && findings.every(({ kind }) => kind === "refuted") ? "late_bad_luck" : "undecided";
}
