/** Keeps whatever a Claim's agent made and did not deliver. @module */

import { dirname, join } from "node:path";
import { branchRef } from "../git/branch_name.ts";
import { nameSystemError } from "../git/faults.ts";
import { readText } from "../git/files.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { isFileWithin } from "../outputs/push/head.ts";
import { knownCommits } from "../outputs/push/merges.ts";
import type { Kept, Settled } from "../ports/delivery.ts";
import { isRepriseError, messageOf } from "../protocol/errors.ts";
import type { CheckoutView, ClaimView } from "../protocol/types/mod.ts";
import type { Project } from "../project/project.ts";
import { addStartingCommits, claimRepoOf, createClaimRepo, flushClaimRepo } from "./claim_repo.ts";
import { markKept, receive } from "./claim_repo.ts";
import { type Context, openDestination } from "./destination.ts";
import { isExport, stagedInExport } from "./export.ts";
import { enlist, keptCommits, keptDirectoryFile, STAGED_REF, START_FILE, unlist } from "./kept.ts";
import { copyAllContents } from "./lfs/contents.ts";
import { MAX_PACK_BYTES } from "./limits.ts";
import { countObjects, readPack, writePack } from "./packs.ts";
import { refusal } from "./refusal.ts";
import { contains, distinct, gitEnv, gitLines, initBare, ownRepository } from "./repository.ts";
import { presentCommits, range, replaceFile, type Repository, withScratch } from "./repository.ts";
import { exportUndelivered, isLive, readUndelivered, type Undelivered } from "./undelivered.ts";
import { UNDELIVERED_PACK } from "./undelivered.ts";

/** A Claim whose checkout is about to be deleted. */
interface Leaving {
  context: Context;
  claim: ClaimView;
  checkout: CheckoutView;
  /** The commit that publication took in for a push. */
  staged: Oid | undefined;
  settled: Settled;
}

/**
 * Keeps a checkout's commits and edits in the Claim's repository. If that fails, the checkout itself
 * is moved to safety. Undefined means that nothing is undelivered.
 */
export async function keep(
  context: Context,
  claim: ClaimView,
  checkout: CheckoutView,
  settled: Settled = "unverified",
): Promise<Kept | undefined> {
  const { project } = context;
  const { claim_id, work_id } = claim;
  const staged = readText(join(claimRepoOf(project, claim_id).gitDir, STAGED_REF))?.trim();
  // The record of a push is dropped only after its checkout has been through here.
  if (settled === "pushed" && staged === undefined) return undefined;
  // Files must not become a channel from one verified Claim to the next.
  if (settled !== "unverified") unlist(project, work_id, claim_id);
  let found: Undelivered | undefined;
  try {
    const leaving = { context, claim, checkout, staged, settled };
    if (staged === undefined && isExport(checkout)) leaving.staged = await takeStaged(leaving);
    found = await withScratch((dir) => takeIn(leaving, dir));
  } catch (thrown) {
    const error = nameSystemError(thrown);
    if (!isRepriseError(error)) throw error;
    const directory = isExport(checkout) ? undefined : setAside(project, claim, checkout);
    return { kind: "unpacked", cause: messageOf(error), directory };
  }
  const kept = keptCommits(project, claim_id);
  if (kept === undefined || found === undefined && settled === "pushed") return undefined;
  const isLocal = project.url === undefined && checkout.repository === undefined;
  if (isLocal) await copyBranch(project, claim, checkout);
  await flushClaimRepo(project, claim);
  const commits = distinct(...found?.commits ?? [], found === undefined ? kept.commit : undefined);
  return { kind: "commits", ...kept, commits, edits: found?.edits ?? [] };
}

/** An export has the staged commit apart, and publication takes that in only after a finish. */
async function takeStaged(
  { context, claim, checkout, settled }: Leaving,
): Promise<Oid | undefined> {
  const commit = stagedInExport(checkout);
  const known = knownCommits(checkout);
  if (commit === undefined || known.includes(commit) || settled !== "unverified") return undefined;
  const claimRepo = createClaimRepo(context.project, claim, commit);
  await tryToAddStart(context, claimRepo, checkout);
  await receive(claimRepo, checkout, commit, known);
  await copyAllContents(checkout.path, claimRepo.gitDir);
  markKept(claimRepo, checkout, commit);
  return commit;
}

