/**
 * What trusted code does to a Work's own branch while no agent has it: it moves the branch back for
 * a rewind, starts one for a fork or a revert, and removes one that has landed. No commit is lost.
 *
 * @module
 */
import { branchRef } from "../git/branch_name.ts";
import { checkedOutError } from "../git/local/repository.ts";
import type { Oid } from "../git/port.ts";
import { complaint } from "../git/program.ts";
import { gitPush } from "../git/system/push.ts";
import { refusal } from "../outputs/push/limits.ts";
import type { Project } from "../project/project.ts";
import type { RepriseError } from "../protocol/errors.ts";
import type { Landed, RepositoryName } from "../protocol/types/mod.ts";
import { type Context, type Destination, openDestination, openHome, tipOf } from "./destination.ts";
import { addToHistory, openHistory } from "./history.ts";
import { withoutSettings } from "./land/trees.ts";
import { asUser, ownRepository } from "./own.ts";
import { distinct, DURABLE, type Repository } from "./repository.ts";
import { assertNoLink } from "./target.ts";

const KEPT_TIPS = "refs/reprise/rewound/";
const KEPT_NAME_CHARS = 12;
const KEPT_PINS = "refs/reprise/pins/";
/** A command line must hold them all, with a lease for each. */
const MAX_REFS_PER_PUSH = 100;

/** As in Git's own commands, the empty value stands for a ref that does not exist. */
const ABSENT = "";

/** A ref, the exact value that it must have if that matters, and the one that it gets. */
interface RefMove {
  ref: string;
  from?: Oid;
  to: Oid;
}

/** Moves all of some refs of the user's, or none. Returns what Git had against it, if anything. */
export async function updateRefs(
  project: Project,
  moves: RefMove[],
  note = "reprise",
): Promise<string | undefined> {
  const commands = moves.map(({ ref, from, to }) =>
    `update ${ref} "${to}"${from === undefined ? "" : ` "${from}"`}`
  );
  const { code, stderr } = await ownRepository(project).with({ config: [DURABLE] })
    .try(["update-ref", "-m", note, "--stdin"], commands);
  return code === 0 ? undefined : complaint(stderr);
}

/** Moves a ref by a push from `source`. Returns what went wrong, if anything did. */
async function pushRef(
  { client }: Destination,
  source: Repository,
  { ref, from, to }: RefMove,
  beforeReason = "",
): Promise<string | undefined> {
  const lease = from === undefined ? [] : [`--force-with-lease=${ref}:${from}`];
  const outcome = await gitPush(client, source.gitDir, to, ref, lease);
  if (outcome.kind === "rejected") return beforeReason + outcome.reason;
  return outcome.kind === "unknown" ? outcome.cause : undefined;
}

/** Creates a branch at a commit that `home` has. Returns what went wrong, if anything did. */
async function createBranch(
  home: Destination,
  branch: string,
  commit: Oid,
  note?: string,
): Promise<string | undefined> {
  const move = { ref: branchRef(branch), from: ABSENT, to: commit };
  if (home.isLocal) return await updateRefs(home.project, [move], note);
  using history = await openHistory(home, commit);
  return await pushRef(await openHome(home.project, "PUBLISH"), history, move);
}

/** A branch that a rewind has moved. */
export interface MovedBranch {
  repository?: RepositoryName;
  name: string;
  /** The old tip, and the ref in the queue's own repository that keeps it. */
  from: Oid;
  kept: string;
  /** Absent if the branch was removed, since it did not exist at that Claim. */
  to?: Oid;
}

/** What the caller of a rewind decides. */
export interface RetreatRule {
  /** Throws unless the branch may be moved back from this tip. Returns the heads that are undone. */
  assertAllowed(tip: Oid): Oid[];
  refusal(cause: string): RepriseError;
}

