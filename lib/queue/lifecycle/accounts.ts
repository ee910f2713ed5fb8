import type { Spending, Timestamp } from "../../protocol/types/mod.ts";
import { addSpending } from "../../protocol/usage.ts";
import type { Layer } from "../state/layer.ts";
import type { ClaimRecord } from "../state/records.ts";
import { spending, workAt } from "../state/tables.ts";
import { saveClaim } from "./claim.ts";
import { dayOf } from "./spending.ts";
import { readyOrParked, saveWork } from "./work.ts";

/** Adds a run to its Claim, its Work, its worker, its key and the day, and parks Work that is spent. */
export function countRun(state: Layer, claim: ClaimRecord, run: Spending, at: Timestamp): void {
  saveClaim(state, { ...claim, spent: addSpending(claim.spent, run) });
  const before = workAt(state, claim.position);
  const work = { ...before, spent: addSpending(before.spent, run) };
  saveWork(state, work.phase.kind === "ready" ? readyOrParked(work) : work);
  const accounts = [["worker", work.worker], ["key", work.key], ["day", dayOf(at)]] as const;
  for (const [kind, name] of accounts) {
    const sum = addSpending(spending.get(state, kind, name), run);
    spending.set(state, [kind, name], { name, ...sum });
  }
}
