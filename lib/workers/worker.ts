/** Checks the settings of a worker, and fills in their defaults. @module */

import { PLAN_SCHEMA } from "../outputs/plan.ts";
import { NAME } from "../outputs/schema.ts";
import { TOOLS } from "../outputs/tools/mod.ts";
import { assertStrictJson, digestOf } from "../protocol/canonical.ts";
import { RepriseError } from "../protocol/errors.ts";
import {
  DEFAULT_BUDGET_ACTIVATIONS,
  DEFAULT_POOL,
  DEFAULT_TIMEOUT_MS,
  MAX_RECORD_DEPTH_LEVELS,
  MAX_RESULT_BYTES,
} from "../protocol/limits.ts";
import { DEFAULT_RESULT_TOOL } from "../protocol/names.ts";
import { assertResultSchema } from "../protocol/result.ts";
import { SCHEMAS } from "../protocol/shapes.ts";
import type { Contract, Deployment, Digest, Json, WorkerFile } from "../protocol/types/mod.ts";
import { assertSchema, findViolation, formatViolation } from "../protocol/validate.ts";
import { plainTerms } from "../protocol/work.ts";
import {
  type Check,
  defineChecks,
  defineSetup,
  roundOfChecksMs,
  type Setup,
  timeoutOf,
} from "./checks.ts";
import { defineSandbox, type Sandbox } from "./sandbox.ts";
import { withLineFeeds } from "./text.ts";

/** A worker's front matter, apart from how its agent starts. */
export type WorkerSettings = Omit<WorkerFile, "engine">;

/** A worker with every default filled in, whether it is a file or a function. */
export interface Worker {
  name: string;
  deployment: Deployment;
  /** The digest of `deployment.contract`. */
  contract: Digest;
  prompt: string;
  /** The name under which the agent sees the tool that stages a result. */
  resultTool: string;
  checkout: false | { sparse?: string[]; depth?: number };
  /** Paths from the root of the user's clone. */
  localFiles?: string[];
  setup?: Setup;
  checks: Check[];
  sandbox?: Sandbox;
  /** The directory of its file. A function has none. */
  dir?: string;
  /** The agent's own time. `deployment.timeout_ms` covers that of every step. */
  agentTimeoutMs: number;
  runsOn?: string;
  /** Whether an agent that stops on a runner takes its workspace to the next. */
  resumesOnRunners?: true;
  description?: string;
}

/** Validates a worker and fills in its defaults. An error starts with the path of its key. */
export function describeWorker(
  name: string,
  settings: WorkerSettings,
  prompt: string,
  extra: { resumable: boolean; engine?: Json } & Pick<Deployment, "preset" | "engines">,
): Worker {
  assertSchema(NAME, name, "the worker's name", "worker_invalid");
  // The schema is that of a whole file, so any valid engine stands in for the real one.
  assertWorkerFile({ ...settings, engine: { command: [name] } });
  const { resumable, engine, preset, engines } = extra;
  const { checkout = true } = settings;
  const contract = defineContract(settings);
  const resultTool = settings.tools?.["work-queue"]?.result?.name ?? DEFAULT_RESULT_TOOL;
  assertCoherent(settings, resultTool, resumable);
  if (settings.sandbox && engine === undefined) {
    throw invalidWorker(
      "sandbox cannot hold a function, which runs in your own process",
      "make it a worker file with engine.command",
    );
  }

  const local = {
    name,
    prompt: withLineFeeds(prompt).trim().toWellFormed(),
    resultTool,
    checkout: checkout === true ? {} : checkout,
    localFiles: settings["local-files"]?.map((path) => localFile(path, checkout !== false)),
    setup: settings.setup,
    checks: settings.checks ?? undefined,
    sandbox: settings.sandbox ? defineSandbox(settings.sandbox) : undefined,
    runsOn: settings["runs-on"],
    resumesOnRunners: settings["resume-on-runners"] || undefined,
    description: settings.description,
  };
  const agentTimeoutMs = timeoutOf(settings, DEFAULT_TIMEOUT_MS);
  const setup = defineSetup(settings.setup, agentTimeoutMs);
  const checks = defineChecks(settings.checks, setup);
  // A failed check is followed by another round. Further ones get what the earlier steps left unused.
  const checksMs = 2 * roundOfChecksMs({ checks, setup });
  const { "max-tokens": max_tokens, "max-cost": max_cost, "max-idle-yields": max_idle_yields } =
    settings;
  const deployed = {
    worker: name,
    contract,
    pool: settings.pool ?? DEFAULT_POOL,
    max_claims: settings["max-claims"] ?? 1,
    max_activations: settings["max-activations"] ?? DEFAULT_BUDGET_ACTIVATIONS,
    ...plainTerms(settings),
    ...max_tokens && { max_tokens },
    ...max_cost && { max_cost },
    ...max_idle_yields && { max_idle_yields },
    timeout_ms: (setup?.timeoutMs ?? 0) + agentTimeoutMs + checksMs,
    ...checks.length > 0 && { checks: checks.map(({ name, when }) => ({ name, when })) },
  };
  const revision = digestOf([local, deployed, engine ?? null]);
  return {
    ...local,
    setup,
    checks,
    agentTimeoutMs,
    deployment: { ...deployed, revision, ...preset && { preset }, ...engines && { engines } },
    contract: digestOf(contract),
  };
}