/** Moves the branch, against the tip that the rule has seen. Undefined means that it was there. */
export async function moveBack(
  context: Context,
  { repository, branch, to }: { repository?: RepositoryName; branch: string; to?: Oid },
  rule: RetreatRule,
): Promise<MovedBranch | undefined> {
  const destination = await openDestination(context, repository, "PUBLISH");
  const listing = await destination.list();
  const from = tipOf(listing, branch);
  if (from === undefined || from === to) return undefined;
  const undone = rule.assertAllowed(from);
  if (listing.defaults.includes(branch)) throw rule.refusal(`"${branch}" is the default branch`);
  for (const name of listing.defaults) {
    const head = tipOf(listing, name);
    if (head === undefined) continue;
    using history = await openHistory(destination, from, head);
    const unmerged = await history.run(["rev-list", from, `^${head}`]);
    if (undone.every((commit) => unmerged.includes(commit))) continue;
    throw rule.refusal(`its later commits have been merged into "${name}"`);
  }
  assertNoLink(listing, branch);
  if (await destination.isInUse(branch)) throw checkedOutError(branch);

  const kept = KEPT_TIPS + from.slice(0, KEPT_NAME_CHARS);
  const keeping = { ref: kept, to: from };
  const moving = { ref: branchRef(branch), from, to: to ?? ABSENT };
  const fault = destination.isLocal
    ? await updateRefs(context.project, [keeping, moving], "reprise rewind")
    : await moveRemotely(destination, keeping, moving);
  // Only the destination is believed, whatever the attempt said.
  if (await destination.headOf(branch) === to) return { repository, name: branch, from, kept, to };
  throw rule.refusal(`"${branch}" could not be moved back: ${fault ?? "it has moved meanwhile"}`);
}

/**
 * The old tip is kept first, since not every server can change two refs at once. It is kept at home,
 * since the author of a pull request may let others push to its branch and to nothing else.
 */
async function moveRemotely(
  destination: Destination,
  keeping: RefMove,
  moving: RefMove,
): Promise<string | undefined> {
  using history = await openHistory(destination, keeping.to);
  const home = await openHome(destination.project, "PUBLISH");
  return await pushRef(home, history, keeping, `${keeping.ref} was refused: `) ??
    await pushRef(destination, history, moving);
}

/**
 * Creates `branch` at a commit, or at the tip of the original's branch. If the original's branch
 * does not exist, the original started from its base, and so does the fork.
 */
export async function startFork(
  { project }: Context,
  branch: string,
  from: { commit: Oid } | { branch: string },
): Promise<void> {
  const home = await openHome(project);
  const commit = "commit" in from ? from.commit : await home.headOf(from.branch);
  if (commit === undefined || await home.headOf(branch) !== undefined) return;
  const fault = await createBranch(home, branch, commit, "reprise fork");
  if (await home.headOf(branch) !== undefined) return;
  const cause = fault ?? "the remote does not have it";
  throw refusal(`Cannot create the fork's branch "${branch}": ${cause}`);
}

/** A landing to undo. */
export interface Reverting {
  landed: Landed;
  /** What the target was at before, if that is not the landing's first parent. */
  onto?: Oid;
  /** The new branch for the commit, and the commit's subject. */
  branch: string;
  subject: string;
}

/**
 * Makes the commit that undoes a landing. It is the child of the landing, with the files from before
 * it. So making it cannot conflict, and its own landing merges it with all that the target has gained.
 */
export async function commitRevert(
  project: Project,
  { landed, onto, branch, subject }: Reverting,
): Promise<{ commit: Oid; tree: Oid }> {
  const home = await openHome(project);
  const head = await home.headOf(branch);
  using history = await openHistory(home, ...distinct([landed.commit, head]));
  const { parents } = await history.readCommit(landed.commit);
  const { tree } = await history.readCommit(onto ?? parents[0]!);
  // A revert that was cut short has left its branch.
  const left = head === undefined ? undefined : await history.readCommit(head);
  if (left?.tree === tree && left.parents.join() === landed.commit) return { commit: head!, tree };

  const author = await asUser(project, withoutSettings(history, new Date().toISOString()));
  const message = `${subject}\n\nThis reverts commit ${landed.commit}.\n`;
  const commit = await author.writeCommit(tree, [landed.commit], message);
  await addToHistory(home, history, commit, [landed.commit]);
  const fault = await createBranch(home, branch, commit);
  if (fault === undefined) return { commit, tree };
  throw refusal(`Cannot create the branch "${branch}": ${fault}`);
}

