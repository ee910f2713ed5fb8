/** Moves one branch from its expected head to a prepared commit. @module */

import { join } from "node:path";
import { branchRef } from "../../git/branch_name.ts";
import { finishAll } from "../../git/disk.ts";
import { onDisk } from "../../git/files.ts";
import { readLayout } from "../../git/local/repository.ts";
import { openSwap } from "../../git/local/swap.ts";
import { installPack } from "../../git/objects/store.ts";
import type { Oid, Publication, PushOutcome } from "../../git/port.ts";
import { isDeclined, isPath } from "../../git/remote/url.ts";
import { remove } from "../../git/remove.ts";
import { gitPush } from "../../git/system/push.ts";
import type { EffectOutcome } from "../../ports/delivery.ts";
import { expecting, RepriseError } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { ClaimId, PushOutput } from "../../protocol/types/mod.ts";
import { type Context, type Destination, forgeOf, openDestination } from "../destination.ts";
import { claimRepoOf, preparedRef, readMark } from "../kept/places.ts";
import { uploadAdmitted, uploadStored } from "../lfs/push.ts";
import { ownRepository } from "../own.ts";
import {
  distinct,
  DURABLE,
  objectsOf,
  PACK_OBJECTS,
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

const PASSING = ["remote_unreachable", "machine_fault"];

/** Makes a push that was prepared for the Claim, in this process or in one that has died. */
export async function push(
  context: Context,
  claim: ClaimId,
  item: PushOutput,
): Promise<EffectOutcome> {
  const claimRepo = claimRepoOf(context.project, claim);
  const commit = readMark(context.project, claim, preparedRef(item));
  if (commit === undefined) {
    return { kind: "rejected", detail: "The prepared commits are not on this machine" };
  }
  try {
    const destination = await openDestination(context, item.repository, "PUBLISH");
    // The contents of Git LFS files go first. If that fails, the branch has surely not moved.
    const unsent = await uploadAdmitted(destination, claimRepo).catch(expecting());
    if (unsent) {
      const isPassing = PASSING.includes(unsent.code);
      return { kind: "rejected", detail: toDetail(unsent.message), ...isPassing && { isPassing } };
    }
    if (item.commit === undefined) {
      const branch = item.branch.slice(item.remote ? `${item.remote}/`.length : 0);
      const request = await commitRequest(claimRepo, commit, { ...item, branch });
      return await forgeOf(context, "`sign: forge`").createCommit(request);
    }
    const direct = destination.isLocal ? sendLocally : sendToRemote;
    const send = item.remote === undefined ? direct : sendToUsersRemote;
    const outcome = await send(destination, claimRepo, commit, item);
    if (outcome.kind === "published") return { kind: "done" };
    if (outcome.kind === "unknown") return { kind: "unknown", detail: toDetail(outcome.cause) };
    // An earlier try may have outlived the process that started it.
    if (await destination.headOf(item.branch) === commit) return { kind: "done" };
    const reason = outcome.kind === "lost" ? "the branch moved" : outcome.reason;
    const remedy = LACKS_WORKFLOWS.test(reason) ? ` (${WORKFLOWS_REMEDY})` : "";
    const detail = toDetail(`"${item.branch}" refused the push${remedy}: ${reason}`);
    return { kind: "rejected", detail, ...isDeclined(reason) && { cause: "output_refused" } };
  } catch (error) {
    const { code, message } = expecting()(error);
    const detail = toDetail(message);
    if (PASSING.includes(code)) return { kind: "unknown", detail };
    return { kind: "rejected", detail, ...code === "branch_checked_out" && { cause: code } };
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
  const there = await home.remoteBranchOf(target, "push");
  if (there === undefined) {
    throw new RepriseError("remote_invalid", `"${target}" is not a branch of a remote`);
  }
  const { destination, branch } = there;
  if (home.isLocal) await uploadStored(destination, source, range([commit], distinct([known])));
  const outcome = await sendToRemote(destination, source, commit, { branch, expected });
  // This brings the commit into the user's repository, for `diff` and `revert`. They can do without.
  await home.headOf(target).catch(() => {});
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
  { project }: Destination,
  claimRepo: Repository,
  commit: Oid,
  { branch, expected }: PushOutput,
): Promise<Publication> {
  const own = ownRepository(project);
  const swap = openSwap(readLayout(own.gitDir), { env: own.call.env });
  const outgoing = join(claimRepo.gitDir, `outgoing-${crypto.randomUUID()}`);
  return await onDisk(own.gitDir, async () => {
    // This packs all that the commit needs and no ref of the user's reaches, even what the repository
    // has: Git may drop that copy at any moment. It fails if what the commit builds on has been pruned.
    // It can take long, so it is done before other writers are shut out.
    Deno.mkdirSync(outgoing);
    const tips = await own.lines(["rev-parse", "--branches", "--remotes", "--tags"]);
    const args = [...PACK_OBJECTS, "--revs", "--non-empty", join(outgoing, "new")];
    const names = await own.reading(objectsOf(claimRepo))
      .with({ config: [DURABLE, ["pack.indexVersion", "2"]] }).lines(args, range([commit], tips));
    return await swap({ branch, expected }, (disk) => ({
      oid: commit,
      store: () => finishAll(names.map((name) => installPack(disk, join(outgoing, `new-${name}`)))),
    }));
  }).finally(() => remove(outgoing));
}
