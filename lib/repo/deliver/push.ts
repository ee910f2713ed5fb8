/** Moves one branch from its expected head to a prepared commit. @module */

import { join } from "node:path";
import { branchRef } from "../../git/branch_name.ts";
import { finishAll } from "../../git/disk.ts";
import { onDisk, readText } from "../../git/files.ts";
import { readLayout } from "../../git/local/repository.ts";
import { openSwap } from "../../git/local/swap.ts";
import { installPack } from "../../git/objects/store.ts";
import type { Oid, Publication, PushOutcome } from "../../git/port.ts";
import { isDeclined, isPath } from "../../git/remote/url.ts";
import { remove } from "../../git/remove.ts";
import { gitPush } from "../../git/system/push.ts";
import type { EffectOutcome } from "../../ports/delivery.ts";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { ClaimId, PushOutput } from "../../protocol/types/mod.ts";
import { borrowing } from "../checkout/copy.ts";
import {
  type Context,
  type Destination,
  forgeOf,
  headOf,
  openDestination,
  remoteBranchOf,
} from "../destination.ts";
import { claimRepoOf, preparedRef } from "../kept/claim_repo.ts";
import { storeIn } from "../lfs/contents.ts";
import { uploadsOf, uploadStored } from "../lfs/push.ts";
import { upload } from "../lfs/transfer.ts";
import {
  adjusted,
  distinct,
  DURABLE,
  gitLines,
  objectsOf,
  ownRepository,
  range,
  type Repository,
} from "../repository.ts";
import { commitRequest } from "./rewrite.ts";

/** A remote on this machine could be set to update its work tree, and does not flush by default. */
const CAREFUL_RECEIVER = "--receive-pack=git -c core.fsync=objects,reference " +
  "-c receive.denyCurrentBranch=refuse receive-pack";

/** GitHub says this even of a branch that is merely behind on `.github/workflows`. */
const LACKS_WORKFLOWS = /`?workflows?`? (permission|scope)/;
const WORKFLOWS_REMEDY = "give REPRISE_PUBLISH_TOKEN the Workflows permission, which a job's own " +
  "token cannot have, or merge the default branch into this one";

/** Makes a push that was prepared for the Claim, in this process or in one that has died. */
export async function push(
  context: Context,
  claim: ClaimId,
  item: PushOutput,
): Promise<EffectOutcome> {
  const claimRepo = claimRepoOf(context.project, claim);
  const commit = readText(join(claimRepo.gitDir, preparedRef(item)))?.trim();
  if (commit === undefined) {
    return { kind: "rejected", detail: "The prepared commits are not on this machine" };
  }
  const unsent = await sendLfs(context, claimRepo, item);
  if (unsent !== undefined) return unsent;
  try {
    const destination = await openDestination(context, item.repository, "PUBLISH");
    if (item.commit === undefined) {
      const branch = item.branch.slice(item.remote ? `${item.remote}/`.length : 0);
      const request = await commitRequest(claimRepo, commit, { ...item, branch });
      return await forgeOf(context, "`sign: forge`").createCommit(request);
    }
    const direct = destination.kind === "local" ? sendLocally : sendToRemote;
    const send = item.remote === undefined ? direct : sendToUsersRemote;
    const outcome = await send(destination, claimRepo, commit, item);
    if (outcome.kind === "published") return { kind: "done" };
    if (outcome.kind === "unknown") return { kind: "unknown", detail: toDetail(outcome.cause) };
    // An earlier try may have outlived the process that started it.
    if (await headOf(destination, item.branch) === commit) return { kind: "done" };
    const reason = outcome.kind === "lost" ? "the branch moved" : outcome.reason;
    const remedy = LACKS_WORKFLOWS.test(reason) ? ` (${WORKFLOWS_REMEDY})` : "";
    const detail = toDetail(`"${item.branch}" refused the push${remedy}: ${reason}`);
    return { kind: "rejected", detail, ...isDeclined(reason) && { cause: "output_refused" } };
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    const { code, message } = error;
    const detail = toDetail(message);
    if (code === "remote_unreachable" || code === "machine_fault") {
      return { kind: "unknown", detail };
    }
    return { kind: "rejected", detail, ...code === "branch_checked_out" && { cause: code } };
  }
}

