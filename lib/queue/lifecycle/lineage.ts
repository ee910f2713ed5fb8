/**
 * What a job goes on from, and who has built on it. A Work's lineage is the Work itself and all the
 * Work that it replaced, in turn. A successor is Work with an edge to other Work.
 *
 * @module
 */
import { canonicalBytes, digestOf } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { MAX_NAME_BYTES } from "../../protocol/limits.ts";
import { commandLine } from "../../protocol/text.ts";
import type { Descriptor, InlineRef, Provenance, Replaces } from "../../protocol/types/mod.ts";
import type { Layer, State } from "../state/layer.ts";
import type { ClaimRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import type { CompletedClaim } from "./claim.ts";
import { nameOf, quote, returnOf, stageOf } from "./phases.ts";
import { readyOrParked, saveWork } from "./work.ts";

export type VerifiedClaim = CompletedClaim & {
  settlement: ClaimRecord["settlement"] & { kind: "verified" };
};

/** The Work that this one replaced. A fork starts from other Work too, but replaces nothing. */
export function replacedBy(state: State, { replaces }: WorkRecord): WorkRecord | undefined {
  if (replaces === undefined || replaces.kind === "fork") return undefined;
  return tables.workById(state, replaces.work_id);
}

/** The Work's lineage, newest first. */
export function* lineageOf(state: State, newest: WorkRecord): Generator<WorkRecord> {
  for (let work: WorkRecord | undefined = newest; work; work = replacedBy(state, work)) yield work;
}

/** The next free id of the form `id~2`. */
export function replacementId(state: State, old: string): string {
  const stem = [...old.replace(/~\d+$/, "")];
  for (let generation = 2;; generation++) {
    const suffix = `~${generation}`;
    while (canonicalBytes(stem.join("") + suffix) > MAX_NAME_BYTES) stem.pop();
    const id = stem.join("") + suffix;
    if (tables.positions.get(state, id) === undefined) return id;
  }
}

export function freeId(state: State, id: string): string {
  const isFree = canonicalBytes(id) <= MAX_NAME_BYTES && !tables.positions.get(state, id);
  return isFree ? id : replacementId(state, id);
}

/** A verified Claim of the Work's lineage, which is a point that the job can go on from. */
export function verifiedClaimOf(state: State, work: WorkRecord, id: string): VerifiedClaim {
  const claim = tables.claimById(state, id);
  const hint = `\`${commandLine("show", work.id)}\` lists its Claims`;
  if (!lineageOf(state, work).some(({ position }) => position === claim.position)) {
    const message = `Claim ${id} is not a Claim of ${nameOf(work)}`;
    throw new RepriseError("claim_unknown", message, hint);
  }
  if (claim.inputs.landing !== undefined) {
    const message = `Claim ${id} is a landing, and only an agent's Claim can be gone on from`;
    throw new RepriseError("claim_unverified", message, hint);
  }
  if (claim.settlement?.kind === "verified") return claim as VerifiedClaim;
  const message = `Claim ${id} has no verified delivery, so nothing can start from it`;
  throw new RepriseError("claim_unverified", message, hint);
}

/**
 * The result and pin that a replacement starts from. The old Work may itself be a replacement with
 * no verified result or pin of its own. Then those that it started from are passed on.
 */
export function lastVerifiedState(
  { id, resume_ref, checkout_ref, replaces }: WorkRecord,
): Replaces {
  const result = resume_ref?.result ?? replaces?.resume_ref?.result;
  return {
    work_id: id,
    resume_ref: resume_ref === undefined ? replaces?.resume_ref : { ...resume_ref, result },
    checkout_ref: checkout_ref ?? replaces?.checkout_ref,
  };
}

/** The result and pin as they stood once a Claim of the Work's lineage was verified. */
export function stateAfter(state: State, work: WorkRecord, claim_id: string): Replaces {
  const claim = verifiedClaimOf(state, work, claim_id);
  return { ...lastVerifiedState(recordAfter(state, claim)), work_id: work.id };
}

/** The record of a Claim's Work, with the result and pin that it would have if the Claim had yielded. */
export function recordAfter(state: State, claim: VerifiedClaim): WorkRecord {
  const { resume_ref, checkout_ref } = claim.inputs;
  const atGrant = { ...tables.workAt(state, claim.position), resume_ref, checkout_ref };
  return withYield(state, atGrant, claim);
}

/** The Work that had a Claim, which must be the one with this id, or one that it replaces or is replaced by. */
export function ownerOfClaim(state: State, id: string, claim: ClaimRecord): WorkRecord {
  const owner = lineageOf(state, tables.currentWork(state, id))
    .find(({ position }) => position === claim.position);
  if (owner !== undefined) return owner;
  const message = `Claim ${claim.id} is not one of Work ${quote(id)}`;
  throw new RepriseError("claim_unknown", message, commandLine("show", id));
}

/**
 * The Work with what a yield delivered. Its descriptor replaces the last one, while the inline
 * result and the pin each stay, with their own provenance, unless this yield delivered a new one.
 */
export function withYield(state: State, before: WorkRecord, claim: VerifiedClaim): WorkRecord {
  const { wait, commit_id: completion_id } = claim.completion;
  const { descriptor, commit_id: result_id } = claim.settlement;
  const source: Provenance = { claim_id: claim.id, completion_id, result_id };
  const carried = before.resume_ref?.result;
  const result: InlineRef | undefined = claim.result === undefined ? carried : {
    ...source,
    claim_result_id: claim.result.commit_id,
    schema: schemaDigest(tables.contractOf(state, before).result!.schema),
    digest: claim.result.digest,
  };
  const push = descriptor.outputs.find((output) => output.type === "push_to_pull_request_branch");
  const progressed = wait !== undefined || claim.gate_id !== undefined ||
    claim.outdated_by !== undefined ||
    result?.digest !== carried?.digest ||
    push !== undefined && push.commit !== before.checkout_ref?.commit ||
    descriptor.outputs.some((output) => output !== push && output.type !== "result");
  const resultBytes = claim.result?.bytes ??
    before.bytes.resume - descriptorBytes(before.resume_ref?.yield_result.descriptor);

  return {
    ...before,
    attempts: 0,
    setbacks: undefined,
    idle_yields: progressed ? 0 : before.idle_yields + 1,
    resume_ref: { yield_result: { ...source, descriptor }, result },
    checkout_ref: push === undefined ? before.checkout_ref : {
      ...source,
      repository: push.repository,
      branch: push.branch,
      commit: push.commit,
      tree: push.tree,
    },
    awaited: wait?.kind === "signal" ? wait.name : undefined,
    bytes: { ...before.bytes, resume: resultBytes + descriptorBytes(descriptor) },
  };
}

function descriptorBytes(descriptor: Descriptor | undefined): number {
  return descriptor === undefined ? 0 : canonicalBytes(descriptor);
}

const schemaDigests = new WeakMap<object, string>();

function schemaDigest(schema: object): string {
  if (!schemaDigests.has(schema)) schemaDigests.set(schema, digestOf(schema));
  return schemaDigests.get(schema)!;
}

/** The newest Work that has an edge to any Work of the lineage, in ledger order. */
export function successorsOf(state: State, predecessor: WorkRecord): WorkRecord[] {
  const positions = lineageOf(state, predecessor)
    .flatMap(({ position }) => tables.successors.values(state, position));
  return [...new Set(positions)].sort((a, b) => a - b)
    .map((position) => tables.workAt(state, position))
    .filter(({ superseded_by }) => superseded_by === undefined);
}

/**
 * Makes the unfinished successors of Work that was done wait for its replacement, or for its
 * landing. One that is running, or waits for something else, is blocked once that is over.
 */
export function waitAgain(state: Layer, replacement: WorkRecord): void {
  for (const successor of successorsOf(state, replacement)) {
    if (stageOf(successor) === "ended") continue;
    const { position, unmet, phase } = successor;
    tables.dependents.set(state, [replacement.position, position], position);
    saveWork(state, {
      ...successor,
      unmet: unmet + 1,
      phase: phase.kind === "ready" ? { kind: "blocked" } : phase,
    });
  }
}

/** Hands successors that have yet to land back to their agents, who built on a return that is replaced. */
export function recallLandings(state: Layer, replacement: WorkRecord): void {
  for (const successor of successorsOf(state, replacement)) {
    if (!successor.landing || stageOf(successor) !== "idle") continue;
    const work = { ...successor, landing: undefined };
    // Format 5 leaves it ready, even if its agent has no budget left.
    const { kind } = work.phase;
    const isDecided = kind === "parked" || kind === "ready" && tables.formatOf(state) >= 6;
    saveWork(state, isDecided ? readyOrParked(work) : work);
  }
}

/** Whether a return that the Claim was given is no longer its predecessor's newest. */
export function sawReplacedReturn(state: State, { inputs }: ClaimRecord): boolean {
  return inputs.result_refs.some(({ work_id, claim_id }) =>
    returnOf(tables.currentWork(state, work_id)) !== claim_id
  );
}

/** Whether Work failed, ran out of attempts or no longer matches its worker, and has no successor. */
export function isReplaceable(state: State, work: WorkRecord): boolean {
  const { phase } = work;
  if (work.superseded_by !== undefined) return false;
  if (phase.kind === "cancelled") return phase.cause === "attempts_exhausted";
  if (phase.kind === "failed") return true;
  return stageOf(work) === "idle" &&
    tables.workerByName(state, work.worker).contract !== work.contract;
}
