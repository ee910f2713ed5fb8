/** What a stage works with when it runs as a process of its own. @module */

import { join } from "node:path";
import { forgeSettings } from "../../forge/locate.ts";
import { anchorRef, moveAnchor, readAnchor, setBoundary } from "../../git/anchor.ts";
import { locateRepository } from "../../git/locate.ts";
import type { Oid, RemoteAuthority } from "../../git/port.ts";
import { isHttpUrl } from "../../git/remote/url.ts";
import { identify } from "../../host/processes.ts";
import { openLedger } from "../../project/ledger.ts";
import { authorityOf, openProject, type Project } from "../../project/project.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import type { Notice } from "../../protocol/notice.ts";
import type { ActionsRun, Config, LocalRun, Run } from "../../protocol/types/mod.ts";
import { openRuntime, type ProjectRuntime } from "../../run/assemble.ts";
import { type RunEvent, warn } from "../../run/events.ts";
import { notifier } from "../../run/notify.ts";
import type { Ledger } from "../../store/ledger.ts";
import { loadConfig } from "../../workers/config.ts";
import { ENGINE_VARIABLE_PREFIX } from "../names.ts";

export interface RunnerOptions {
  dir: string;
  /** Workers run on GitHub Actions, and this process may be in one of its jobs. */
  actions?: boolean;
  /** The agent's stage has no business with the ledger, and never reads it. */
  trust: "trusted" | "agent";
  onEvent(project: Project, event: RunEvent): void;
  onNotice?(notice: Notice): void;
}

/** A project with its runtime. */
export interface Runner extends AsyncDisposable {
  project: Project;
  runtime: ProjectRuntime;
  actions: boolean;
  /** The workflow run that this process is a part of. */
  job: ActionsRun | undefined;
  /** In a job, moves the anchor to what the ledger has verified, if it was at least this far behind. */
  advanceAnchor(minLagCommits: number): Promise<void>;
}

/** A job's files go with its machine, so it waits longer for the remote than a person would. */
const JOB_OUTAGE_MS = 120_000;
/** No process has this id, and so no machine can take such a run for dead. */
const DETACHED_PID = 0;

/** Opens the project, and for a trusted stage reads its ledger. */
export async function openRunner(options: RunnerOptions): Promise<Runner> {
  const { dir, actions = false, trust, onEvent, onNotice } = options;
  const env = Deno.env.toObject();
  const job = actions ? currentRun(env) : undefined;
  const project = job ? await jobProject(dir, env) : await openProject(dir);
  const anchored = job && trust === "trusted" ? await openAnchored(project) : undefined;
  const ledger = anchored?.ledger ?? await openLedger(project);
  if (job) ledger.outageMs = JOB_OUTAGE_MS;
  else if (trust === "trusted") await ledger.refresh();
  const runtime = await openRuntime(project, ledger, {
    emit: (event) => onEvent(project, event),
    opensForge: trust === "trusted",
  });
  const { notify } = project.config;
  if (notify) ledger.notices.listen(notifier(project, notify, (problem) => warn(runtime, problem)));
  if (onNotice) ledger.notices.listen(onNotice);
  if (actions && forgeSettings(project) === undefined) {
    throw new RepriseError(
      "config_invalid",
      "--actions needs a forge, and there is none",
      'set "remote" and, unless that is on github.com, "forge" in .reprise/config.jsonc',
    );
  }
  return {
    project,
    runtime,
    actions,
    job,
    advanceAnchor: async (minLagCommits) =>
      await anchored?.advance(minLagCommits).catch((error) => warn(runtime, error)),
    async [Symbol.asyncDispose](): Promise<void> {
      await runtime[Symbol.asyncDispose]();
      await ledger.close();
    },
  };
}

/** A run that outlives the process that reserves it. Only publication or its deadline ends it. */
export function detachedRun(nonce: string): LocalRun {
  return { kind: "local", ...identify(Deno.pid), pid: DETACHED_PID, started: "unknown", nonce };
}

/** Whether the run is one that `reprise dispatch` handed out. */
export function isDetached(run: Run): boolean {
  return run.kind === "local" && run.pid === DETACHED_PID;
}

