/**
 * A landing through a pull request, from top to bottom. Each pass takes every such Work one step on:
 *
 * 1. Its pin goes to the forge, and a pull request is opened unless one is open.
 * 2. Failed checks of that very commit, a conflict and reviewers' comments go back to its agent.
 * 3. Once nothing is wrong and the forge's rules allow it, the forge is asked to merge that commit.
 *    If the target has moved on, the forge first updates it, so that its checks judge the merge.
 * 4. However it was merged, the Work is done when the verifier has read the merge from the target.
 *
 * The pull request of Work that has ended in another way is closed.
 *
 * A pass holds no Claim, and any number of machines may make one at once. The forge refuses a second
 * pull request and the merge of another head, and the queue ignores a reading that comes too late.
 *
 * @module
 */
import { branchReadback } from "../../../verify/branch.ts";
import { isPassing, isRejection } from "../../forge/failure.ts";
import { isMarked, proposalMarker } from "../../forge/marker.ts";
import type { Discussion, PullStanding } from "../../forge/port.ts";
import { authorityOf, type Project, readingCredential } from "../../project/project.ts";
import { isRepriseError, messageOf } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import { timestamp } from "../../protocol/time.ts";
import type { GitOid, Pull, PullReading, PullRequestOp } from "../../protocol/types/mod.ts";
import { isProposed } from "../../queue/lifecycle/phases.ts";
import { proposed, workAt } from "../../queue/state/tables.ts";
import { type ProposalView, proposalView } from "../../queue/views/proposals.ts";
import { unwantedPull } from "../../queue/views/unwanted.ts";
import {
  asPush,
  conflictsOf,
  holds,
  isBehind,
  isPinUpdated,
  proposedHead,
  shareBranch,
  startOfMerge,
  wouldMergeInPart,
} from "../../repo/land/proposal.ts";
import { warning } from "../events.ts";
import { type Runtime, write } from "../runtime.ts";
import { closePullRequest, type ForgeTarget, noForgeFor, targetOnForge } from "./target.ts";
import { type Defect, describe, failedChecks, feedback, partialMerge, titleFor } from "./texts.ts";

/** One Work during a pass. `pull` is what the ledger is to know of its pull request afterwards. */
interface Following extends ForgeTarget {
  project: Project;
  view: ProposalView;
  pull: Pull | undefined;
  /** For each target, the pull request that this pass has found updated and still being checked. */
  updated: Map<string, number>;
}

/** Makes one pass. A forge or a remote that does not answer is asked again in the next. */
export async function followPullRequests(project: Project, runtime: Runtime): Promise<void> {
  const { ledger, clock } = runtime;
  const passOver = warning(runtime);
  const updated = new Map<string, number>();
  const record = async (op: Omit<PullRequestOp, "type">): Promise<void> => {
    const { work_id, pull, reading } = op;
    const { status } = await write(runtime, "reconciler", { type: "PullRequest", ...op });
    if (status === "unchanged" || pull === undefined) return;
    const detail = "detail" in reading ? reading.detail : `it was ${reading.state}`;
    runtime.emit({ type: "pull_request", work_id, url: pull.url, detail });
  };
  for (const position of await ledger.read((state) => proposed.values(state).toArray())) {
    // A person may have paused or cancelled it while the ones before it were followed.
    const view = await ledger.read((state) =>
      isProposed(workAt(state, position)) && proposalView(state, position, timestamp(clock.now()))
    );
    if (view) {
      const { work_id, returned } = view;
      const { pull, reading } = await follow(project, view, updated).catch(passOver) ?? {};
      if (reading !== undefined) await record({ work_id, returned, pull, reading });
    }
    const unwanted = await ledger.read((state) => unwantedPull(workAt(state, position)));
    if (unwanted === undefined) continue;
    const { work_id, target, pull } = unwanted;
    const had = await closePullRequest(project, target, pull.number).catch(passOver);
    if (had !== undefined) await record({ work_id, pull, reading: { state: "closed" } });
  }
}

async function follow(
  project: Project,
  view: ProposalView,
  updated: Following["updated"],
): Promise<{ pull?: Pull; reading?: PullReading }> {
  const target = await targetOnForge(project, view.target);
  if (target === undefined) throw noForgeFor(view.target);
  const following = { ...target, project, view, pull: view.pull, updated };
  const reading = await advance(following).catch((error): PullReading => {
    if (
      isPassing(error) || !isRepriseError(error, "forge_refused", "forge_missing", "push_refused")
    ) throw error;
    return { state: "stuck", detail: toDetail(error.message) };
  });
  return { pull: following.pull, reading };
}

