/** The methods that only look at the queue, and need little code to do so. @module */

import { hostname } from "node:os";
import { stepsOf } from "../agents/steps.ts";
import { linesOf, logPath, readPage } from "../host/logs.ts";
import type { Project } from "../project/project.ts";
import { sameJson } from "../protocol/canonical.ts";
import { definePolicy } from "../protocol/policy.ts";
import type { Policy, Reason, Run } from "../protocol/types/mod.ts";
import { isLive, isOpen } from "../queue/lifecycle/claim.ts";
import { ownerOfClaim } from "../queue/lifecycle/lineage.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import * as explanations from "../queue/views/explain.ts";
import { listOpenGates } from "../queue/views/gates.ts";
import { statsOf } from "../queue/views/stats.ts";
import { listWork } from "../queue/views/summary.ts";
import { type Method, view } from "./context.ts";

/** Lists Work. The ledger hears of a failed check only when the run ends, and its workspace sooner. */
export const status: Method<"status"> = async (context, filter = {}) => {
  const { work, running } = await view(context, (state, now) => {
    const work = listWork(state, filter, now);
    const running = work.flatMap(({ id, state: stands }, index) => {
      const claim = stands === "running" && tables.workById(state, id).last_claim;
      return claim ? [{ index, dispatch: tables.claimById(state, claim).dispatch_id }] : [];
    });
    return { work, running };
  });
  for (const { index, dispatch } of running) {
    const mending = (await import("./show.ts")).faultBeingMended(context.project, dispatch);
    if (mending !== undefined) work[index]!.mending = mending;
  }
  return work;
};

export const schedules: Method<"schedules"> = async (context) => {
  const { config } = context.project;
  if (config.schedules === undefined) return [];
  const { scheduleViews } = await import("../schedules/standing.ts");
  return view(context, (state, now) => scheduleViews(state, config, now));
};

export const stats: Method<"stats"> = (context) => view(context, statsOf);

export const explain: Method<"explain"> = (context, id) =>
  view(context, (state, now) => explanations.explain(state, id, now));

export const gates: Method<"gates"> = (context) => view(context, listOpenGates);

export const policy: Method<"policy"> = (context) => {
  const configured = context.project.config.policy;
  return view(context, (state) => tables.queue.get(state)?.policy ?? definePolicy(configured));
};

/** Whether the config has a policy that is not the one in force. */
export function isPolicyUnapplied({ config }: Project, inForce: Policy): boolean {
  return config.policy !== undefined && !sameJson(inForce, definePolicy(config.policy));
}

export const transcript: Method<"transcript"> = async (context, id, options = {}) => {
  const { claim, offset = 0 } = options;
  const { run, ...about } = await view(context, (state) => locate(state, id, claim));
  const log = about.claim_id && logPath(context.project, about.claim_id);
  const page = log === undefined ? undefined : readPage(log, offset, about.live);
  if (page === undefined) {
    const absent = whyAbsent(run, about.live);
    return { ...about, steps: [], offset: 0, next_offset: 0, size: 0, absent };
  }
  const { bytes: _bytes, ...place } = page;
  return { ...about, steps: linesOf(page).flatMap(stepsOf), log, ...place };
};

function locate(
  state: State,
  work_id: string,
  wanted: string | undefined,
): { work_id: string; claim_id?: string; live: boolean; run?: Run } {
  const { id, last_claim } = tables.currentWork(state, work_id);
  const claim_id = wanted ?? lastAgentClaim(state, last_claim);
  if (claim_id === undefined) return { work_id: id, live: false };
  const claim = tables.claimById(state, claim_id);
  const owner = ownerOfClaim(state, work_id, claim);
  const dispatch = tables.dispatchById(state, claim.dispatch_id);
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
  const claim = id === undefined ? undefined : tables.claimById(state, id);
  return claim?.inputs.landing ? lastAgentClaim(state, claim.previous) : id;
}
