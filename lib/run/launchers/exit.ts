/** Runs a program that knows nothing of Reprise, and makes the calls that an agent would. @module */

import { Buffer } from "node:buffer";
import { join } from "node:path";
import { exists, ifPresent } from "../../git/files.ts";
import type { ProgramFailure } from "../../host/child.ts";
import type { Program } from "../../host/programs.ts";
import { pathsOf } from "../../host/workspace.ts";
import { openIntents } from "../../outputs/intents_file.ts";
import { readHead } from "../../outputs/push/head.ts";
import { mustDeliver, sample } from "../../outputs/push/undelivered.ts";
import { openSession } from "../../outputs/session.ts";
import { foldIntents, reopening, type StagedClaim } from "../../outputs/staged.ts";
import type { Cancellation } from "../../ports/delivery.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { composeExitPrompt } from "../../workers/prompt/exit.ts";
import { cancellationFor } from "../luck.ts";
import { runEngine } from "./engine.ts";
import type { EngineLaunch, Launch, RunEnd } from "./port.ts";

/** `--no-verify` would still run some of them, such as one that asks for a message. */
const NO_HOOKS = "core.hooksPath=/dev/null";
const UNMERGED = ["diff", "--cached", "--name-only", "-z", "--diff-filter=U"];
const DIRTY = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"];
const RESTORE = ["--literal-pathspecs", "restore", "--source=HEAD", "--staged", "--worktree"];
const PATHS_ON_INPUT = ["--pathspec-from-file=-", "--pathspec-file-nul"];

/** Files by path, each with a text that changes when the file is written. */
type Files = Map<string, string>;

/** Exit status 0 delivers what the program changed, and finishes its Claim. */
export async function launchUntilExit(launch: EngineLaunch): Promise<RunEnd> {
  const { runtime: { clock, workspaces }, worker, snapshot } = launch;
  const { checkout, claims: [claim] } = snapshot;
  const delivers = mustDeliver(snapshot, claim!, false);
  // These are the merges that an agent would be asked for. Conflicts are left to the program.
  for (const ref of delivers ? [checkout!.merge, claim!.not_landed && checkout!.base?.ref] : []) {
    if (ref && !isMerging(launch)) await git(launch, ["merge", "--no-edit", ref]);
  }
  const hasConflicts = delivers && isMerging(launch);
  const conflicts: Files = hasConflicts ? await filesIn(launch, UNMERGED) : new Map();
  // Setup's leavings, or files that a checkout's filters write another way, are not the job's work.
  const dirty: Files = delivers ? await filesIn(launch, DIRTY) : new Map();
  for (const path of conflicts.keys()) dirty.delete(path);
  const input = composeExitPrompt(worker, snapshot, { delivers, hasConflicts, nowMs: clock.now() });
  const end = await runEngine(launch, { input });
  const staged = foldIntents(snapshot, end.intents).claims[0]!;
  const standsAsItIs = staged.outcome === "cancelled" || staged.discard || staged.refused;
  if (standsAsItIs || end.failure && !staged.outcome) return end;

  // A finish of the script's own is made again after the push, and not at all if it then failed.
  if (staged.outcome) workspaces.appendIntents(launch.workspace(), [reopening(snapshot)]);
  const failure = end.failure ??
    (delivers ? await commitChanges(launch, conflicts, dirty) : undefined) ??
    await finish(launch, staged, delivers);
  return { ...end, intents: workspaces.readIntents(launch.workspace()), failure };
}

/** The checkout's configuration is the program's, so Git runs there only as the program does. */
function git(
  launch: Launch,
  args: string[],
  more?: Partial<Program>,
): Promise<ProgramFailure | undefined> {
  const command = ["git", "-c", NO_HOOKS, ...args];
  return launch.runtime.programs.run(launch, { command, dir: inCheckout(launch), ...more });
}

function inCheckout(launch: Launch, path = ""): string {
  return join(pathsOf(launch.workspace()).work, path);
}

function isMerging(launch: Launch): boolean {
  return exists(inCheckout(launch, ".git/MERGE_HEAD"));
}

