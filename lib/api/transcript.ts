import { hostname } from "node:os";
import type { Step } from "../agents/events.ts";
import { stepsOf } from "../agents/steps.ts";
import { linesOf, logPath, readPage } from "../host/logs.ts";
import type { Reason, Run } from "../protocol/types/mod.ts";
import { isLive, isOpen } from "../queue/lifecycle/claim.ts";
import { ownerOfClaim } from "../queue/lifecycle/lineage.ts";
import type { State } from "../queue/state/layer.ts";
import { claimById, currentWork, dispatchById } from "../queue/state/tables.ts";
import { type QueueContext, view } from "./context.ts";

/** Which part of a transcript to read. */
export interface TranscriptOptions {
  /** One of the Work's Claims. The default is its newest. */
  claim?: string;
  /** A `next_offset` of an earlier page. A negative one starts that many bytes before the end. */
  offset?: number;
}

/** A page of what an agent said and ran, from about 256 KiB of its output. */
export interface TranscriptPage {
  /** The Work whose Claim it is, which may be a replacement of the one that was named. */
  work_id: string;
  /** Absent while the Work has had no Claim. */
  claim_id?: string;
  /** Whether the Claim's agent may be running, so that more can follow. */
  live: boolean;
  steps: Step[];
  /** The file with the raw output. */
  log?: string;
  /** The page's place in that file, in bytes. There is more while `next_offset` is below `size`. */
  offset: number;
  next_offset: number;
  size: number;
  /** Why this clone has no output: `not_started`, `elsewhere` or `no_output`. */
  absent?: Reason;
}

/** Reads a page of a Claim's transcript. */
export async function transcript(
  context: QueueContext,
  id: string,
  { claim, offset = 0 }: TranscriptOptions = {},
): Promise<TranscriptPage> {
  const { work_id, claim_id, live, run } = await view(context, (state) => locate(state, id, claim));
  const log = claim_id && logPath(context.project, claim_id);
  const page = log === undefined ? undefined : readPage(log, offset, live);
  const about = { work_id, ...claim_id && { claim_id }, live };
  if (page === undefined) {
    const absent = whyAbsent(run, live);
    return { ...about, steps: [], offset: 0, next_offset: 0, size: 0, absent };
  }
  const { bytes: _bytes, ...place } = page;
  return { ...about, steps: linesOf(page).flatMap(stepsOf), log, ...place };
}

function locate(
  state: State,
  work_id: string,
  wanted: string | undefined,
): { work_id: string; claim_id?: string; live: boolean; run?: Run } {
  const newest = currentWork(state, work_id);
  const claim_id = wanted ?? lastAgentClaim(state, newest.last_claim);
  if (claim_id === undefined) return { work_id: newest.id, live: false };
  const claim = claimById(state, claim_id);
  const owner = ownerOfClaim(state, work_id, claim);
  const dispatch = dispatchById(state, claim.dispatch_id);
  const run = dispatch.worker_agent_id === undefined ? undefined : dispatch.run;
  return { work_id: owner.id, claim_id, live: isOpen(claim) && isLive(dispatch), run };
}

function whyAbsent(run: Run | undefined, live: boolean): Reason {
  if (run === undefined) return { code: "not_started", message: "no agent has started" };
  if (run.kind !== "local") {
    const message = `the output is in the log of run ${run.run_id} on GitHub Actions`;
    return { code: "elsewhere", message };
  }
  if (run.host !== hostname()) {
    return { code: "elsewhere", message: `the output is on another machine, ${run.host}` };
  }
  const message = live
    ? "this clone has no output yet; the agent may be a function, or run from another clone"
    : "this clone has no output; it was removed, or the agent was a function or ran from another clone";
  return { code: "no_output", message };
}

/** A landing has no agent, so the Claim before it is the one that people mean. */
function lastAgentClaim(state: State, id: string | undefined): string | undefined {
  while (id !== undefined && claimById(state, id).inputs.landing) {
    id = claimById(state, id).previous;
  }
  return id;
}
