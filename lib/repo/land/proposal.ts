/** The Git side of a landing through a pull request, and what a target holds afterwards. @module */

import { branchRef } from "../../git/branch_name.ts";
import type { Oid } from "../../git/port.ts";
import { refusal } from "../../outputs/push/limits.ts";
import type { Project } from "../../project/project.ts";
import type { EarlierLanding, Landed, PushOutput } from "../../protocol/types/mod.ts";
import { updateRefs } from "../branches.ts";
import { sendToUsersRemote } from "../deliver/push.ts";
import { openHome } from "../destination.ts";
import { openHistory, wholeHistory } from "../history.ts";
import { objectsOf } from "../repository.ts";
import { mergeOwnChange } from "./own_change.ts";
import { Merger, plainSide } from "./trees.ts";

/** A forge rebases no longer a pull request than this. */
const MAX_REBASED_COMMITS = 250;

/** A Work's pin, which is to be merged into its target. */
export interface Proposed {
  branch: string;
  pin: Oid;
  target: string;
}

/**
 * Gives a remote the branch of a local queue's Work. Where someone else has pushed to it, nothing
 * is overwritten: the local branch gets their commits, so that the Work's next agent merges them.
 */
export async function shareBranch(
  project: Project,
  remote: string,
  { branch, pin, target }: Proposed,
  isShared: boolean,
): Promise<void> {
  const home = await openHome(project, "PUBLISH");
  const there = `${remote}/${branch}`;
  const head = await home.headOf(there);
  if (head === pin) return;
  using history = await openHistory(home, pin);
  if (head === undefined || !isShared && await history.contains(pin, head)) {
    const move = { branch: there, expected: head };
    const outcome = await sendToUsersRemote(home, history, pin, move, await home.headOf(target));
    if (outcome.kind === "rejected") {
      throw refusal(`"${there}" refused the push: ${outcome.reason}`);
    }
  } else if (await home.headOf(branch) === pin && !await home.isInUse(branch)) {
    await updateRefs(project, [{ ref: branchRef(branch), from: pin, to: head }]);
  }
}

/** The head of the Work's branch on its forge, and whether that has the pin. */
export async function proposedHead(
  project: Project,
  remote: string | undefined,
  { branch, pin }: Proposed,
): Promise<{ head: Oid | undefined; hasPin: boolean }> {
  const home = await openHome(project);
  const head = await home.headOf(remote === undefined ? branch : `${remote}/${branch}`);
  if (head === undefined || head === pin) return { head, hasPin: head === pin };
  using history = await openHistory(home, head);
  return { head, hasPin: await history.contains(head, pin) };
}

/** Asks how a commit stands to the tip of a target. Undefined if there is no such branch. */
async function compare<T>(
  project: Project,
  target: string,
  commit: Oid,
  ask: (merger: Merger, tip: Oid) => Promise<T>,
): Promise<T | undefined> {
  const home = await openHome(project);
  const tip = await home.headOf(target);
  if (tip === undefined) return undefined;
  using history = await openHistory(home, tip, commit);
  return await ask(new Merger(history, home), tip);
}

/** Whether a head is the pin with nothing but clean merges of its target, as a forge updates a branch. */
export async function isPinUpdated(
  project: Project,
  remote: string | undefined,
  proposed: Proposed,
  head: Oid,
): Promise<boolean> {
  const { pin, target } = proposed;
  if (head === pin) return true;
  const found = await proposedHead(project, remote, proposed);
  if (found.head !== head || !found.hasPin) return false;
  return await compare(project, target, head, async (merger, tip) => {
    for (let commit = head; commit !== pin;) {
      const { tree, parents } = await merger.readCommit(commit);
      if (parents.length !== 2 || !await merger.contains(tip, parents[1]!)) return false;
      commit = parents[0]!;
      const merged = await merger.merge(plainSide(commit), plainSide(parents[1]!));
      if (!merged?.isClean || merged.tree !== tree) return false;
    }
    return true;
  }) ?? false;
}

/** Whether the target has commits that a head lacks, so that no check has seen what a merge would make. */
export async function isBehind(
  project: Project,
  { target }: Proposed,
  head: Oid,
): Promise<boolean> {
  return await compare(project, target, head, (merger, tip) => merger.contains(head, tip)) ===
    false;
}

/** The files in which the pin conflicts with its target. A forge says at most that there are some. */
export async function conflictsOf(project: Project, { pin, target }: Proposed): Promise<string[]> {
  return await compare(project, target, pin, async (merger, tip) => {
    return (await merger.merge(plainSide(tip), plainSide(pin)))?.conflicts;
  }) ?? [];
}

/**
 * Whether a forge's merge would be clean and yet not bring the Work's own change. A forge knows
 * nothing of earlier landings, so it keeps the revert of one, and what a squash of one added.
 */
export async function wouldMergeInPart(
  project: Project,
  { pin, target, landings }: Proposed & { landings: EarlierLanding[] },
): Promise<boolean> {
  if (landings.length === 0) return false;
  return await compare(project, target, pin, async (merger, tip) => {
    const plain = await merger.merge(plainSide(tip), plainSide(pin));
    if (!plain?.isClean) return false;
    const own = await mergeOwnChange(merger, tip, { pin, landings, bases: [], squash: false });
    return own?.tree !== plain.tree;
  }) ?? false;
}

/** Whether a branch has a commit now. Undefined means that its history is too shallow to tell. */
export async function holds(
  project: Project,
  { branch, commit }: { branch: string; commit: Oid },
): Promise<boolean | undefined> {
  const home = await openHome(project);
  const head = await home.headOf(branch);
  if (head === undefined || head === commit) return head === commit;
  using history = await openHistory(home, head);
  return await history.contains(head, commit) || (objectsOf(history).shallow ? undefined : false);
}

/** A commit that a target holds, described as the verifier wants a push to be. */
export async function asPush(project: Project, { branch, commit }: Landed): Promise<PushOutput> {
  const home = await openHome(project);
  using history = await openHistory(home, commit);
  const { tree, parents } = await history.readCommit(commit);
  const remote = (await home.remoteBranchOf(branch))?.remote;
  return { type: "push_to_pull_request_branch", remote, branch, commit, tree, parents };
}

/** The target before a pull request was merged with `commit`. One that was rebased came as several. */
export async function startOfMerge(
  project: Project,
  { pin, base }: { pin: Oid; base?: Oid },
  commit: Oid,
): Promise<Oid | undefined> {
  const home = await openHome(project);
  // A remote may have dropped the pin of a pull request that it squashed.
  await wholeHistory(home, [pin]).catch(() => {});
  using history = await openHistory(home, commit);
  const { parents } = await history.readCommit(commit);
  if (!base || parents.length !== 1 || !await history.hasCommits(base, pin)) return parents[0];
  // A rebase keeps each commit's subject and the date of its author.
  const log = ["log", `--max-count=${MAX_REBASED_COMMITS}`, "--format=%at %s"];
  const own = await history.lines([...log, "--no-merges", `${base}..${pin}`, "--"]);
  const line = await history.lines([...log, "--first-parent", commit, "--"]);
  const isRebased = own.length > 1 && own.every((one, index) => one === line[index]);
  return isRebased ? await history.run(["rev-parse", `${commit}~${own.length}`]) : parents[0];
}
