/** Keeps what a Claim's agent made and did not deliver, and lets go of it once nobody needs it. @module */
import { dirname, join } from "node:path";
import { branchRef } from "../../git/branch_name.ts";
import { nameSystemError } from "../../git/faults.ts";
import { exists, listNames } from "../../git/files.ts";
import type { Oid } from "../../git/port.ts";
import { remove, removeLarge } from "../../git/remove.ts";
import { readRefs } from "../../outputs/push/head.ts";
import type { CommitSource, Kept, Settled, Started, TakenCommits } from "../../ports/delivery.ts";
import type { Project } from "../../project/project.ts";
import { expecting, ignoring } from "../../protocol/errors.ts";
import type { CheckoutView, ClaimId, ClaimView } from "../../protocol/types/mod.ts";
import { store } from "../deliver/intake.ts";
import { readPack, writePack } from "../deliver/packs.ts";
import type { Context } from "../destination.ts";
import { ownRepository } from "../own.ts";
import { distinct, range, scratchDir } from "../repository.ts";
import {
  claimDir,
  claimRepoOf,
  claimsBefore,
  flushClaimRepo,
  KEPT_REF,
  keptCommits,
  keptDirectoryFile,
  readMark,
  STAGED_BRANCH,
  STAGED_REF,
  START_FILE,
  strikeOff,
  unlist,
  workDir,
} from "./places.ts";

/**
 * Settles what becomes of an agent's work, before its checkout is deleted. If that work cannot be
 * stored as commits, the checkout itself is moved to safety. Undefined means that nothing is undelivered.
 */
export async function keep(
  context: Context,
  of: Omit<Started, "contract">,
  source: CommitSource,
  settled: Settled,
  known: { staged?: Oid; taken?: TakenCommits } = {},
): Promise<Kept | undefined> {
  const { project } = context;
  const { claim, start } = of;
  const { claim_id, work_id } = claim;
  const staged = known.staged ?? readMark(project, claim_id, STAGED_REF);
  // The record of a push is dropped only after its checkout has been through here.
  if (settled === "pushed" && staged === undefined) return undefined;
  const { unstaged } = known.taken ?? await store(context, of, source, staged).catch(unstorable);
  // Files must not become a channel from one verified Claim to the next.
  if (settled !== "unverified") unlist(project, work_id, claim_id);
  if (unstaged?.fault !== undefined) {
    const directory = source.kind === "bundle"
      ? undefined
      : setAside(project, claim, source.checkout);
    return { kind: "unpacked", cause: unstaged.fault, directory };
  }
  if (settled === "pushed") {
    if (unstaged === undefined) return undefined;
    remove(join(claimDir(project, claim_id), branchRef(STAGED_BRANCH)));
  }
  const kept = keptCommits(project, claim_id);
  if (kept === undefined) return undefined;
  if (project.url === undefined && start.repository === undefined) {
    await copyBranch(project, claim, start);
  }
  await flushClaimRepo(project, claim);
  const { commits, edits } = unstaged ?? { commits: [kept.commit], edits: [] };
  return { kind: "commits", ...kept, commits, edits };
}

function unstorable(error: unknown): TakenCommits {
  const { message: fault } = expecting()(nameSystemError(error));
  return { unstaged: { commits: [], edits: [], fault } };
}

/** A rename needs no room on the disk, and no help from Git. */
function setAside(project: Project, { claim_id }: ClaimView, { path }: CheckoutView): string {
  const name = `kept-${claim_id}-${crypto.randomUUID().slice(0, 8)}`;
  const directory = join(project.workspaceDir, name);
  Deno.mkdirSync(project.workspaceDir, { recursive: true });
  Deno.renameSync(path, directory);
  const record = keptDirectoryFile(project, claim_id);
  try {
    Deno.mkdirSync(dirname(record), { recursive: true });
    Deno.writeTextFileSync(record, directory);
  } catch {
    // The disk may be full. The warning still names the directory.
  }
  return directory;
}

