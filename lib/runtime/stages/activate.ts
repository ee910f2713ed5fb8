import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { PROTOCOL_VERSION } from "../../protocol/limits.ts";
import { timestamp } from "../../protocol/time.ts";
import type { Assignment, Run, Snapshot, WorkerActor } from "../../protocol/types/mod.ts";
import { assignmentOf } from "../../queue/lifecycle/assignment.ts";
import { assertHolder } from "../../queue/lifecycle/claim.ts";
import { agentIdOf } from "../../queue/lifecycle/dispatch.ts";
import { leftToRun } from "../../queue/lifecycle/spending.ts";
import { formatOf } from "../../queue/state/format.ts";
import type { State } from "../../queue/state/layer.ts";
import type { DispatchRecord } from "../../queue/state/records.ts";
import * as tables from "../../queue/state/tables.ts";
import { checksView } from "../../queue/views/attempts.ts";
import { assertNoEarlierRival } from "../../queue/views/branches.ts";
import { claimView, queueView } from "../../queue/views/inputs.ts";
import { actorOf, type Runtime } from "../runtime.ts";

/** A dispatch in the hands of its run. */
export interface Activation {
  snapshot: Snapshot;
  /** Whom publication speaks as. */
  holder: WorkerActor;
}

/** Checks an assignment against the ledger, binds the run if it is not bound yet, and takes a snapshot. */
export async function activate(
  runtime: Runtime,
  assignment: Assignment,
  run: Run,
  resultTool: string,
): Promise<Activation> {
  const { ledger, clock } = runtime;
  const { dispatch_id } = assignment;
  const worker_agent_id = await ledger.read((state) => {
    const dispatch = granted(state, assignment);
    return dispatch.state === "bound" ? undefined : agentIdOf(state, dispatch);
  });
  if (worker_agent_id !== undefined) {
    const step = { state: "bound", run, worker_agent_id } as const;
    await ledger.request({
      id: `${dispatch_id}/bind/${clock.nonce()}`,
      actor: actorOf(runtime, "dispatcher"),
      kind: "apply",
      parameters: { operations: [{ type: "Dispatch", dispatch_id, step }] },
    });
  }
  return ledger.read((state) => {
    const dispatch = tables.dispatchById(state, dispatch_id);
    const { epoch } = dispatch;
    const holder: WorkerActor = { role: "worker", id: dispatch.worker_agent_id!, run, epoch };
    assertHolder(dispatch, holder);
    return { snapshot: snapshotOf(runtime, state, assignment, resultTool), holder };
  });
}

/** What the run of a dispatch sees. */
export function snapshotOf(
  { forge, clock }: Runtime,
  state: State,
  assignment: Assignment,
  resultTool: string,
): Snapshot {
  const dispatch = tables.dispatchById(state, assignment.dispatch_id);
  const { epoch, deadline, delivered = {} } = dispatch;
  const format = formatOf(state);
  return {
    version: PROTOCOL_VERSION,
    ...format > 4 && { format },
    assignment,
    worker_agent_id: dispatch.worker_agent_id!,
    epoch,
    deadline,
    contract: tables.contracts.get(state, dispatch.contract)!,
    result_tool: resultTool,
    claims: assignment.claims.map((assigned) => {
      const work = tables.workById(state, assigned.work_id);
      const left = leftToRun(state, work, timestamp(clock.now()));
      return { ...claimView(state, assigned), ...left && { left } };
    }),
    delivered,
    ...dispatch.refused && { waited_for_model: true },
    queue: { total: tables.totalsOf(state).work, work: [], workers: [] },
    repository: forge?.repository,
    checks: checksView(state, dispatch),
  };
}

/**
 * Throws `push_refused` if Git could not hold a Claim's branch beside that of an earlier Claim which
 * is still under way. Neither branch need exist yet, so no listing would show it.
 */
export async function assertBranchesFit({ ledger }: Runtime, { claims }: Snapshot): Promise<void> {
  for (const { claim_id, branch } of claims) {
    if (branch !== undefined) await ledger.read((state) => assertNoEarlierRival(state, claim_id));
  }
}

/** Fills in the snapshot's listing of the queue, which most functions never look at. */
export async function listQueueIn({ ledger, clock }: Runtime, snapshot: Snapshot): Promise<void> {
  if (snapshot.queue.workers.length > 0) return;
  snapshot.queue = await ledger.read((state) => queueView(state, timestamp(clock.now())));
}

function granted(state: State, assignment: Assignment): DispatchRecord {
  const { queue_id, grant_id, dispatch_id } = assignment;
  const { id } = tables.queueOf(state);
  if (id !== queue_id) {
    const message = `The assignment is for queue ${queue_id}, and the branch holds ${id}`;
    throw new RepriseError("assignment_invalid", message);
  }
  const dispatch = tables.dispatches.get(state, tables.numberOf(dispatch_id));
  if (dispatch?.granted.commit_id !== grant_id) {
    const message =
      `The ledger lacks grant ${grant_id}: it was rewound, or the assignment is forged`;
    throw new RepriseError("assignment_invalid", message);
  }
  if (sameJson(assignmentOf(state, dispatch), assignment)) return dispatch;
  const message = `The assignment differs from what the ledger granted to ${dispatch_id}`;
  throw new RepriseError("assignment_invalid", message);
}
