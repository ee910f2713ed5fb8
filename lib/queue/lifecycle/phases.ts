/** What a Work's record says of where it stands and what it does next. @module */
import { MAX_LANDING_RETURNS } from "../../protocol/limits.ts";
import type {
  CheckoutRef,
  ClaimId,
  FrozenInputs,
  Proposal,
  Pull,
  Timestamp,
  WorkState,
} from "../../protocol/types/mod.ts";
import type { Phase, WorkRecord } from "../state/records.ts";

/** What a grant can start: a new agent, a landing, or the resumption of an agent that waits. */
export type Step = "agent" | "landing" | "resumption";

/** For each phase: the state that people see, and whether a Claim is in progress or all is over. */
const PHASES: Record<Phase["kind"], { state: WorkState; stage: "idle" | "active" | "ended" }> = {
  blocked: { state: "blocked", stage: "idle" },
  ready: { state: "queued", stage: "idle" },
  backoff: { state: "queued", stage: "idle" },
  waiting: { state: "waiting", stage: "idle" },
  parked: { state: "blocked", stage: "idle" },
  claimed: { state: "running", stage: "active" },
  suspended: { state: "waiting", stage: "active" },
  delivering: { state: "verifying", stage: "active" },
  done: { state: "done", stage: "ended" },
  failed: { state: "failed", stage: "ended" },
  cancelled: { state: "cancelled", stage: "ended" },
};

export function stateOf(work: WorkRecord): WorkState {
  return PHASES[work.phase.kind].state;
}

export function stageOf(work: WorkRecord): "idle" | "active" | "ended" {
  return PHASES[work.phase.kind].stage;
}

/** The Claim that returned, for Work that is done. Its landings came after that one. */
export function returnOf({ returned, last_claim }: WorkRecord): ClaimId | undefined {
  return returned ?? last_claim;
}

/** The last verified commit of a Work, which is what a landing merges. */
export function pinOf(
  { checkout_ref, replaces }: Pick<FrozenInputs, "checkout_ref" | "replaces">,
): CheckoutRef | undefined {
  return checkout_ref ?? replaces?.checkout_ref;
}

/** What the Work's next grant starts. A message is for the agent, so it puts off a landing. */
export function nextStepOf({ phase, landing, messages }: WorkRecord): Step {
  if (phase.kind === "suspended") return "resumption";
  return landing && !messages ? "landing" : "agent";
}

/** What the Work's return waits for before it may land. */
export function awaitedBy(work: WorkRecord): WorkRecord["lacks"] {
  return waitsToLand(work) ? work.lacks : undefined;
}

/** Whether the Work has returned, and waits to land through a pull request. */
export function isProposed(work: WorkRecord): boolean {
  return work.via !== undefined && pinOf(work) !== undefined && waitsToLand(work);
}

function waitsToLand(work: WorkRecord): boolean {
  return stageOf(work) === "idle" && nextStepOf(work) === "landing";
}

/** The Work's pull request, unless that is known to have ended. */
export function openPullOf({ proposal }: WorkRecord): Pull | undefined {
  return proposal?.merged_at || proposal?.closed ? undefined : proposal?.pull;
}

/** What is left of the Work's proposal when it starts over: an open pull request, to use or to close. */
export function proposalLeftBy(work: WorkRecord): Proposal | undefined {
  const pull = openPullOf(work);
  const target = work.proposal?.target ?? work.land;
  return pull && { pull: { number: pull.number, url: pull.url }, target };
}

/** Whether the Work has ended for good, and left a pull request open. Work that failed awaits a retry. */
export function hasAbandonedPull(work: WorkRecord): boolean {
  const { phase, superseded_by } = work;
  const isOver = phase.kind === "done" ||
    phase.kind === "cancelled" && !["attempts_exhausted", "superseded"].includes(phase.cause);
  return isOver && superseded_by === undefined && openPullOf(work) !== undefined;
}

/** When the Work's wait or backoff ends by itself. */
export function timerOf({ phase }: WorkRecord): Timestamp | undefined {
  return "until" in phase ? phase.until : undefined;
}

/**
 * The target that the Work's next agent locks beside its own branch. On its last return no other
 * landing may overtake it, or Work could be parked for nothing but losing a race each time.
 */
export function reservedBy({ landing, land, returns = 0 }: WorkRecord): string | undefined {
  return !landing && returns >= MAX_LANDING_RETURNS ? land : undefined;
}

/** The branches that the Work's Claim has to itself. */
export function branchesLockedBy(work: WorkRecord): string[] {
  const { landing, in_line, reserving, land, target } = work;
  if (in_line) return [];
  const branches = landing ? [land] : reserving ? [target, land] : [target];
  return branches.filter((branch) => branch !== undefined);
}

/** The branches that must be free before the Work's next Claim is granted. */
export function branchesNeededBy(work: WorkRecord): (string | undefined)[] {
  if (nextStepOf(work) === "landing") return [work.land];
  return [work.target, reservedBy({ ...work, landing: undefined })];
}

export function hasCome(time: Timestamp | undefined, now: Timestamp): boolean {
  return time !== undefined && time <= now;
}

export function quote(text: string): string {
  return JSON.stringify(text);
}

/** A Work as a message names it. */
export function nameOf({ id }: { id: string }): string {
  return `Work ${quote(id)}`;
}