/** Nothing of a plan starts until a person submits it. */
const PLANNER: Partial<Contract> = {
  result: { schema: PLAN_SCHEMA, max_bytes: MAX_RESULT_BYTES, plan: true },
  without: ["work_queue_dispatch_next", "work_queue_submit", "work_queue_wait"],
};

/** What a worker may deliver, in the ledger's spelling. */
function defineContract(settings: WorkerSettings): Contract {
  const { result, without = [] } = settings.tools?.["work-queue"] ?? {};
  if (result !== undefined) assertResultSchema(result.schema, "tools.work-queue.result.schema");
  const outputs = settings["safe-outputs"] ?? {};
  // In YAML, an output with no settings is null.
  const declared = <S, D>(given: S | null | undefined, define: (given: Partial<S>) => D) =>
    given === undefined ? undefined : define(given ?? {});
  const contract: Contract = {
    result: result && { schema: result.schema, max_bytes: result["max-bytes"] ?? MAX_RESULT_BYTES },
    outputs: {
      push_to_pull_request_branch: declared(outputs["push-to-pull-request-branch"], (push) => ({
        paths: push.paths?.map(checkedGlob),
        squash: push.squash || undefined,
        sign: push.sign,
        default_branch: push["default-branch"],
      })),
      add_comment: declared(outputs["add-comment"], (comment) => ({
        max: comment.max ?? 1,
        target: comment.target ?? "work",
        repository: comment["target-repo"],
      })),
      create_issue: declared(outputs["create-issue"], (issue) => ({
        max: issue.max ?? 1,
        repository: issue["target-repo"],
        title_prefix: issue["title-prefix"],
        labels: issue.labels,
      })),
      create_pull_request: declared(outputs["create-pull-request"], (pull) => ({
        base: pull["base-branch"],
        title_prefix: pull["title-prefix"],
        draft: pull.draft ?? true,
      })),
    },
    max_send_backs: settings["max-send-backs"],
    without: without.length === 0 ? undefined : [...new Set(without)].sort(),
    permissions: settings.permissions,
    ...settings.planner && PLANNER,
  };
  // The copy drops absent keys, and a caller who changes its settings later cannot reach it.
  return JSON.parse(JSON.stringify(contract));
}

function checkedGlob(glob: string, index: number): string {
  if (!/^$|^!|^\.{0,2}\/|\\/.test(glob.replace(/^!/, ""))) return glob;
  const fault = "must be relative to the root, with forward slashes and at most one ! before it";
  const hint = "write a glob from the repository's root, such as src/**";
  throw invalidWorker(`safe-outputs.push-to-pull-request-branch.paths[${index}] ${fault}`, hint);
}