/**
 * Kept commits borrow their history from the user's repository. The part that only the Work's branch
 * holds is copied, or a forced push or a deletion would let `git gc` take it from under them. A
 * part that is too large to copy for every Claim stays borrowed.
 */
async function copyBranch(
  project: Project,
  claim: ClaimView,
  { branch, commit, tip }: CheckoutView,
): Promise<void> {
  const except = (prefix: string): string[] => branch ? [`--exclude=${prefix}${branch}`] : [];
  const args = ["rev-parse", ...except(""), "--branches", ...except("*/"), "--remotes"];
  const own = range(distinct([commit, tip]), await ownRepository(project).lines(args));
  const claimRepo = claimRepoOf(project, claim.claim_id);
  using scratch = scratchDir();
  const pack = join(scratch.path, "branch.pack");
  if (await writePack(claimRepo, own, pack) === undefined) await readPack(claimRepo, pack);
}

/**
 * Removes a verified Claim's repository, and those of earlier Claims whose commits went with its
 * push. Commits that it passed over or left behind stay where `show` finds them, and are not offered again.
 */
export async function forget(project: Project, claim: ClaimId, work: string): Promise<void> {
  const claimRepo = claimRepoOf(project, claim);
  // The agent's own commit has the history that squashing or signing rewrote.
  const own = keptCommits(project, claim)?.commit;
  const pushed = readMark(project, claim, STAGED_REF) ?? own ??
    readMark(project, claim, START_FILE);
  for (const earlier of claimsBefore(project, work, claim)) {
    const kept = [...readRefs(claimDir(project, earlier), "refs/heads/").values()];
    const went = await Promise.all(kept.map((tip) => pushed && claimRepo.contains(pushed, tip)));
    if (went.every(Boolean)) removeClaimRepo(project, earlier);
    unlist(project, work, earlier);
  }
  if (own === undefined || own === pushed) removeClaimRepo(project, claim);
  unlist(project, work, claim);
}

/** The ref goes first, so that a repository which is half removed offers nothing. */
function removeClaimRepo(project: Project, claim: ClaimId): void {
  remove(join(claimDir(project, claim), KEPT_REF));
  remove(claimDir(project, claim));
}

/**
 * False only if a branch or tag of the user's own repository holds every commit of the Claim, and
 * that repository has its LFS files too. What a verified Claim pushed is known to have arrived.
 */
export async function isOnlyCopy(
  project: Project,
  claim: ClaimId,
  isVerified: boolean,
): Promise<boolean> {
  const dir = claimDir(project, claim);
  const staged = readMark(project, claim, STAGED_REF);
  const heads = distinct([...readRefs(dir, "refs/heads/").values(), staged])
    .filter((commit) => !isVerified || commit !== staged);
  if (heads.length === 0) return false;
  if (!hasAllOf(join(dir, "lfs", "objects"), join(project.gitDir, "lfs", "objects"))) return true;
  const held = ["--branches", "--tags", "--remotes"];
  const args = ["rev-list", "--max-count=1", "--stdin", "--not", ...held];
  return await ownRepository(project).answer(args, heads).catch(ignoring("git_missing")) !== "";
}

/** Whether `other` has each name that is under `path`. LFS names a file by its content. */
function hasAllOf(path: string, other: string): boolean {
  return listNames(path).every((name) =>
    exists(join(other, name)) && hasAllOf(join(path, name), join(other, name))
  );
}

/** Removes a Claim's repository, and takes the Claim off the list of whichever Work has it. */
export async function removeKept(project: Project, claim: ClaimId): Promise<void> {
  // The ref goes first, so that a repository which is half removed offers nothing.
  remove(join(claimDir(project, claim), KEPT_REF));
  await removeLarge(claimDir(project, claim));
  const lists = dirname(workDir(project, ""));
  for (const name of listNames(lists)) strikeOff(join(lists, name), claim);
}
