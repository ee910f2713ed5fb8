/**
 * Finished work is never paid for twice. A Claim can end after its agent has finished, because a
 * check could not be run, a remote was away or the run was stopped. The Work's next Claim then takes
 * that outcome in place of running an agent, from the first of these that has it:
 *
 * 1. The earlier Claim's workspace, which stays on its machine.
 * 2. The outcome that a workflow has fetched from the earlier run.
 * 3. The shelf on the queue's remote.
 *
 * Wherever it comes from, trusted code checks it all again.
 *
 * @module
 */
import { join } from "node:path";
import type { Workspace } from "../host/workspace.ts";
import { readIntents } from "../outputs/intents_file.ts";
import { REOPEN } from "../outputs/staged.ts";
import { isQuery } from "../outputs/tools/mod.ts";
import type { CommitSource } from "../ports/delivery.ts";
import { sameJson } from "../protocol/canonical.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { COMMITS_DIR, INTENTS_FILE } from "../protocol/names.ts";
import type {
  Assignment,
  CheckoutView,
  ClaimId,
  DispatchId,
  GitOid,
  Intent,
  Snapshot,
} from "../protocol/types/mod.ts";
import { assignmentOf } from "../queue/lifecycle/assignment.ts";
import { setbackOf } from "../queue/lifecycle/claim.ts";
import { stageOf } from "../queue/lifecycle/phases.ts";
import type { State } from "../queue/state/layer.ts";
import type { ClaimRecord, DispatchRecord } from "../queue/state/records.ts";
import { claimById, dispatchById, dispatches, numberOf, workAt } from "../queue/state/tables.ts";
import { warn } from "./events.ts";
import { luckOf } from "./luck.ts";
import type { Runtime } from "./runtime.ts";

/** The causes that say nothing against what an agent has finished. */
const MISHAPS = ["bad_luck", "late_bad_luck", "interrupted", "run_lost", "branch_checked_out"];

const FINISH = "work_queue_claim_finish";

/** A Claim that ended in a mishap, with its dispatch. */
interface Earlier {
  claim: ClaimRecord;
  dispatch: DispatchRecord;
  assignment: Assignment;
}

/** What a dispatch has left. */
interface Left {
  start?: CheckoutView;
  outcome: { intents: unknown[]; source?: CommitSource };
}

/** What the agents of earlier Claims finished, for some or all of a dispatch's Claims. */
export interface FinishedWork extends Left {
  earlier: Map<ClaimId, Earlier>;
}

/** The files of an outcome that this process was handed, and whose they say they are. */
export interface HandedOutcome {
  worker_agent_id: string;
  dir: string;
}

/** How to look beyond this machine. */
interface Search {
  /** Where the Claim would start if its agent had to run. */
  findStart(): Promise<CheckoutView | undefined>;
  handed?: HandedOutcome;
}

/** Whether a Claim that ends for this cause leaves its agent's work fit for the next. */
export function isMishap(cause: string | undefined): boolean {
  return MISHAPS.includes(cause ?? "");
}

/** The newest finished work that had the inputs of each Claim. Bad luck on the way to it is thrown. */
export async function findFinishedWork(
  runtime: Runtime,
  snapshot: Snapshot,
  search: Search,
): Promise<FinishedWork | undefined> {
  const { assignment, claims, epoch } = snapshot;
  if (epoch > 0) return undefined;
  const wanted = await runtime.ledger.read((state) => earlierClaims(state, assignment));
  const leftBy = finder(runtime, snapshot, search);
  const earlier = new Map<ClaimId, Earlier>();
  const intents: Intent[] = [];
  let last: Left | undefined;
  for (const [index, { claim_id, claim_handle }] of claims.entries()) {
    for (const one of wanted[index]!) {
      const left = await leftBy(one.dispatch);
      const calls = left && finishedCalls(left, one);
      if (calls === undefined) continue;
      const isBatch = claims.length > 1 || one.assignment.claims.length > 1;
      for (const call of calls) {
        intents.push(isBatch ? { ...call, arguments: { ...call.arguments, claim_handle } } : call);
      }
      earlier.set(claim_id, one);
      last = left;
      break;
    }
  }
  return last && { earlier, start: last.start, outcome: { ...last.outcome, intents } };
}

function earlierOf(state: State, claim: ClaimRecord): Earlier {
  const dispatch = dispatchById(state, claim.dispatch_id);
  return { claim, dispatch, assignment: assignmentOf(state, dispatch) };
}

/** Looks for what a dispatch left, once however many of its Claims are asked about. */
function finder(
  runtime: Runtime,
  { assignment, worker_agent_id, claims, contract }: Snapshot,
  { findStart, handed }: Search,
): (dispatch: DispatchRecord) => Promise<Left | undefined> {
  const { workspaces, shelf } = runtime;
  let shelved: Promise<Map<DispatchId, GitOid>> | undefined;

  const inDirectory = async (dir: string): Promise<Left | undefined> => {
    const intents = readIntents(join(dir, INTENTS_FILE));
    const now = await findStart();
    if (now === undefined) return { outcome: { intents } };
    const start = await shelf!.startOf({ claim: claims[0]!, start: now, contract }, dir);
    const source = { kind: "bundle", dir: join(dir, COMMITS_DIR) } as const;
    return start && { start, outcome: { intents, source } };
  };
  const look = async (dispatch: DispatchRecord): Promise<Left | undefined> => {
    const workspace = workspaces.find(dispatch.id);
    const here = workspace && inWorkspace(runtime, workspace);
    if (here?.outcome.intents.length || shelf === undefined) return here;
    if (handed && handed.worker_agent_id === dispatch.worker_agent_id) {
      return await inDirectory(handed.dir);
    }
    const commit = (await (shelved ??= shelf.list())).get(dispatch.id);
    if (commit === undefined) return undefined;
    const dir = join(workspaces.ensure(assignment.dispatch_id, worker_agent_id).dir, dispatch.id);
    await shelf.take(commit, dir);
    return await inDirectory(dir);
  };
  const looked = new Map<DispatchId, Promise<Left | undefined>>();
  return (dispatch) =>
    looked.getOrInsertComputed(dispatch.id, () => look(dispatch).catch(unlessPassing));
}