/** The attempt that the job belongs to. It is never taken from a file, which a re-run inherits. */
function currentRun(env: Project["env"]): ActionsRun | undefined {
  if (env.GITHUB_RUN_ID === undefined) return undefined;
  const need = (name: string, form: RegExp): string => {
    if (form.test(env[name] ?? "")) return env[name]!;
    throw new RepriseError("config_invalid", `${name} is not what GitHub Actions sets it to`);
  };
  const count = /^[1-9]\d{0,14}$/;
  need("RUNNER_TEMP", /./);
  return {
    kind: "actions",
    repository: need("GITHUB_REPOSITORY", /^[\w.-]+\/[\w.-]+$/),
    run_id: Number(need("GITHUB_RUN_ID", count)),
    attempt: Number(need("GITHUB_RUN_ATTEMPT", count)),
  };
}

/**
 * The project as a job sees it. The queue is in the repository that was checked out, whatever the
 * config calls that on people's machines, because the job's token is for that repository alone.
 */
async function jobProject(dir: string, jobEnv: Project["env"]): Promise<Project> {
  const { workTree, gitDir } = locateRepository(dir);
  const saved = loadConfig(workTree ?? gitDir);
  const config: Config = { ...saved, remote: "origin", forge: saved.forge ?? { kind: "github" } };
  const passed = Object.entries(jobEnv)
    .filter(([name, value]) => name.startsWith(ENGINE_VARIABLE_PREFIX) && value)
    .map(([name, value]) => [name.slice(ENGINE_VARIABLE_PREFIX.length), value]);
  const project = await openProject(dir, {
    config,
    env: { ...jobEnv, ...Object.fromEntries(passed) },
  });
  if (!isHttpUrl(project.url!)) {
    throw new RepriseError("remote_invalid", "In a job, origin must be an HTTP(S) remote");
  }
  // A runner empties this directory for each job, so nothing that an agent's job left is believed.
  const temp = join(jobEnv.RUNNER_TEMP!, "reprise");
  return { ...project, stateDir: join(temp, "state"), workspaceDir: join(temp, "workspaces") };
}

// A job starts with no cache and no memory of the ledger. The anchor stands in for both: it marks a
// commit that a trusted job has verified, and moving it takes a token that an agent's job never has.

/** Moving the anchor costs a push, so a busy queue does it once in this many Git commits. */
export const MAX_ANCHOR_LAG_COMMITS = 32;

/** Opens the ledger of a job, and reads it. A branch that lacks the anchor is refused. */
async function openAnchored(
  project: Project,
): Promise<{ ledger: Ledger; advance: Runner["advanceAnchor"] }> {
  const { branch } = project;
  const remote = (user: string): RemoteAuthority =>
    authorityOf(project, user, "QUEUE") as RemoteAuthority;
  // The anchor is read before the head, since another job may move both at any moment.
  const anchor = await readAnchor(remote("ledger"), branch);
  if (anchor !== undefined) {
    for (const user of ["ledger", "verify"]) await setBoundary(remote(user), anchor);
  }
  let lagCommits = 0;
  const ledger = await openLedger(project, { anchor, onProgress: () => void lagCommits++ });
  try {
    await ledger.refresh();
  } catch (error) {
    await ledger.close();
    throw anchor === undefined ? error : explain(error, branch, anchor);
  }
  return {
    ledger,
    async advance(minLagCommits): Promise<void> {
      const { head } = ledger;
      if (head === undefined || head === anchor || lagCommits < minLagCommits) return;
      await moveAnchor(remote("ledger"), branch, anchor, head);
    },
  };
}

function explain(error: unknown, branch: string, anchor: Oid): unknown {
  const lost = isRepriseError(error, "ledger_deleted", "ledger_rewound", "ledger_forked");
  if (!lost || !error.message.includes(anchor)) return error;
  return new RepriseError(
    error.code,
    error.message.replace("this clone", "an earlier job"),
    `nothing was changed; fetch ${anchorRef(branch)} and point ${branch} at it again, or accept ` +
      "the loss by deleting that ref",
  );
}
