import { join } from "node:path";
import { presetOf } from "../agents/presets.ts";
import { forgeSettings } from "../forge/locate.ts";
import { exists, onDiskNow } from "../git/files.ts";
import type { Authority } from "../git/port.ts";
import { runGit, tryGit } from "../git/program.ts";
import { systemClient } from "../git/system/client.ts";
import { openWriter } from "../git/writer.ts";
import { expiresWithin, findLogin } from "../host/sandbox/login.ts";
import { sandboxProblem } from "../host/sandbox/systems.ts";
import { authorityOf, type Project, tokenOf } from "../project/project.ts";
import { ignoredFiles, unusedQueue, type Warning } from "../project/sharing.ts";
import {
  type ErrorCode,
  ignoring,
  isRepriseError,
  orNothing,
  RepriseError,
} from "../protocol/errors.ts";
import { assertNotMoved } from "../queue/operations/rule.ts";
import * as tables from "../queue/state/tables.ts";
import { statsOf } from "../queue/views/stats.ts";
import { staleTarget } from "../repo/submission.ts";
import { lacksLfs } from "../repo/lfs/transfer.ts";
import { ownHeadRef } from "../repo/own.ts";
import { dryRun, gitProblem, hasLogin, workerProblems } from "../run/launchers/readiness.ts";
import { abandonedDispatches } from "../run/supervisor/survey.ts";
import { assertClock } from "../store/ledger.ts";
import { type FileWorker, loadWorker, workerNames } from "../workers/file.ts";
import { type QueueContext, view } from "./context.ts";
import { findCheckouts } from "./gc.ts";
import { replay } from "./history.ts";
import { isPolicyUnapplied } from "./look.ts";
import { checksToTry, tryCheck } from "./try_checks.ts";

/** One finding about the set-up. */
export interface Check {
  name: string;
  status: "ok" | "warning" | "error";
  code?: ErrorCode;
  message: string;
  hint?: string;
}

/** What a check found: that all is well, or a warning. It throws an error. */
type Finding = string | Pick<Check, "message" | "hint">;

const NEARLY_FULL = 0.9;
/** A replay of this many Work and Claims takes about two seconds. */
const MAX_REPLAYED_RECORDS = 2_000;

/** Checks a project from the ground up. What rests on something broken is not checked. */
export async function diagnose(
  open: () => Promise<QueueContext>,
  options: { checks?: boolean } = {},
): Promise<Check[]> {
  const checks: Check[] = [];
  const check = async (name: string, probe: () => Finding | Promise<Finding>): Promise<boolean> => {
    try {
      const found = await probe();
      if (typeof found === "string") checks.push({ name, status: "ok", message: found });
      else checks.push({ name, status: "warning", message: found.message, hint: found.hint });
      return true;
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      const { code, message, hint } = error;
      checks.push({ name, status: "error", code, message, hint });
      return false;
    }
  };
  const warn = (name: string, warning: Warning | undefined): void => {
    if (warning !== undefined) checks.push({ name, status: "warning", ...warning });
  };
  if (!await check("repository", async () => (await open()).project.root)) return checks;
  const context = await open();
  const { project } = context;
  await check("git", gitProgram);
  if (await lacksLfs(project).catch(() => false)) {
    const message = "the repository uses Git LFS, and there is no git-lfs on the PATH";
    const hint = "install it, or agents will see only pointers and cannot deliver such files";
    warn("git-lfs", { message, hint });
  }
  const usable = await check("storage", () => writable([project.stateDir, project.workspaceDir]));
  const strays = usable ? findCheckouts(project).filter((one) => !one.dispatch_id) : [];
  if (strays.length > 0) {
    const message = `${project.workspaceDir} holds ${strays.length} that no run is using`;
    warn("checkouts", { message, hint: "reprise gc --dry-run" });
  }
  const readable = (project.url === undefined || await check("remote", () => remote(context))) &&
    await check("ledger", () => ledger(context));
  if (project.url !== undefined) await check("forge", () => forge(context));
  if (readable && context.ledger.head !== undefined) {
    await check("policy", () => policy(context));
    await check("queue", () => queue(context));
  }
  warn("sharing", unusedQueue(project));
  warn("sharing", await ignoredFiles(project));
  const current = (await ownHeadRef(project).catch(() => undefined))?.replace("refs/heads/", "");
  for (const branch of new Set([current ?? "main", "main", "master"])) {
    warn("landing", await staleTarget(project, branch).catch(() => undefined));
  }
  await check("sandbox", () => sandboxProblem(project.env) ?? "one can start here");
  const names = workerNames(project.root);
  if (names.length === 0) warn("workers", warning("there is no worker file", "reprise init"));
  for (const name of names) {
    await check(`worker ${name}`, () => worker(context, name));
    // The checks need no engine, so they are tried even if that is missing.
    const loaded = options.checks && orNothing(() => loadWorker(project.root, name));
    if (!loaded) continue;
    for (const one of checksToTry(loaded)) {
      await check(`check ${one.name} of ${name}`, () => tryCheck(context, loaded, one));
    }
  }
  return checks;
}

