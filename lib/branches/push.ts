/** Moves one branch from its expected head to a prepared commit. @module */

import { join } from "node:path";
import { branchRef } from "../git/branch_name.ts";
import { flush } from "../git/disk.ts";
import { ifPresent, listNames, onDisk, readText, storageError } from "../git/files.ts";
import { checkedOutError } from "../git/local/checked_out.ts";
import { readLayout } from "../git/local/layout.ts";
import { asOnlyWriter, swapRef } from "../git/local/swap.ts";
import { GIT_TIMEOUT_MS, type Oid, type Publication } from "../git/port.ts";
import { runGit } from "../git/program.ts";
import { isPath } from "../git/remote/url.ts";
import type { PushOutcome } from "../git/remote/writer.ts";
import { gitPush } from "../git/system/push.ts";
import { reftableRefs } from "../git/system/reftable.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";
import type { ClaimId, PushOutput } from "../protocol/types/mod.ts";
import type { EffectOutcome } from "../ports/delivery.ts";
import { type Context, type Destination, forgeOf, headOf, isInUse } from "./destination.ts";
import { openDestination } from "./destination.ts";
import { commitRequest } from "./forge_commit.ts";
import { holdOf, preparedRef } from "./hold.ts";
import { START_FILE } from "./kept.ts";
import { countObjects, readPack, writePack } from "./packs.ts";
import { adjusted, distinct, DURABLE, ownRepository, range } from "./repository.ts";
import { type Repository, withScratch } from "./repository.ts";

/** As in Git, fewer objects than this are stored loose, and more as a pack. */
const MIN_PACKED_OBJECTS = 100;
/** Some file systems round the time at which a directory changed. */
const MAX_FILE_TIME_ERROR_MS = 2_000;

/** A remote on this machine could be set to update its work tree, and does not flush by default. */
const CAREFUL_RECEIVER = "--receive-pack=git -c core.fsync=objects,reference " +
  "-c receive.denyCurrentBranch=refuse receive-pack";

/** Makes a push that was prepared for the Claim, in this process or in one that has died. */
export async function push(
  context: Context,
  claim: ClaimId,
  item: PushOutput,
): Promise<EffectOutcome> {
  const hold = holdOf(context.project, claim);
  const commit = readText(join(hold.gitDir, preparedRef(item)))?.trim();
  if (commit === undefined) {
    return { kind: "rejected", detail: "The prepared commits are not on this machine" };
  }
  try {
    if (item.commit === undefined) {
      const request = await commitRequest(hold, commit, item);
      return await forgeOf(context, "`sign: forge`").createCommit(request);
    }
    const destination = await openDestination(context, item.repository, "PUBLISH");
    const send = destination.kind === "local" ? sendLocally : sendToRemote;
    const outcome = await send(destination, hold, commit, item);
    if (outcome.kind === "published") return { kind: "done" };
    if (outcome.kind === "unknown") return { kind: "unknown", detail: toDetail(outcome.cause) };
    // An earlier try may have outlived the process that started it.
    if (await headOf(destination, item.branch) === commit) return { kind: "done" };
    const cause = outcome.kind === "lost" ? "the branch moved" : outcome.reason;
    return { kind: "rejected", detail: toDetail(`"${item.branch}" refused the push: ${cause}`) };
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    const kind = error.code === "remote_unreachable" ? "unknown" : "rejected";
    return { kind, detail: toDetail(error.message) };
  }
}

function sendToRemote(
  { client }: Destination,
  hold: Repository,
  commit: Oid,
  { branch, expected }: PushOutput,
): Promise<PushOutcome> {
  const ref = branchRef(branch);
  // A new branch may start at a commit that no ref names any more, and Git would send it again.
  const negotiation = ["push.negotiate", String(expected === undefined)] as const;
  const call = { ...client.call, config: [...client.call.config ?? [], negotiation] };
  return gitPush({ ...client, call }, hold.gitDir, commit, ref, [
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
  hold: Repository,
  commit: Oid,
  { branch, expected }: PushOutput,
): Promise<Publication> {
  const own = ownRepository(destination.project);
  const { gitDir } = own;
  await copyObjects(hold, own, commit, expected);
  const { format, sharedMode, reftable } = readLayout(gitDir);
  const stagingDir = `${gitDir}/reprise-writer/publish`;
  const disk = { objectsDir: `${gitDir}/objects`, stagingDir, format, sharedMode };
  const target = { gitDir, disk, timeoutMs: GIT_TIMEOUT_MS };
  const swap = reftable ? reftableRefs(gitDir, own).swapRef : swapRef;
  const move = { branch, expected, changes: new Map(), message: "", timeMs: 0 };
  const moved = async (): Promise<boolean> => await headOf(destination, branch) !== expected;
  return await onDisk(gitDir, () =>
    asOnlyWriter(target, moved, async () => {
      if (await isInUse(destination, branch)) throw checkedOutError(branch);
      return await swap(target, move, commit, () => Promise.resolve());
    }));
}

async function copyObjects(
  hold: Repository,
  own: Repository,
  commit: Oid,
  expected: Oid | undefined,
): Promise<void> {
  const known = distinct(expected, readText(join(hold.gitDir, START_FILE)) || undefined);
  const sinceMs = Date.now() - MAX_FILE_TIME_ERROR_MS;
  const durable = adjusted(own, [DURABLE]);
  const fault = await withScratch(async (dir) => {
    const pack = join(dir, "new.pack");
    return await writePack(hold, range([commit], known), pack) ??
      await readPack(
        durable,
        countObjects(pack) < MIN_PACKED_OBJECTS ? ["unpack-objects"] : ["index-pack", "--stdin"],
        pack,
      );
  });
  if (fault !== undefined) throw storageError(fault, own.gitDir);
  const objectsDir = join(own.gitDir, "objects");
  const changed = listNames(objectsDir).map((name) => join(objectsDir, name))
    .filter((dir) => Number(ifPresent(() => Deno.statSync(dir).mtime)) >= sinceMs);
  await Promise.all([
    // What the commits build on may have been pruned since, and no ref may point into a gap.
    runGit(["rev-list", "--objects", "--quiet", commit, "--not", "--branches"], own),
    flush([objectsDir, ...changed]),
  ]);
}
