/** The methods that decide whether Work runs and when, and those that look after the ledger. @module */

import { forgeSettings } from "../forge/locate.ts";
import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { NEWEST_FORMAT } from "../protocol/formats.ts";
import { DEFAULT_BUDGET_ACTIVATIONS } from "../protocol/limits.ts";
import { definePolicy } from "../protocol/policy.ts";
import { commandLine } from "../protocol/text.ts";
import type { Allowance, PauseTarget } from "../protocol/types/mod.ts";
import { leftToWork } from "../queue/lifecycle/budgets.ts";
import { stageOf } from "../queue/lifecycle/phases.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import { blockersField } from "../queue/views/summary.ts";
import { unwantedPull, unwantedRuns } from "../queue/views/unwanted.ts";
import { apply, control, type Method, newest, type QueueContext, send, view } from "./context.ts";
import type { Change, Retried } from "./replies.ts";

/** Cancels Work, stops its workflow runs and closes its pull request. A supervisor stops its own agents. */
export const cancel: Method<"cancel"> = async (context, named, { reason: detail } = {}) => {
  const ids = [named].flat();
  const why = { type: "WorkCancellation", cause: "operator", detail } as const;
  const change = await apply(context, "producer", ids.map((work_id) => ({ ...why, work_id })));
  const warnings = [
    ...await context.ledger.read((state) => ids.flatMap((id) => survivorOf(state, id) ?? [])),
    ...await stopUnwantedRuns(context),
    ...await closePullRequests(context, ids),
  ];
  return warnings.length === 0 ? change : { ...change, warnings };
};

/** Cancelling replaced Work changes nothing, which must not pass for having stopped the job. */
function survivorOf(state: State, id: string): string | undefined {
  const newest = tables.currentWork(state, id);
  if (stageOf(newest) === "ended") return undefined;
  return `${id} was replaced by ${newest.id}, which goes on; ` +
    `\`${commandLine("cancel", newest.id)}\` stops that`;
}

async function closePullRequests(
  { ledger, project }: QueueContext,
  ids: string[],
): Promise<string[]> {
  const pulls = await ledger.read((state) =>
    ids.flatMap((id) => unwantedPull(tables.workById(state, id)) ?? [])
  );
  if (pulls.length === 0) return [];
  const { closePullRequest } = await import("../run/pull_requests/target.ts");
  const warnings: string[] = [];
  for (const { work_id, target, pull } of pulls) {
    try {
      if (await closePullRequest(project, target, pull.number) !== "merged") continue;
      warnings.push(`The pull request of ${work_id} has been merged already: ${pull.url}`);
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      warnings.push(
        `${pull.url} may still be open: ${error.message}; ` +
          `\`${commandLine("cancel", work_id)}\` tries again to close it`,
      );
    }
  }
  return warnings;
}

async function stopUnwantedRuns({ ledger, project }: QueueContext): Promise<string[]> {
  const runs = await ledger.read(unwantedRuns);
  const settings = runs.length > 0 && forgeSettings(project);
  if (!settings) return [];
  const { openForge, stopRuns } = await import("../forge/mod.ts");
  const { actions } = openForge(project, settings);
  const problems = await stopRuns({ actions, repository: settings.repository }, runs);
  return problems.map(({ message, hint }) => `${message}; ${hint}`);
}

export const retry: Method<"retry"> = async (context, named) => {
  if (typeof named === "object" && "all" in named) return await replaceOrHasten(context);
  const ids = [named].flat();
  const landings = await view(context, (state) => landingsOf(state, ids));
  const others = ids.filter((id) => !landings.some((landing) => landing.id === id));
  const hasOnlyLandings = landings.length > 0 && others.length === 0;
  const retried = hasOnlyLandings ? [] : await replaceOrHasten(context, others);
  // This takes a person's word that the landing's run has ended. If it is alive after all, it is
  // fenced out as after its deadline, and only the time of its checks is lost.
  const why = { cause: "interrupted", detail: "a person had it start again" } as const;
  for (const { id, ...dispatch } of landings) {
    const parameters = { ...dispatch, evidence: "run_ended", ...why } as const;
    await send(context, "reconciler", { kind: "release", parameters });
    retried.push({ id, replacement: id });
  }
  return retried;
};

/** The landings of this Work that are under way, and have not yet begun to push. */
function landingsOf(
  state: State,
  ids: string[],
): { id: string; dispatch_id: string; epoch: number }[] {
  return [...new Set(ids)].flatMap((id) => {
    const { landing, phase, last_claim } = tables.workById(state, id);
    if (!landing || phase.kind !== "claimed") return [];
    const { dispatch_id } = tables.claimById(state, last_claim!);
    return { id, dispatch_id, epoch: tables.dispatchById(state, dispatch_id).epoch };
  });
}