function warning(message: string, hint: string): Warning {
  return { message, hint };
}

async function gitProgram(): Promise<Finding> {
  const hint = "the queue works without it, but checkouts and SSH do not";
  return await gitProblem() ??
    await runGit(["--version"]).catch(() => warning("there is no git on the PATH", hint));
}

function writable(directories: string[]): Finding {
  for (const dir of directories) {
    onDiskNow(dir, () => {
      Deno.mkdirSync(dir, { recursive: true });
      const probe = Deno.makeTempFileSync({ dir });
      try {
        Deno.writeFileSync(probe, new Uint8Array(65_536));
      } finally {
        Deno.removeSync(probe);
      }
    });
  }
  return `${directories.join(" and ")} can be written`;
}

async function remote({ project }: QueueContext): Promise<Finding> {
  const authority = authorityOf(project, "ledger", "QUEUE");
  const git = await openWriter(authority);
  await git.head(project.branch).finally(() => git.close());
  assertClock(git.clockSkewMs());
  await assertMayPush(authority);
  const token = tokenOf(project, "QUEUE") === undefined ? "" : " to REPRISE_QUEUE_TOKEN";
  return `${project.url} answers${token}`;
}

/** Many remotes let anyone read. This asks to push as a run would, and sends nothing. */
async function assertMayPush(authority: Authority): Promise<void> {
  if (authority.kind !== "remote") return;
  try {
    const { url, call, failure } = await systemClient(authority, {});
    const args = ["push", "--dry-run", "--", url, ":refs/heads/reprise/no-such-branch"];
    const { code, stderr } = await tryGit(args, { ...call, gitDir: authority.gitDir });
    if (code !== 0 && failure(stderr).code === "remote_refused") throw failure(stderr);
  } catch (error) {
    if (!isRepriseError(error, "git_missing")) throw error;
  }
}

/**
 * The cache can be sound while the objects behind it are gone, so the whole history is replayed. For
 * a long one that takes minutes, and Git is only asked whether it has every object.
 */
async function ledger(context: QueueContext): Promise<Finding> {
  const { project, ledger } = context;
  // If this fails, the replay says better why.
  const size = await view(context, tables.totalsOf).then((all) => all.work + all.claims, () => 0);
  const skips = size > MAX_REPLAYED_RECORDS && await hasHistory(project, ledger.head!);
  if (!skips) await replay(context).catch(ignoring("queue_missing"));
  const { work, moved_to } = await view(context, statsOf);
  if (ledger.head === undefined) return "there is no queue yet; the first submission creates it";
  assertNotMoved(moved_to);
  const rest = skips ? "; `reprise replay` would read its whole history again" : "";
  return `${project.branch} is verified up to ${ledger.head}, and has ${work} Work${rest}`;
}