/** The branch of Work that has landed. */
export interface LandedBranch {
  work_id: string;
  branch: string;
  pin: Oid;
  target: string;
  /** Present if it landed through a pull request. */
  pull?: { number: number; merge: Oid };
}

/** A branch that can go, at its present head. It may be a remote's, as in `origin/reprise/a`. */
export type SpareBranch = LandedBranch & { head: Oid; isPinLoose?: boolean };

/**
 * Those of the branches whose removal loses no commit, and that are not checked out. Either the target
 * holds the pin, or it holds the merge of a pull request, whose commits a forge keeps for good.
 */
export async function spareBranches(
  project: Project,
  landed: LandedBranch[],
): Promise<SpareBranch[]> {
  const home = await openHome(project);
  const listing = await home.list(landed.map(({ target }) => target));
  const spare: SpareBranch[] = [];
  for (const [target, branches] of Map.groupBy(landed, ({ target }) => target)) {
    const tip = tipOf(listing, target);
    if (tip === undefined) continue;
    const isShared = home.isLocal && branches.some(({ pull }) => pull);
    const there = isShared ? await home.remoteBranchOf(target) : undefined;
    const onForge = await there?.destination.list() ?? listing;
    using history = await openHistory(home, tip);
    for (const one of branches) {
      const { branch, pin, pull } = one;
      const [head, shared] = [tipOf(listing, branch), there && tipOf(onForge, branch)];
      if (head === undefined && shared === undefined) continue;
      const isMerged = pull && await history.contains(tip, pull.merge);
      const kept = isMerged ? onForge.refs.get(`refs/pull/${pull.number}/head`) : undefined;
      const isHeld = await history.contains(tip, pin);
      const isPinLoose = !isHeld && home.isLocal;
      const isSpare = head === kept || head === pin && (isHeld || isPinLoose && kept);
      if (head && isSpare && !await home.isInUse(branch)) spare.push({ ...one, head, isPinLoose });
      if (shared && shared === kept) {
        spare.push({ ...one, branch: `${there!.remote}/${branch}`, head: kept });
      }
    }
  }
  return spare;
}

/**
 * Removes spare branches that are all in one place. Returns what Git had against it, if anything.
 * Reopened Work goes on from its pin, so one that `git gc` would now drop gets a ref that is no branch.
 */
export async function removeBranches(
  project: Project,
  spare: SpareBranch[],
): Promise<string | undefined> {
  const home = await openHome(project, "PUBLISH");
  const there = await home.remoteBranchOf(spare[0]!.branch, "push");
  const pins = spare.filter(({ isPinLoose }) => isPinLoose)
    .map(({ pin }) => ({ ref: KEPT_PINS + pin, to: pin }));
  const fault = pins.length > 0 && await updateRefs(project, pins);
  if (fault) return fault;
  const moves = spare.map(({ branch, head }) => {
    const ref = branchRef(branch.slice(there ? `${there.remote}/`.length : 0));
    return { ref, from: head, to: ABSENT };
  });
  const { isLocal, client } = there?.destination ?? home;
  if (isLocal) return await updateRefs(project, moves);
  for (let at = 0; at < moves.length; at += MAX_REFS_PER_PUSH) {
    const some = moves.slice(at, at + MAX_REFS_PER_PUSH);
    const { code, stderr } = await ownRepository(project).with(client.call).try([
      ...["push", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"],
      ...some.map(({ ref, from }) => `--force-with-lease=${ref}:${from}`),
      ...["--", client.url, ...some.map(({ ref }) => `:${ref}`)],
    ]);
    if (code !== 0) return complaint(stderr);
  }
}
