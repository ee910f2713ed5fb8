/** Launches the engine of a worker file as a child process, with its own MCP server. @module */

import { engineEnvironment } from "../../host/environment.ts";
import { borrowLogin, expiresWithin, notRenewed } from "../../host/sandbox/login.ts";
import { mustDeliver } from "../../outputs/push/undelivered.ts";
import { foldIntents } from "../../outputs/staged.ts";
import type { Project } from "../../project/project.ts";
import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { secretsAmong } from "../../safeguards/secrets.ts";
import { isCodingAgent, isResumable } from "../../workers/engine.ts";
import { type FileWorker, withEngine } from "../../workers/file.ts";
import { composePrompt, type ContinuationReason } from "../../workers/prompt/with_tools.ts";
import { type EngineTurn, runEngine } from "./engine.ts";
import { hasServerDied, writeInputs } from "./engine_files.ts";
import { launchUntilExit } from "./exit.ts";
import { type EngineLaunch, isResumed, type Launch, type Launcher, type RunEnd } from "./port.ts";
import { dryRun, hasDryRun, workerProblems } from "./readiness.ts";

const PROTOCOLS = {
  mcp: launchWithTools,
  exit: launchUntilExit,
  acp: async (launch: EngineLaunch) => (await import("./acp.ts")).launchOverAcp(launch),
};

const RENEWED = "Your login had expired, and has been renewed. Go on from where you stopped.";

export function processLauncher(project: Project, worker: FileWorker): Launcher {
  const { protocol = "mcp" } = worker.engine;
  const variables = worker.engines.map((engine) => engineEnvironment(project.env, engine));
  const secrets = secretsAmong(Object.assign({}, ...variables));
  return {
    worker,
    resumable: isResumable(worker.engine),
    secrets,
    yieldsUntilDone: protocol === "exit",
    problem: async (of) => beforeAnyClaim((await workerProblems(project, worker, of))[0]),
    dryRun: hasDryRun(worker)
      ? async (signal) => beforeAnyClaim(await dryRun(project, worker, signal))
      : undefined,
    withEngine: (name) => ({ ...processLauncher(project, withEngine(worker, name)), secrets }),
    placeholders: (launch) => writeInputs({ ...launch, project, worker }),
    reminder: isCodingAgent(worker.engine) ? leftUndone : undefined,
    hasLostTools: (launch) => hasServerDied(launch.workspace()),
    launch: (launch) => PROTOCOLS[protocol]({ ...launch, project, worker }),
  };
}

function beforeAnyClaim(problem: RepriseError | undefined): RepriseError | undefined {
  const hint = [problem?.hint, "no Claim was spent"].filter(Boolean).join("; ");
  return problem && new RepriseError(problem.code, problem.message, hint);
}

async function launchWithTools(launch: EngineLaunch): Promise<RunEnd> {
  const { runtime, worker, snapshot, continuation } = launch;
  const command = isResumed(launch) ? worker.engine.resume : undefined;
  const input = composePrompt(worker, snapshot, continuation?.reason, runtime.clock.now());
  const launches = worker.engine.preset && worker.sandbox ? launchWithLogin : runEngine;
  return await launches(launch, { command, input });
}

/**
 * Runs a preset on a login that is lent to its sandbox. If the login expires or is renewed under the
 * agent, the same conversation goes on with the new one, so the ledger never hears of it.
 */
async function launchWithLogin(launch: EngineLaunch, first: EngineTurn): Promise<RunEnd> {
  const { project, worker: { engine } } = launch;
  const name = engine.preset!;
  const written = (): number => launch.meter.read()?.claims[0]?.output_tokens ?? 0;
  let [turn, loan] = [first, await borrowLogin(project, name)];
  while (!expiresWithin(loan, 0)) {
    const writtenBefore = written();
    for (const lent of secretsAmong(loan?.env ?? {})) launch.launcher.secrets?.set(...lent);
    const end = await runEngine(launch, { ...turn, lent: loan?.env });
    const isRefused = end.failure?.cause === "bad_key" || end.failure && expiresWithin(loan, 0);
    if (!isRefused || launch.signal.aborted) return end;

    const next = await borrowLogin(project, name);
    // A cloud gives a new token each time that it is asked, so a new one proves nothing by itself.
    const hasWorked = written() > writtenBefore;
    const isHopeless = sameJson(next?.env ?? {}, loan?.env ?? {}) || turn !== first && !hasWorked;
    if (next === undefined || isHopeless && !expiresWithin(next, 0)) return end;
    turn = { command: engine.resume, input: hasWorked ? RENEWED : turn.input };
    // What the agent has staged since its turn began must not be reopened a second time.
    launch = { ...launch, continuation: undefined };
    loan = next;
  }
  // The provider may only be out of reach, so the worker is held and not paused.
  const detail = notRenewed(project, name);
  const intents = launch.runtime.workspaces.readIntents(launch.workspace());
  return { intents, failure: { cause: "usage_limit", detail } };
}

/** What a coding agent that ended its turn without a fault has left undone. */
function leftUndone({ snapshot }: Launch, end: RunEnd): ContinuationReason | undefined {
  const { outcome, wait, refused, discard, uncommitted } = foldIntents(snapshot, end.intents)
    .claims[0]!;
  if (end.failure !== undefined || refused !== undefined) return undefined;
  if (outcome === undefined && wait?.kind !== "gate") return { kind: "unfinished" };
  if (uncommitted === undefined || !mustDeliver(snapshot, snapshot.claims[0]!, discard)) {
    return undefined;
  }
  return { kind: "uncommitted", paths: uncommitted };
}