/** What cannot be had for a reason that will stay is made again. */
function unlessPassing(error: unknown): undefined {
  if (luckOf(error) === "passing" || !isRepriseError(error)) throw error;
}

function inWorkspace({ workspaces }: Runtime, workspace: Workspace): Left | undefined {
  try {
    if (!workspaces.isIntact(workspace)) return undefined;
    const { checkout } = workspace;
    const source = checkout && { kind: "checkout", checkout } as const;
    return { start: checkout, outcome: { intents: workspaces.readIntents(workspace), source } };
  } catch (error) {
    if (luckOf(error) !== undefined || !isRepriseError(error)) throw error;
  }
}

/** For each Claim of an assignment, the earlier ones whose work it could deliver. Newest first. */
function earlierClaims(state: State, { claims }: Assignment): Earlier[][] {
  return claims.map(({ claim_id, landing }) => {
    const { inputs, position } = claimById(state, claim_id);
    if (landing !== undefined) return [];
    return mishapsOf(state, position).filter((claim) => sameJson(claim.inputs, inputs))
      .map((claim) => earlierOf(state, claim));
  });
}

/** The workflow run whose agent may have finished what an assignment is for. None ran in plain bad luck. */
export function runWithFinishedWork(state: State, assignment: Assignment): number | undefined {
  for (
    const { claim, dispatch: { run, worker_agent_id } } of earlierClaims(state, assignment).flat()
  ) {
    const hasRun = worker_agent_id !== undefined && setbackOf(claim)!.cause !== "bad_luck";
    if (hasRun && run.kind === "actions") return run.run_id;
  }
}

/** Whether the workspace of a released dispatch holds finished work that a later Claim may deliver. */
export async function holdsFinishedWork(runtime: Runtime, workspace: Workspace): Promise<boolean> {
  const waiting = await runtime.ledger.read((state) =>
    dispatchById(state, workspace.dispatch_id).claims.filter((id) => awaitsDelivery(state, id))
      .map((id) => earlierOf(state, claimById(state, id)))
  );
  const left = waiting.length > 0 && inWorkspace(runtime, workspace);
  return waiting.some((one) => left && finishedCalls(left, one));
}

/** Takes off the shelf what no Claim will deliver. If that fails, a later call does it. */
export async function tidyShelf(
  runtime: Pick<Runtime, "shelf" | "ledger" | "emit">,
): Promise<void> {
  const { shelf, ledger } = runtime;
  try {
    for (const id of (await shelf?.list())?.keys() ?? []) {
      const isSpent = await ledger.read((state) => {
        const dispatch = dispatches.get(state, numberOf(id));
        return dispatch?.state === "released" && dispatch.claims.every((claim) => {
          const { cancellation, settlement } = claimById(state, claim);
          return (cancellation ?? settlement) !== undefined && !awaitsDelivery(state, claim);
        });
      });
      if (isSpent) await shelf!.remove(id);
    }
  } catch (error) {
    if (!isRepriseError(error, "git_missing")) warn(runtime, error);
  }
}

function awaitsDelivery(state: State, id: ClaimId): boolean {
  return mishapsOf(state, claimById(state, id).position).some((claim) => claim.id === id);
}

/** The Claims of unfinished Work that have ended in mishaps, with no other ending since. Newest first. */
function mishapsOf(state: State, position: number): ClaimRecord[] {
  const work = workAt(state, position);
  if (stageOf(work) === "ended") return [];
  const found: ClaimRecord[] = [];
  const last = claimById(state, work.last_claim!);
  for (let id = stageOf(work) === "active" ? last.previous : last.id; id !== undefined;) {
    const claim = claimById(state, id);
    if (!isMishap(setbackOf(claim)?.cause)) break;
    found.push(claim);
    id = claim.previous;
  }
  return found;
}

/**
 * The calls of a dispatch that staged something for one of its Claims, if they end in a finish. A
 * question that has been answered since is left out, and so is a finish that was taken back.
 */
function finishedCalls({ outcome }: Left, earlier: Earlier): Intent[] | undefined {
  const { claim, dispatch, assignment: { claims } } = earlier;
  const all = outcome.intents.map((intent): Partial<Intent> => ({ ...intent as object }))
    .filter(({ tool }) => !isQuery(tool));
  const ownerOf = (intent: Partial<Intent>): ClaimId | undefined =>
    claims.find(({ claim_handle }) =>
      claims.length === 1 || claim_handle === intent.arguments?.claim_handle
    )?.claim_id;
  // A call that is for no Claim, or from an epoch that never came, spoils them all.
  if (all.some((call) => ownerOf(call) === undefined || call.epoch! > dispatch.epoch)) return;
  const intents = all.filter((intent) => ownerOf(intent) === claim.id);
  const endings = intents.filter(({ tool }) => tool === FINISH || tool === REOPEN);
  const last = endings.pop();
  if (last?.tool !== FINISH || last.arguments?.outcome === "cancelled") return undefined;
  return intents.filter((intent) => !endings.includes(intent))
    .filter(({ tool, epoch }) => tool !== "work_queue_ask" || epoch === last.epoch)
    .map((intent) => ({ ...intent as Intent, epoch: 0 }));
}