function localFile(typed: string, hasCheckout: boolean): string {
  if (!hasCheckout) throw invalidWorker("local-files needs a checkout", "remove `checkout: false`");
  const names = typed.replace(/^\.\//, "").split(/[/\\]/);
  if (!names.some((name) => /^(\.{0,2}|\.git|~)$|[*?\p{Cc}]/iu.test(name))) return names.join("/");
  throw invalidWorker(
    `local-files has ${JSON.stringify(typed)}, which is not one file inside the repository`,
    "name each file by its path from the repository's root",
  );
}

/** Refuses front matter of the wrong shape, naming an obsolete key before anything vaguer. */
export function assertWorkerFile(value: object): asserts value is WorkerFile {
  for (const [key, member] of Object.entries(value)) {
    if (member !== undefined) assertStrictJson(member, key, MAX_RECORD_DEPTH_LEVELS);
  }
  const queue: unknown = (value as WorkerFile).tools?.["work-queue"];
  for (const [path, holder] of [["", value], ["tools.work-queue.", queue]] as const) {
    const key = Object.keys(holder ?? {}).find((key) => OBSOLETE_KEYS.has(key));
    if (key === undefined) continue;
    throw invalidWorker(`${path}${key} is not part of protocol version 4`, OBSOLETE_KEYS.get(key));
  }
  const violation = findViolation(SCHEMAS.worker, value);
  if (violation === undefined) return;
  const message = formatViolation(violation, "");
  throw invalidWorker(message, MISTYPED_COMMAND.test(message) ? COMMAND_HINT : undefined);
}

const MISTYPED_COMMAND =
  /^(engine(\[\d+\])?\.(command|resume|args)|(setup|checks\.\S+?)(\.command)?)(\[\d+\])? must have type/;
const COMMAND_HINT = 'no shell reads it, so list its words and quote numbers, as in [sleep, "5"]';

const OBSOLETE_KEYS = new Map([
  ["memory", "declare tools.work-queue.result.schema instead"],
  ["keep_open", 'have the agent finish with the outcome "yielded" instead'],
  ["keep-open", 'have the agent finish with the outcome "yielded" instead'],
]);

function assertCoherent(settings: WorkerSettings, resultTool: string, resumable: boolean): void {
  const batches = (settings["max-claims"] ?? 1) > 1;
  const hasCheckout = settings.checkout !== false;
  if (batches && hasCheckout) {
    throw cannotBatch("a worker with a checkout", "add `checkout: false`, or remove max-claims");
  }
  if (batches && resumable) {
    const hint = "give engine.command with no engine.resume, or remove max-claims";
    throw cannotBatch("a worker that can resume after a gate", hint);
  }
  if (settings["resume-on-runners"] && !resumable) {
    throw invalidWorker(
      "resume-on-runners needs an engine that can resume",
      "use a preset, or give engine.resume",
    );
  }
  if (!hasCheckout && settings["safe-outputs"]?.["push-to-pull-request-branch"] !== undefined) {
    throw invalidWorker(
      "safe-outputs.push-to-pull-request-branch needs a checkout",
      "remove `checkout: false`",
    );
  }
  if (settings.planner && settings.tools !== undefined) {
    throw invalidWorker("tools cannot be set for a planner, whose result and tools are fixed");
  }
  if (resultTool !== DEFAULT_RESULT_TOOL && TOOLS.has(resultTool)) {
    throw invalidWorker("tools.work-queue.result.name is the name of another tool");
  }
}

/** The error for a worker that cannot be used. The message starts with the path of the key. */
export function invalidWorker(message: string, hint?: string): RepriseError {
  return new RepriseError("worker_invalid", message, hint);
}

export function cannotBatch(what: string, hint: string): RepriseError {
  return invalidWorker(`max-claims is above 1, but ${what} takes one Claim at a time`, hint);
}