/** False means that the destination cannot supply the commits that the checkout started with. */
async function tryToAddStart(
  context: Context,
  claimRepo: Repository,
  checkout: CheckoutView,
): Promise<boolean> {
  try {
    const destination = await openDestination(context, checkout.repository, "CHECKOUT");
    await addStartingCommits(
      claimRepo,
      destination,
      distinct(checkout.commit, checkout.tip),
      "least",
    );
    return true;
  } catch (error) {
    if (isRepriseError(error)) return false;
    throw error;
  }
}

async function takeIn(leaving: Leaving, scratch: string): Promise<Undelivered | undefined> {
  const { context, claim, checkout, staged, settled } = leaving;
  const { project } = context;
  const dir = isExport(checkout) ? checkout.path : scratch;
  const survey = { staged, env: gitEnv(project) };
  if (dir === scratch) await exportUndelivered(checkout, dir, survey);
  const found = readUndelivered(dir);
  if (found?.fault !== undefined) throw refusal(found.fault);
  const [last] = found?.branches ?? [];
  if (found === undefined || last === undefined) return undefined;

  if (settled === "unverified") enlist(project, claim.work_id, claim.claim_id);
  const claimRepo = claimRepoOf(project, claim.claim_id);
  initBare(claimRepo.gitDir, formatOf(last[1]));
  const starts = distinct(checkout.commit, checkout.tip);
  const hasStart = await tryToAddStart(context, claimRepo, checkout);
  // If the destination cannot supply the history, the checkout's own copy is better than none.
  if (!hasStart && isLive(checkout)) {
    await exportUndelivered(checkout, dir, { ...survey, isWhole: true });
  }
  const pack = join(dir, UNDELIVERED_PACK);
  const fault = isFileWithin(pack, MAX_PACK_BYTES)
    ? await readPack(claimRepo, ["index-pack", "--stdin", "--fsck-objects"], pack)
    : "their pack is missing or too large";
  if (fault !== undefined) throw refusal(`the objects are not sound: ${fault}`);
  const heads = found.branches.map(([, commit]) => commit);
  if ((await presentCommits(claimRepo, heads)).size < new Set(heads).size) {
    throw refusal("the objects lack a commit");
  }
  await copyAllContents(dir, claimRepo.gitDir);

  const branches = [...found.branches];
  // A push that failed is undelivered too, and the agent may have moved away from it since.
  const isLeft = settled !== "pushed" && staged !== undefined && !starts.includes(staged);
  if (isLeft && !await contains(claimRepo, last[1], staged)) branches.push(["staged", staged]);
  replaceFile(claimRepo.gitDir, START_FILE, checkout.commit ?? "");
  // The first branch is the sign that something is kept, so it is written last.
  for (const [name, commit] of branches.toReversed()) {
    replaceFile(claimRepo.gitDir, branchRef(name), `${commit}\n`);
  }
  return found;
}

/** A rename needs no room on the disk, and no help from Git. */
function setAside(project: Project, { claim_id }: ClaimView, { path }: CheckoutView): string {
  const directory = join(
    project.workspaceDir,
    `kept-${claim_id}-${crypto.randomUUID().slice(0, 8)}`,
  );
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
  const others = await gitLines(
    ["rev-parse", ...except(""), "--branches", ...except("*/"), "--remotes"],
    ownRepository(project),
  );
  const claimRepo = claimRepoOf(project, claim.claim_id);
  await withScratch(async (dir) => {
    const pack = join(dir, "branch.pack");
    const fault = await writePack(
      claimRepo,
      range(distinct(commit, tip), others),
      pack,
      MAX_PACK_BYTES,
    );
    if (fault !== undefined || countObjects(pack) === 0) return;
    await readPack(claimRepo, ["index-pack", "--stdin"], pack);
  });
}