/** Sends the contents of Git LFS files first. If that fails, the branch has surely not moved. */
async function sendLfs(
  context: Context,
  claimRepo: Repository,
  { repository }: PushOutput,
): Promise<EffectOutcome | undefined> {
  const pointers = uploadsOf(claimRepo);
  if (pointers.length === 0) return undefined;
  try {
    await upload(
      await openDestination(context, repository, "PUBLISH"),
      storeIn(claimRepo.gitDir),
      pointers,
    );
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    const isPassing = isRepriseError(error, "remote_unreachable", "machine_fault");
    return { kind: "rejected", detail: toDetail(error.message), ...isPassing && { isPassing } };
  }
}

/**
 * Pushes to a branch that is named like `origin/main`. Only the commit goes there, with its history.
 * `known` is a commit whose Git LFS files the remote has.
 */
export async function sendToUsersRemote(
  home: Destination,
  source: Repository,
  commit: Oid,
  { branch: target, expected }: Pick<PushOutput, "branch" | "expected">,
  known: Oid | undefined = expected,
): Promise<PushOutcome> {
  const there = await remoteBranchOf(home, target, "push");
  if (there === undefined) {
    throw new RepriseError("remote_invalid", `"${target}" is not a branch of a remote`);
  }
  const { destination, branch } = there;
  if (home.kind === "local") {
    await uploadStored(destination, source, range([commit], distinct(known)));
  }
  const outcome = await sendToRemote(destination, source, commit, { branch, expected });
  // This brings the commit into the user's repository, for `diff` and `revert`. They can do without.
  await headOf(home, target).catch(() => {});
  return outcome;
}

function sendToRemote(
  { client }: Destination,
  claimRepo: Repository,
  commit: Oid,
  { branch, expected }: Pick<PushOutput, "branch" | "expected">,
): Promise<PushOutcome> {
  const ref = branchRef(branch);
  // A new branch may start at a commit that no ref names any more, and Git would send it again.
  const negotiation = ["push.negotiate", String(expected === undefined)] as const;
  const call = { ...client.call, config: [...client.call.config ?? [], negotiation] };
  return gitPush({ ...client, call }, claimRepo.gitDir, commit, ref, [
    `--force-with-lease=${ref}:${expected ?? ""}`,
    ...isPath(client.url) || client.url.startsWith("file:") ? [CAREFUL_RECEIVER] : [],
  ]);
}

/**
 * `git push` would run the user's hooks, might update a work tree, and leaves a lock if it is
 * killed. So the objects are copied, and the ref is swapped the way the ledger's is.
 */
async function sendLocally(
  destination: Destination,
  claimRepo: Repository,
  commit: Oid,
  { branch, expected }: PushOutput,
): Promise<Publication> {
  const own = ownRepository(destination.project);
  const { gitDir } = own;
  const swap = openSwap(readLayout(gitDir), { env: own.env });
  const scratch = join(claimRepo.gitDir, `outgoing-${crypto.randomUUID()}`);
  try {
    return await onDisk(gitDir, async () => {
      // Packing can take long, so it is done before other writers are shut out.
      const packs = await packNewObjects(claimRepo, own, commit, scratch);
      return await swap({ branch, expected }, (disk) => ({
        oid: commit,
        store: () => finishAll(packs.map((pack) => installPack(disk, pack))),
      }));
    });
  } finally {
    remove(scratch);
  }
}

/**
 * Packs all that the commit needs and no ref of the user's reaches, even what the repository has:
 * Git may drop that copy at any moment. It fails if what the commit builds on has been pruned.
 * Returns the paths of the packs, less extension.
 */
async function packNewObjects(
  claimRepo: Repository,
  own: Repository,
  commit: Oid,
  dir: string,
): Promise<string[]> {
  Deno.mkdirSync(dir);
  const tips = await gitLines(["rev-parse", "--branches", "--remotes", "--tags"], own);
  const call = adjusted(borrowing(own, objectsOf(claimRepo.gitDir)), [
    DURABLE,
    ["pack.indexVersion", "2"],
  ]);
  const args = ["pack-objects", "--quiet", "--revs", "--window=0", "--non-empty"];
  const names = await gitLines([...args, join(dir, "new")], {
    ...call,
    stdin: range([commit], tips),
  });
  return names.map((name) => join(dir, `new-${name}`));
}
