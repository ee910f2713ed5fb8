/** Which operations belong in the log of a Work. @module */

import type { Operation } from "../../protocol/types/mod.ts";
import type { State } from "../state/layer.ts";
import * as tables from "../state/tables.ts";
import { claimsFrom } from "./claims.ts";

/** What to look for in the ledger. */
export interface Search {
  /** An operation is wanted if {@link mentionsOf} gives one of these. */
  names: string[];
  /** The number of the first queue commit that can hold one. */
  since: number;
}

/** A Work may have an id such as c1, so its name is quoted, as it is in the ledger. */
const nameOfWork = (id: string): string => JSON.stringify(id);

/**
 * The Work that an operation names, and the Claim, gate or dispatch that it is about. Each name
 * occurs in the operation's text, and has no line end. Clones keep an index of these, so a change
 * here needs a new directory name in `store/history.ts`.
 */
export function mentionsOf(op: Operation): string[] {
  const fields = (op.type === "Control" ? op.control : op) as Partial<Record<string, string>>;
  const work = [fields.work_id, fields.replacement_id, fields.fork_id, nestedWork(op)];
  const names = work.filter((id) => id !== undefined).map(nameOfWork);
  const record = fields.claim_id ?? fields.gate_id ?? fields.dispatch_id;
  return record === undefined ? names : [...names, record];
}

function nestedWork(op: Operation): string | undefined {
  if (op.type === "Work") return op.work.id;
  if (op.type === "Completion" && op.wait?.kind === "revision") return op.wait.work_id;
  if (op.type !== "Control" || !("target" in op.control)) return undefined;
  return op.control.target.scope === "work" ? op.control.target.work_id : undefined;
}

/** The search for all that concerns a Work, or one of its Claims, dispatches and gates. */
export function searchFor(state: State, id: string): Search {
  const work = tables.workById(state, id);
  const names = [nameOfWork(id), ...tables.asked.values(state, work.position)];
  for (const claim of claimsFrom(state, work.last_claim)) names.push(claim.id, claim.dispatch_id);
  const { commit_id } = tables.definitionOf(state, work).admitted;
  return { names, since: parseInt(commit_id.slice(1)) };
}