async function advance(following: Following): Promise<PullReading | undefined> {
  const { project, forge, view } = following;
  const known = view.pull && await forge.pulls.standing(view.pull.number);
  const isInherited = view.pull?.commit === undefined;
  if (known?.state === "closed" && !isInherited) return { state: "closed" };
  // One that was merged while the agent was at work lacks the new pin, which needs another.
  if (known?.state === "merged" && [known.head, view.pull!.commit].includes(view.pin)) {
    return await readMerge(following, known);
  }
  let open = known?.state === "open" ? known : undefined;
  if (open && isInherited && open.base !== following.base) {
    await forge.pulls.close(open.number);
    open = undefined;
  }
  if ((open === undefined || open.head === view.pin) && await wouldMergeInPart(project, view)) {
    return view.may === "read" ? undefined : feedback(partialMerge(view), []);
  }
  if (open === undefined && await holds(project, { branch: view.target, commit: view.pin })) {
    return await readLanded(following, known?.merge ?? view.pin);
  }
  if (view.may === "read") return undefined;
  const proposal = await propose(following, open);
  return "number" in proposal ? await review(following, proposal) : proposal;
}

/** Sees that an open pull request has had the pin. What people do to it afterwards is up to them. */
async function propose(
  following: Following,
  open: PullStanding | undefined,
): Promise<PullStanding | PullReading> {
  const { project, forge, base, remote, view } = following;
  const { branch, pin } = view;
  const hasHadPin = open !== undefined && view.pull?.commit === pin;
  if (remote !== undefined && open?.head !== pin) {
    await shareBranch(project, remote, view, hasHadPin);
  }
  if (hasHadPin) return open;

  const { repository } = forge.settings;
  const { head, hasPin } = await proposedHead(project, remote, view);
  if (head === undefined) return { state: "stuck", detail: `its forge has no branch ${branch}` };
  if (!hasPin) {
    const detail =
      `someone else has pushed ${head} to ${branch}, which lacks the Work's last commit`;
    return open ? feedback({ detail }, [])! : { state: "stuck", detail: toDetail(detail) };
  }
  const text = { title: forge.title(titleFor(view)), body: describe(view) };
  const find = (): Promise<number | undefined> => forge.pulls.find(branch, base);
  const number = open?.number ?? await find() ??
    await forge.pulls.create({ head: branch, base, draft: false, ...text })
      // Another machine may have opened it meanwhile.
      .catch(async (error) => await find() ?? await Promise.reject<number>(error));
  const standing = await forge.pulls.standing(number);
  const marker = proposalMarker(view.queue_id, view.returned);
  const place = { repository, number };
  const isTold = ({ body }: { body: string }): boolean => body.startsWith(marker);
  if (!isTold(standing) && !(await forge.comments(place)).some(isTold)) {
    await forge.addComment(place, text.body);
  }
  following.pull = { number, url: toDetail(standing.url), commit: pin };
  // A forge takes a moment to show a push in its pull request.
  return { ...standing, head };
}

/** Hands back what the agent can mend, and otherwise merges or says what the merge waits for. */
async function review(following: Following, standing: PullStanding): Promise<PullReading> {
  const { project, forge, base, remote, view, updated } = following;
  const { number, head, obstacle } = standing;
  const { remarks, reviews } = await byWriters(following, await forge.pulls.discussion(number));
  const isOwn = standing.base === base && await isPinUpdated(project, remote, view, head);
  const checks = isOwn ? await forge.pulls.checks(head) : [];
  const pending = checks.filter(({ state }) => state === "pending");
  const failed = checks.filter(({ state }) => state === "failed");

  let defect: Defect | undefined;
  if (failed.length > 0 && pending.length === 0) {
    // Not every forge has logs, and not every token may read them.
    defect = failedChecks(
      failed,
      await Array.fromAsync(forge.pulls.failedJobs(head)).catch(() => []),
    );
  } else if (isOwn && obstacle !== undefined) {
    const paths = await conflictsOf(project, view);
    const detail = `merging with ${view.target} conflicts in ${paths.join(", ")}`;
    if (paths.length > 0) {
      defect = { detail, text: "Merge your checkout's base, and resolve that." };
    }
  }
  const handedBack = feedback(defect, remarks);
  if (handedBack !== undefined) return handedBack;

  const verdicts = [...new Map(reviews.map((review) => [review.author, review])).values()];
  const objector = verdicts.find(({ verdict }) => verdict === "changes_requested");
  const isApproved = verdicts.some(({ verdict, commit }) =>
    verdict === "approved" && commit === head
  );
  const isUnchecked = checks.length === 0 && !isApproved;
  if (isOwn && head !== view.pin && (isUnchecked || pending.length > 0)) {
    updated.set(view.target, number);
  }
  const others = pending.length > 1 ? `, nor have ${pending.length - 1} more` : "";
  const waits: [applies: unknown, detail: string][] = [
    [!isOwn, "someone else has changed it, so a person must merge it"],
    [pending.length, `its check ${pending[0]?.name} has not ended${others}`],
    [objector, `${objector?.author} has asked for changes`],
    // A forge shows no checks until they start, so none is not a pass.
    [isUnchecked, "it has neither a check nor an approval yet"],
    [obstacle && obstacle !== "behind", `its forge does not allow a merge (${obstacle})`],
    [view.may !== "merge", "Reprise merges it once the Work is approved"],
  ];
  const [, detail] = waits.find(([applies]) => applies) ?? [];
  if (detail !== undefined) return waiting(detail);
  const isStale = obstacle === "behind" || checks.length > 0 && await isBehind(project, view, head);
  return await (isStale ? update : merge)(following, standing);
}