async function commitChanges(
  launch: EngineLaunch,
  conflicts: Files,
  dirty: Files,
): Promise<Cancellation | undefined> {
  // A binary file has no markers, and neither has one that a side deleted, so committing an untouched
  // one would drop a change unseen.
  const ignored = await untouched(launch, UNMERGED, conflicts);
  if (ignored.length > 0) {
    const detail = `it left the conflicts of a merge in ${sample(ignored)}. ` +
      "Edit or delete each file, or keep it as it is with `git add`";
    return { cause: "output_refused", detail };
  }
  const failure = await commit(launch, await untouched(launch, DIRTY, dirty));
  return failure && {
    cause: failure.isBadLuck ? "late_bad_luck" : "engine_failed",
    detail: `its changes could not be committed: ${failure.detail}`,
  };
}

/** Commits all that has changed, but makes the `others` what HEAD has, or removes them if it has none. */
async function commit(launch: EngineLaunch, others: string[]): Promise<ProgramFailure | undefined> {
  const { worker: { checkout }, snapshot: { claims: [claim] } } = launch;
  const input = others.map((path) => `${path.replace(/\/$/, "")}\0`).join("");
  const sparse = checkout && checkout.sparse ? ["--sparse"] : [];
  let failure = await git(launch, ["add", "--all", ...sparse]);
  if (others.length > 0) {
    failure ??= await git(launch, [...RESTORE, ...PATHS_ON_INPUT], { input });
  }
  if (failure) return failure;
  if (!isMerging(launch) && !await git(launch, ["diff", "--cached", "--quiet"])) return undefined;
  const message = `Work on ${claim!.work_id}, activation ${claim!.activation}`;
  return await git(launch, ["commit", "--quiet", `--message=${message}`]);
}

/** Returns, unless the script has asked for a yield or a wait. The checks may still make it a yield. */
async function finish(
  launch: Launch,
  { outcome, wait }: StagedClaim,
  delivers: boolean,
): Promise<Cancellation | undefined> {
  const { runtime: { clock }, snapshot } = launch;
  const log = openIntents(pathsOf(launch.workspace()).intents);
  try {
    const session = openSession(snapshot, log, { resumable: false, now: clock.now });
    if (delivers && readHead(inCheckout(launch, ".git")) !== snapshot.checkout!.commit) {
      const { message } = foldIntents(snapshot, log.read()).claims[0]!.outputs
        .find((output) => output.type === "push_to_pull_request_branch") ?? {};
      await session.call("push_to_pull_request_branch", { message });
    }
    const ending = outcome ?? (wait === undefined ? "completed" : "yielded");
    await session.call("work_queue_claim_finish", { outcome: ending });
  } catch (error) {
    const isRefusal = isRepriseError(error, "push_refused", "output_contract", "work_undelivered");
    if (!isRefusal) return cancellationFor(error, "ran");
    return { cause: "output_refused", detail: error.message };
  } finally {
    log.close();
  }
}

/** The files that a `git` command lists now. */
async function filesIn(launch: Launch, listing: string[]): Promise<Files> {
  const output: Uint8Array[] = [];
  const failure = await git(launch, listing, { watch: () => (chunk) => output.push(chunk) });
  if (failure) throw new RepriseError("machine_fault", `Cannot list files: ${failure.detail}`);
  const files: Files = new Map();
  for (const path of Buffer.concat(output).toString().split("\0").slice(0, -1)) {
    const stat = ifPresent(() => Deno.lstatSync(inCheckout(launch, path)));
    if (stat) files.set(path, `${stat.ino} ${stat.size} ${stat.mode} ${stat.mtime?.getTime()}`);
    else if (listing === DIRTY) files.set(path, "deleted");
  }
  return files;
}

/** The files of `before` that are still listed, and have since been neither changed nor deleted. */
async function untouched(launch: Launch, listing: string[], before: Files): Promise<string[]> {
  if (before.size === 0) return [];
  const now = await filesIn(launch, listing);
  return [...before.keys()].filter((path) => now.get(path) === before.get(path));
}
