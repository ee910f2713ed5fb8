import { RepriseError } from "../protocol/errors.ts";
import type { Digest, QueueCommit } from "../protocol/types/mod.ts";
import { type Chain, commitId, extend } from "./chain.ts";
import { operationsOf } from "./line.ts";
import { applyOperation, assertWhole } from "./operations/apply.ts";
import { type Context, ensure } from "./operations/rule.ts";
import type { Layer } from "./state/layer.ts";
import { WRITE_FILTERS } from "./state/older_formats.ts";
import type { Receipt } from "./state/records.ts";
import { receipts } from "./state/tables.ts";

/**
 * Applies a stored queue commit by the rules that its publisher had to follow. After a refusal the
 * layer holds part of the commit, and must be thrown away.
 */
export function replayCommit(
  state: Layer,
  chain: Chain,
  stored: { commit: QueueCommit; line: string; parts: ReadonlyMap<Digest, string> },
): Chain {
  const { commit, line, parts } = stored;
  const { version: format, id, at, actor, request } = commit;
  if (commit.previous !== chain.last || id !== commitId(chain.commits + 1, request, at)) {
    throw new RepriseError(
      "ledger_malformed",
      `${id} does not follow ${chain.last ?? "the start"}`,
    );
  }
  if (receipts.get(state, request.id) !== undefined) {
    throw new RepriseError("request_reused", `Request ${JSON.stringify(request.id)} appears twice`);
  }
  ensure(commit.operations.length > 0 || Boolean(commit.parts?.length), `${id} has no operation`);
  const context: Context = { state, actor, format, stamp: { commit_id: id, at }, dispatches: [] };
  for (const op of operationsOf(commit, parts)) {
    ensure(applyOperation(context, op) !== "unchanged", `A ${op.type} changes nothing`);
  }
  seal(context, request);
  return extend(chain, id, line);
}

/** Ends a queue commit whose operations have been applied, and stores its receipt. */
export function seal(context: Context, request: QueueCommit["request"]): Receipt {
  assertWhole(context);
  const { state, format, stamp, dispatches } = context;
  const receipt: Receipt = { ...stamp, fingerprint: request.fingerprint };
  if (dispatches.length > 0) receipt.dispatches = dispatches;
  state.filtered(WRITE_FILTERS[format], () => receipts.set(state, [request.id], receipt));
  return receipt;
}