/** Each merge puts all the others behind again, so they are updated and checked one at a time. */
async function update(
  { forge, view: { target }, updated }: Following,
  { number, head }: PullStanding,
): Promise<PullReading> {
  const ahead = updated.get(target);
  if (ahead !== undefined) return waiting(`it is behind ${target}, and is updated after #${ahead}`);
  const refusal = await refusalOf(forge.pulls.update(number, head));
  if (refusal === undefined) updated.set(target, number);
  return waiting(refusal ?? `it is being brought up to date with ${target}`);
}

/** What the forge had against a write, unless that will pass. */
function refusalOf(write: Promise<void>): Promise<string | undefined> {
  return write.then(() => undefined, (error) => {
    if (isRejection(error) && isPassing(error)) throw error;
    return messageOf(error);
  });
}

/** Leaves out strangers, what Reprise wrote, commands to it, and what the agent has been told. */
async function byWriters({ forge, view }: Following, all: Discussion): Promise<Discussion> {
  const remarks = all.remarks.filter(({ id, body }) =>
    !view.comments?.includes(id) && !isMarked(body) && !body.trimStart().startsWith("/reprise")
  );
  const writers = new Set<string>();
  for (const author of new Set([...remarks, ...all.reviews].map(({ author }) => author))) {
    if (await forge.mayWrite(forge.settings.repository, author)) writers.add(author);
  }
  const isByWriter = ({ author }: { author: string }): boolean => writers.has(author);
  return { remarks: remarks.filter(isByWriter), reviews: all.reviews.filter(isByWriter) };
}

async function merge(following: Following, standing: PullStanding): Promise<PullReading> {
  const { number, head } = standing;
  const { forge: { pulls }, view } = following;
  const methods = view.squash
    ? ["squash", "rebase", "merge"] as const
    : ["merge", "squash", "rebase"] as const;
  const refusal = await refusalOf(pulls.merge(number, head, methods));
  // Gitea tells of this rule only when it refuses a merge.
  if (refusal?.includes("is behind the base branch")) return await update(following, standing);
  // Whatever the reply, only what the forge and then the target show is believed.
  const after = await pulls.standing(number);
  return after.state === "merged"
    ? await readMerge(following, after)
    : waiting(refusal ?? "its forge is merging it");
}

async function readMerge(
  following: Following,
  { merge, base }: PullStanding,
): Promise<PullReading> {
  const { project, view: { target: branch } } = following;
  if (merge !== undefined && await holds(project, { branch, commit: merge }) !== false) {
    return await readLanded(following, merge);
  }
  const detail = toDetail(`it was merged into ${base}, and ${branch} does not have that merge`);
  return { state: base === following.base ? "waiting" : "stuck", detail };
}

async function readLanded({ project, view }: Following, commit: GitOid): Promise<PullReading> {
  const read = branchReadback(() =>
    authorityOf(project, "verify-branches", readingCredential(project))
  );
  const finding = await read(await asPush(project, { branch: view.target, commit }));
  if (finding.kind !== "verified") return waiting(finding.detail);
  return { state: "merged", commit, onto: await startOfMerge(project, view, commit) };
}

function waiting(detail: string): PullReading {
  return { state: "waiting", detail: toDetail(detail) };
}