/** A remote answers for its own objects. */
async function hasHistory({ url, gitDir }: Project, head: string): Promise<boolean> {
  if (url !== undefined) return true;
  const args = ["rev-list", "--objects", "--quiet", head];
  const isShallow = exists(join(gitDir, "shallow"));
  return !isShallow && await runGit(args, { gitDir }).then(() => true, () => false);
}

function forge({ project }: QueueContext): Finding {
  const settings = forgeSettings(project);
  if (settings === undefined) return "none is configured";
  const message = `${settings.repository} at ${settings.api_url}`;
  if (tokenOf(project, "PUBLISH") !== undefined) return message;
  const hint = "comments, Issues and pull requests need REPRISE_PUBLISH_TOKEN";
  return warning(`${message}, with no token`, hint);
}

async function policy(context: QueueContext): Promise<Finding> {
  const { policy } = await view(context, tables.queueOf);
  if (!isPolicyUnapplied(context.project, policy)) return "nothing differs from the config";
  return warning("the config has another policy than the ledger", "reprise policy --apply");
}

function queue(context: QueueContext): Promise<Finding> {
  return view(context, (state): Finding => {
    const { paused, live_bytes, states } = statsOf(state);
    const { length } = abandonedDispatches(state, context.clock.now());
    if (length > 0) {
      return warning(`${length} dispatches or deliveries were abandoned`, "reprise run");
    }
    if (paused.grants) return warning("grants are paused", "reprise resume");
    if (paused.admission) return warning("admission is paused", "reprise resume --admission");
    if (live_bytes > NEARLY_FULL * tables.queueOf(state).policy.limits.live_bytes) {
      return warning("live state is nearly full", "finish or cancel Work, or raise policy.limits");
    }
    return `${states.running} running, ${states.queued} queued, and nothing abandoned`;
  });
}

async function worker({ project, ledger }: QueueContext, name: string): Promise<Finding> {
  const worker = loadWorker(project.root, name);
  const problem = (await workerProblems(project, worker))[0] ?? await dryRun(project, worker);
  if (problem !== undefined) throw problem;
  if (project.url !== undefined && worker.deployment.contract.outputs.push_to_pull_request_branch) {
    await assertMayPush(authorityOf(project, "branches", "PUBLISH"));
  }
  const deployed = await ledger.read((state) => tables.workers.get(state, name));
  if (deployed?.paused) {
    return warning(`it is paused (${deployed.paused})`, `reprise resume --worker ${name}`);
  }
  if ((deployed?.contract ?? worker.contract) === worker.contract) {
    return await doubtsOf(project, worker) ?? "it can run";
  }
  const message = "its contract differs from the deployed one";
  const hint = "the next run deploys it; its unfinished Work then needs `reprise retry`";
  if (project.url === undefined) return { message, hint };
  throw new RepriseError("contract_changed", message, `reprise deploy ${name}`);
}

/** What a preset may lack, though the worker can start. */
async function doubtsOf(project: Project, worker: FileWorker): Promise<Finding | undefined> {
  for (const engine of worker.engines) {
    const { preset } = engine;
    if (preset === undefined) continue;
    const { login, untrustedSettings: file } = presetOf(preset);
    if (worker.sandbox) {
      if (!expiresWithin(await findLogin(project, preset), 0)) continue;
      return { message: `${preset}'s login has expired`, hint: login.remedy(project.env) };
    }
    if (!await hasLogin(project, engine)) {
      const message = `Reprise can see no login of ${preset}'s, though a keychain may hold one`;
      return { message, hint: `if its jobs are refused, run \`${login.command}\`` };
    }
    if (file !== undefined && exists(join(project.root, file))) {
      const message = `${preset} ignores ${file}, because an agent could change it`;
      return { message, hint: "it applies in a sandbox, so remove `sandbox: false`" };
    }
  }
}
