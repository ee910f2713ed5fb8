/** `doctor --checks`: runs a worker's setup and checks on the base as a job would, and says what they lack. @module */

import { exists } from "../git/files.ts";
import { likelyLocalFiles } from "../host/local_files.ts";
import { isWithin } from "../host/sandbox/visible.ts";
import type { Project } from "../project/project.ts";
import { RepriseError } from "../protocol/errors.ts";
import { shortId } from "../protocol/text.ts";
import { timestamp } from "../protocol/time.ts";
import type { ClaimView, Snapshot } from "../protocol/types/mod.ts";
import { openRuntime } from "../run/assemble.ts";
import { judgesTargets, NOT_FOUND_STATUS } from "../run/judge.ts";
import { processLauncher } from "../run/launchers/process.ts";
import { Cancelled } from "../run/luck.ts";
import type { Plan } from "../run/plan.ts";
import { openHost } from "../run/job.ts";
import { openTrial, verdictOn } from "../run/verdict.ts";
import { type Check, defineChecks } from "../workers/checks.ts";
import type { Placeholders } from "../workers/engine.ts";
import type { FileWorker } from "../workers/file.ts";
import type { Worker } from "../workers/worker.ts";
import type { QueueContext } from "./context.ts";

const QUOTED_LINES = 8;
const ABSOLUTE_PATH = /(?<![\w:/.])\/[\w.@+-]+(?:\/[\w.@+-]+)+/g;
const NOT_THERE = /no such file|not found|cannot (open|find)|ENOENT|not permitted|denied/i;
const MISSING_PROGRAM = /([\w.+-]+): (?:command )?not found/;
const REFUSED_HOST = /\[sandbox: (\S+?)(?::443)? is not under sandbox\.network\]/g;

/** What `doctor --checks` runs for a worker. A setup alone is followed by a command that cannot fail. */
export function checksToTry({ checks, setup, checkout }: Worker): Check[] {
  if (!checkout) return [];
  return checks.length > 0 || !setup
    ? checks
    : defineChecks({ setup: ["git", "--version"] }, setup);
}

/** Says how a check fares on the base. Throws if every job would fail it. */
export async function tryCheck(
  { project, ledger, clock }: QueueContext,
  worker: FileWorker,
  check: Check,
): Promise<string> {
  await using runtime = await openRuntime(project, ledger, { clock, opensForge: false });
  // There is no Claim, so these hold only what a checkout and a check read.
  const id = `doctor-${Deno.pid}`;
  const claim = { claim_id: id, work_id: id, result_refs: [] } as Partial<ClaimView> as ClaimView;
  const { contract } = worker.deployment;
  const start = await runtime.branches.findStart(claim, contract);
  if (start.commit === undefined) return "there is no commit to run it on yet";
  const snapshot = {
    assignment: { dispatch_id: id },
    worker_agent_id: `doctor-${clock.nonce()}`,
    deadline: timestamp(clock.now() + worker.deployment.timeout_ms),
    claims: [],
    checkout: start,
  } as unknown as Snapshot;
  const launcher = {
    ...processLauncher(project, worker),
    placeholders: () => ({ worker_dir: worker.dir }) as Placeholders,
  };
  const plan: Plan = { kind: "agent", snapshot, started: { claim, start, contract } };
  using host = openHost({ runtime, launcher, signal: new AbortController().signal }, plan);
  using trial = openTrial(host, []);
  const { verdict, status, isSetupBroken } = await verdictOn(trial, { commit: start.commit }, check)
    .catch((error) => {
      throw error instanceof Cancelled ? new RepriseError("setup_broken", error.message) : error;
    })
    .finally(() => {
      runtime.workspaces.stopAgent(host.workspace());
      return runtime.workspaces.remove(host.workspace());
    });

  const name = start.base?.name === start.commit ? "HEAD" : start.base?.name;
  const base = `on ${name} at ${shortId(start.commit)}`;
  const { passed, flaky, detail, output = "" } = verdict;
  if (passed) return `it passes ${base}${flaky ? ", though only when it was run again" : ""}`;
  if (!isSetupBroken && status !== NOT_FOUND_STATUS && !judgesTargets(worker, check)) {
    return `it runs ${base}, and is not meant to pass before a job has been done`;
  }
  const lines = output.split("\n").map((line) => line.trim()).filter(Boolean);
  // An installer names the cause first, and ends on advice that fits any.
  const cause = lines.slice(0, -QUOTED_LINES).find((line) => /^(error|fatal): \S+ /i.test(line));
  const said = [...cause ? [cause] : [], ...lines.slice(-QUOTED_LINES)];
  const message = `it fails ${base}: ${detail}${said.length > 0 ? `: ${said.join(" | ")}` : ""}`;
  throw new RepriseError("setup_broken", message, await remedies(project, worker, output));
}

async function remedies(project: Project, worker: Worker, output: string): Promise<string> {
  const { sandbox, localFiles = [] } = worker;
  const hosts = Array.from(output.matchAll(REFUSED_HOST), ([, host]) => host!);
  const paths = output.split("\n").filter((line) => NOT_THERE.test(line))
    .flatMap((line) => line.match(ABSOLUTE_PATH) ?? [])
    .filter((path) =>
      exists(path) && !/^\/(usr|bin)\//.test(path) && !isWithin(path, project.workspaceDir)
    );
  const files = (await likelyLocalFiles(project, output)).filter((path) =>
    !localFiles.includes(path)
  );
  const program = MISSING_PROGRAM.exec(output)?.[1];
  const listed = (names: string[]): string => [...new Set(names)].join(", ");
  const found = [
    sandbox && hosts.length > 0 && `add ${listed(hosts)} to sandbox.network`,
    sandbox && paths.length > 0 && `add ${listed(paths)} to sandbox.read`,
    program && `install ${program}, or have setup do so`,
    files.length > 0 && `a checkout lacks ${listed(files)}, which Git ignores: see local-files`,
  ];
  return found.filter(Boolean).join("; ") || "make it pass in a fresh clone, and commit that";
}