async function replaceOrHasten(context: QueueContext, work_ids?: string[]): Promise<Retried[]> {
  const command = { kind: "retry", parameters: { work_ids } } as const;
  const { receipt } = await send(context, "administrator", command);
  if (receipt === undefined) return [];
  return context.ledger.read((state) => {
    const retried: Retried[] = [];
    for (let position = tables.totalsOf(state).work; position > 0; position--) {
      const work = tables.workAt(state, position);
      if (tables.definitionOf(state, work).admitted.commit_id === receipt.commit_id) {
        retried.unshift({ id: work.replaces!.work_id, replacement: work.id });
      } else if (retried.length > 0) break;
    }
    const replaced = new Set(retried.map(({ id }) => id));
    const hastened = [...new Set(work_ids).difference(replaced)];
    return [...retried, ...hastened.map((id) => ({ id, replacement: id }))];
  });
}

/**
 * Adds to a Work's budgets. Unless tokens or dollars are named, each such budget that is used up is
 * given once more, so that the plain command always lets parked Work go on.
 */
export const extend: Method<"extend"> = async (context, work_id, asked = {}) => {
  const { activations, ...named } = typeof asked === "object" ? asked : { activations: asked };
  const isNamed = named.tokens !== undefined || named.cost_usd !== undefined;
  if (isNamed) await view(context, (state) => assertBudgeted(state, work_id, named));
  const more = isNamed ? named : await view(context, (state) => renewals(state, work_id));
  const added = { activations: activations ?? (isNamed ? 0 : DEFAULT_BUDGET_ACTIVATIONS), ...more };
  const change = await control(context, { action: "extend", work_id, ...added });
  return view(context, (state, now) => (
    { ...change, ...more, ...blockersField(state, tables.workById(state, work_id), now) }
  ));
};

function renewals(state: State, id: string): Allowance {
  const work = tables.workById(state, id);
  const { tokens, cost_usd } = leftToWork(work);
  const own = tables.definitionOf(state, work).work;
  const worker = tables.workerByName(state, work.worker);
  return {
    tokens: tokens === 0 ? own.max_tokens ?? worker.max_tokens ?? work.max_tokens : undefined,
    cost_usd: cost_usd === 0 ? own.max_cost ?? worker.max_cost ?? work.max_cost : undefined,
  };
}

/** Adding to a budget that the Work lacks would bound it for the first time. */
function assertBudgeted(state: State, id: string, more: Allowance): void {
  const left = leftToWork(tables.workById(state, id));
  for (const [part, unit] of [["tokens", "tokens"], ["cost_usd", "dollars"]] as const) {
    if (more[part] === undefined || left[part] !== undefined) continue;
    const message = `Work ${JSON.stringify(id)} has no budget in ${unit}, so nothing bounds those`;
    throw new RepriseError("input_invalid", message);
  }
}

export const prioritize: Method<"prioritize"> = (context, id, priority) =>
  apply(context, "administrator", [{ type: "WorkPriority", work_id: id, priority }]);

export const pause: Method<"pause"> = (context, target) => setPaused(context, "pause", target);

export const resume: Method<"resume"> = (context, target) => setPaused(context, "resume", target);

async function setPaused(
  context: QueueContext,
  action: "pause" | "resume",
  target: PauseTarget = { scope: "grants" },
): Promise<Change & { id?: string }> {
  if (target.scope !== "work") return await control(context, { action, target });
  const { id } = await newest(context, target.work_id);
  return { id, ...await control(context, { action, target: { ...target, work_id: id } }) };
}

export const applyPolicy: Method<"applyPolicy"> = (context, input) => {
  const policy = definePolicy(input ?? context.project.config.policy);
  return apply(context, "administrator", [{ type: "Policy", policy }]);
};

export const upgrade: Method<"upgrade"> = async (context) => {
  const { status } = await send(context, "administrator", { kind: "upgrade", parameters: {} });
  return { changed: status !== "unchanged", format: NEWEST_FORMAT };
};

export const compact: Method<"compact"> = async (context) => {
  const { ledger } = context;
  await view(context, tables.queueOf);
  const before = ledger.head;
  // A checkpoint is no request, so it would not upgrade the queue by itself.
  ledger.assertWritable();
  await upgrade(context);
  await ledger.compact();
  return { changed: ledger.head !== before };
};
