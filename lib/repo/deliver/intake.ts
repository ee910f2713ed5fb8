/**
 * Takes an agent's work in. Its bundle is copied once into the Claim's own repository, where every
 * object is hashed again and must pass Git's fsck. The checks, the push and the keeping of what is
 * not delivered then read that repository, and never the agent's.
 *
 * @module
 */
import { join } from "node:path";
import { branchRef } from "../../git/branch_name.ts";
import { replaceFile } from "../../git/disk.ts";
import { exists } from "../../git/files.ts";
import { isOid } from "../../git/locate.ts";
import type { Oid } from "../../git/port.ts";
import { refusal } from "../../outputs/push/limits.ts";
import { assertPaths } from "../../outputs/push/merges.ts";
import type {
  Admitted,
  CommitSource,
  Screening,
  StagedPush,
  Started,
  TakenCommits,
  Unstaged,
} from "../../ports/delivery.ts";
import { expecting, ignoring, isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { CheckoutView } from "../../protocol/types/mod.ts";
import { type Context, openDestination } from "../destination.ts";
import { addStartingCommits, locate, obtain, type Offer } from "../history.ts";
import {
  claimRepoOf,
  createClaimRepo,
  KEPT_BRANCH,
  STAGED_BRANCH,
  STAGED_REF,
  START_FILE,
} from "../kept/places.ts";
import { copyAllContents } from "../lfs/contents.ts";
import { type Change, distinct, type Repository, scratchDir } from "../repository.ts";
import {
  type Pack,
  readSummary,
  stagedPack,
  type Summary,
  unstagedPack,
  writeBundle,
} from "./bundle.ts";
import { assertBlobs, newCommits, whyUnfit } from "./inspect.ts";
import { readPack } from "./packs.ts";

/** What is in the Claim's repository after {@link store}. */
interface Stored {
  unstaged?: Unstaged;
  /** Why the staged commit is not. */
  failure?: RepriseError;
}

/** Stores an agent's work, and examines the commit that it staged. A destination that cannot be read is thrown. */
export async function takeIn(
  context: Context,
  of: Started,
  source: CommitSource,
  staged: Oid | undefined,
  screening: Screening = { given: new Map() },
): Promise<TakenCommits> {
  const { unstaged, failure } = await store(context, of, source, staged);
  const [left] = unstaged?.commits ?? [];
  if (left && unstaged!.fault === undefined && of.contract.outputs.push_to_pull_request_branch) {
    // An agent whose push was refused by its tool often stops there, and a person should learn why.
    const why = await findAllowed(context, of, left).catch(expecting());
    if (isRepriseError(why, "push_refused")) unstaged!.refusal = why.message;
  }
  if (staged === undefined) return { unstaged };
  const push = failure ??
    await admit(context, of, staged, screening).catch(
      expecting("push_refused", "input_resolution"),
    );
  if (!(push instanceof RepriseError)) return { unstaged, push };
  const kind = push.code === "push_refused" ? "refused" : "baseless";
  return { unstaged, push: { kind, detail: toDetail(push.message) } };
}

/** Copies an agent's work into the Claim's repository, under the refs that keep it. */
export async function store(
  context: Context,
  of: Omit<Started, "contract">,
  source: CommitSource,
  staged: Oid | undefined,
): Promise<Stored> {
  if (staged !== undefined && !isOid(staged)) {
    const failure = refusal("What was staged is not a commit id");
    return { ...await store(context, of, source, undefined), failure };
  }
  if (source.kind === "bundle") return await storeBundle(context, of, source.dir, staged);
  using bundle = scratchDir();
  await writeBundle(context.project, source.checkout, staged, bundle.path);
  return await storeBundle(context, of, bundle.path, staged);
}

async function storeBundle(
  context: Context,
  { claim, start }: Omit<Started, "contract">,
  dir: string,
  staged: Oid | undefined,
): Promise<Stored> {
  const summary = readSummary(dir);
  const { branches: named = [], commits = [], edits = [] } = summary ?? {};
  const branches = summary?.fault === undefined ? named : [];
  const unstagedWith = (fault: string | undefined): Unstaged | undefined =>
    summary && { commits, edits, fault: summary.fault ?? fault };
  const anyCommit = staged ?? branches[0]?.[1];
  if (anyCommit === undefined) return { unstaged: unstagedWith(undefined) };

  const claimRepo = createClaimRepo(context.project, claim, start.commit ?? anyCommit);
  const destination = await openDestination(context, start.repository, "either");
  const starts = distinct([start.commit, start.tip]);
  const failure = await addStartingCommits(claimRepo, destination, starts, "least")
    .catch(expecting("input_resolution"));
  if (failure) return { unstaged: { commits, edits, fault: failure.message }, failure };
  const heads = branches.map(([, commit]) => commit);
  const stagedFault = staged && await receive(claimRepo, stagedPack(dir), [staged]);
  const fault = heads.length > 0 ? await receive(claimRepo, unstagedPack(dir), heads) : undefined;
  await copyAllContents(dir, claimRepo.gitDir);
  await writeRefs(claimRepo, start, stagedFault ? undefined : staged, fault ? [] : branches);
  const message = `The commit ${staged} cannot be taken from the checkout: ${stagedFault}`;
  return { unstaged: unstagedWith(fault), failure: stagedFault ? refusal(message) : undefined };
}

/** Indexes a pack that must bring these commits. Returns why it does not. */
async function receive(
  claimRepo: Repository,
  pack: Pack,
  commits: Oid[],
): Promise<string | undefined> {
  if ("fault" in pack) return pack.fault;
  const fault = await readPack(claimRepo, pack.path, "--fsck-objects");
  if (fault !== undefined) return `its objects are not sound: ${fault}`;
  // A tag would lead to a commit too, but a branch cannot point at one.
  const present = await claimRepo.presentCommits(commits);
  const missing = commits.find((commit) => !present.has(commit));
  return missing && `it has no commit ${missing}`;
}

/** Until a push is verified, the staged commit is as undelivered as the rest. */
async function writeRefs(
  claimRepo: Repository,
  start: CheckoutView,
  staged: Oid | undefined,
  unstaged: Summary["branches"],
): Promise<void> {
  const branches = [...unstaged];
  if (staged !== undefined && staged !== start.commit && staged !== start.tip) {
    const [, last] = unstaged[0] ?? [];
    // The agent may have moved away from the commit since it staged it.
    if (last === undefined) branches.push([KEPT_BRANCH, staged]);
    else if (!await claimRepo.contains(last, staged)) branches.push([STAGED_BRANCH, staged]);
  }
  replaceFile(claimRepo.gitDir, START_FILE, start.commit ?? "");
  if (staged !== undefined) claimRepo.setRef(STAGED_REF, staged);
  // The first branch is the sign that something is kept, so it is written last.
  for (const [name, commit] of branches.toReversed()) claimRepo.setRef(branchRef(name), commit);
}

/** Throws `push_refused` unless the worker may deliver the commit to the Work's branch. */
async function admit(
  context: Context,
  of: Started,
  commit: Oid,
  screening: Screening,
): Promise<StagedPush> {
  const claimRepo = claimRepoOf(context.project, of.claim.claim_id);
  const { commits, start, changes } = await findAllowed(context, of, commit);
  const unfit = commits.length > 0 && await whyUnfit(claimRepo, start, commits, changes, screening);
  if (unfit) return { kind: "unfit", detail: toDetail(unfit) };
  const { tree } = await claimRepo.readCommit(commit);
  return { kind: "admitted", commit, tree, commits, start };
}

type Found = Pick<Admitted, "commits" | "start">;

/** What is new in a commit, and what that changed. Throws `push_refused` if the worker may not push it. */
async function findAllowed(
  context: Context,
  { claim, start, contract }: Started,
  commit: Oid,
): Promise<Found & { changes: Change[] }> {
  const declaration = contract.outputs.push_to_pull_request_branch;
  if (declaration === undefined) throw refusal("The worker does not declare a push");
  const claimRepo = claimRepoOf(context.project, claim.claim_id);
  const found = await findNewCommits(context, claimRepo, start, commit);
  const changes = await claimRepo.changesOf(found.commits.map(({ oid }) => oid));
  await assertPaths(claimRepo, found.start, declaration, found.commits, changes);
  await assertBlobs(claimRepo, changes);
  return { ...found, changes };
}

/** Finds what is new in a commit, with as little of the destination's history as that takes. */
async function findNewCommits(
  context: Context,
  claimRepo: Repository,
  start: CheckoutView,
  commit: Oid,
): Promise<Found> {
  const { base, after } = start;
  /** Takes the checkout to have been offered only these commits. */
  const beyond = async (offers: Offer[]): Promise<Found> => {
    const has = (one: { commit: Oid }): boolean =>
      offers.some(({ commit }) => commit === one.commit);
    const known = {
      ...start,
      base: base && has(base) ? base : undefined,
      after: after?.filter(has),
    };
    return { commits: await newCommits(claimRepo, known, commit), start: known };
  };
  const destination = await openDestination(context, start.repository, "either");
  const starts = distinct([start.commit, start.tip]);
  if (!destination.isLocal && exists(join(claimRepo.gitDir, "shallow"))) {
    // Most pushes need nothing older than their start, and nothing of what was offered.
    const found = await beyond([]).catch(ignoring("push_refused"));
    if (found !== undefined) return found;
    await addStartingCommits(claimRepo, destination, starts, "whole");
  }
  const pins = after?.filter(({ ref }) => ref !== undefined) ?? [];
  const offers = await locate(context, destination, [base, ...pins], "either");
  const isStart = ({ commit }: Offer): boolean => starts.includes(commit);
  const obtained = [...offers.filter(isStart), ...await obtain(offers.filter((o) => !isStart(o)))];
  return await beyond(obtained).catch((error) => {
    const lost = offers.find((offer) => !obtained.includes(offer));
    if (lost === undefined || !isRepriseError(error, "push_refused")) throw error;
    const message = `The repository no longer has ${lost.commit}, which the agent was offered`;
    throw new RepriseError("input_resolution", message);
  });
}
