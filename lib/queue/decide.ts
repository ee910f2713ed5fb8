import { assertStrictJson, canonical, sha256 } from "../protocol/canonical.ts";
import { RepriseError } from "../protocol/errors.ts";
import { NEWEST_FORMAT, upgradeRequired } from "../protocol/formats.ts";
import { MAX_RECORD_DEPTH_LEVELS } from "../protocol/limits.ts";
import type { QueueCommit, Timestamp } from "../protocol/types/mod.ts";
import { type Chain, commitId, extend } from "./chain.ts";
import { assertHeader, encodeCommit, type StoredCommit } from "./line.ts";
import { planRelease } from "./operations/dispatch.ts";
import { planFinish } from "./operations/finish.ts";
import { planAsk } from "./operations/gate.ts";
import { planDispatch, planSweep } from "./operations/grant.ts";
import { planRestart, planRetry } from "./operations/replace.ts";
import { assertNotMoved, type Plan, type Planner } from "./operations/rule.ts";
import { planFire } from "./operations/schedule.ts";
import { planSubmit } from "./operations/work.ts";
import type { Request, RequestParameters } from "./request.ts";
import { applyOperation, seal } from "./rules.ts";
import type { Stop } from "./scheduler/stops.ts";
import type { Layer } from "./state/layer.ts";
import type { Receipt } from "./state/records.ts";
import * as tables from "./state/tables.ts";

const PLANNERS: { [Kind in keyof RequestParameters]: Planner<Kind> } = {
  submit: planSubmit,
  fire: planFire,
  dispatch: planDispatch,
  finish: planFinish,
  ask: planAsk,
  release: planRelease,
  retry: planRetry,
  restart: planRestart,
  sweep: planSweep,
  // Every request on an older queue starts with the Upgrade, and this one asks for nothing more.
  upgrade: ({ state }) => assertNotMoved(tables.queueOf(state).moved_to),
  apply({ state, emit }, { operations }): void {
    // Only a submission or a schedule creates a queue.
    tables.queueOf(state);
    operations.forEach(emit);
  },
};

/** What became of a request that was not refused. */
export type Decision =
  /** It is a new queue commit, which the state now includes. */
  | StoredCommit & { status: "committed"; receipt: Receipt; stops: Stop[]; chain: Chain }
  /** It had been accepted before. */
  | { status: "recovered"; receipt: Receipt; stops: Stop[] }
  /** It would change nothing. */
  | { status: "unchanged"; receipt?: undefined; stops: Stop[] };

/** The text whose digest tells a repeat of a request from another use of its id. */
export function contentOf({ actor, kind, parameters }: Request): string {
  const content = { actor, kind, parameters };
  assertStrictJson(content, "request", MAX_RECORD_DEPTH_LEVELS);
  return canonical(content);
}

/**
 * Decides a request at the end of a chain. A refusal is thrown, and leaves the state as it was. On a
 * queue of an older format, the line starts with an Upgrade, so both are written or neither is.
 */
export function decide(
  state: Layer,
  chain: Chain,
  request: Request,
  at: Timestamp,
  content: string = contentOf(request),
): Decision {
  const { id, kind, actor } = request;
  const fingerprint = sha256(content);
  const earlier = tables.receipts.get(state, id);
  if (earlier?.fingerprint === fingerprint) {
    return { status: "recovered", receipt: earlier, stops: [] };
  }
  if (earlier !== undefined) {
    const message = `Request ${JSON.stringify(id)} was already accepted with other content`;
    throw new RepriseError("request_reused", message);
  }
  const header = { id, kind, fingerprint };
  const commit: QueueCommit = {
    version: NEWEST_FORMAT,
    id: commitId(chain.commits + 1, header, at),
    previous: chain.last,
    request: header,
    actor,
    at,
    operations: [],
  };
  assertHeader(commit, "input_invalid");

  return state.attempt((): Decision => {
    const plan = planFor(state, commit);
    const format = tables.formatOf(state);
    const isOlder = format < NEWEST_FORMAT;
    if (isOlder) plan.emit({ type: "Upgrade", format: NEWEST_FORMAT });
    // The state keeps parts of the request, so it takes them as replay will: in canonical order,
    // and out of the caller's reach.
    const { parameters } = JSON.parse(content);
    (PLANNERS[kind] as Planner<typeof kind>)(plan, parameters);
    const { stops } = plan;
    const upgradesUnasked = isOlder && kind !== "upgrade";
    if (commit.operations.length === (upgradesUnasked ? 1 : 0)) {
      return { status: "unchanged", stops };
    }
    if (upgradesUnasked && !request.mayUpgrade) throw upgradeRequired(format);
    const receipt = seal(plan, commit);
    const stored = encodeCommit(commit);
    const extended = extend(chain, commit.id, stored.line);
    return { status: "committed", receipt, stops, chain: extended, ...stored };
  }, (decision) => decision.status === "committed");
}

function planFor(state: Layer, commit: QueueCommit): Plan {
  const { version: format, id, at, actor, request, operations } = commit;
  const plan: Plan = {
    state,
    actor,
    format,
    stamp: { commit_id: id, at },
    requestId: request.id,
    dispatches: [],
    stops: [],
    emit(op): void {
      if (applyOperation(plan, op) !== "unchanged") operations.push(op);
    },
    attempt(steps): void {
      const { length } = operations;
      try {
        state.attempt(steps);
      } catch (error) {
        operations.length = length;
        throw error;
      }
    },
  };
  return plan;
}
