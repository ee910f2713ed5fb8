import { join } from "node:path";
import { isRepriseError, RepriseError } from "../../../protocol/errors.ts";
import type { CheckoutView, GitOid, PushDeclaration } from "../../../protocol/types/mod.ts";
import { readHead } from "../head.ts";
import { MAX_PUSH_BYTES } from "../limits.ts";
import { pathChangedByMerging } from "../merges.ts";
import { forbiddenPath } from "../paths.ts";
import { type Change, changesOf, historyOf, newCommits } from "./history.ts";
import { type Objects, openObjects } from "./objects.ts";
import { uncommitted } from "./status.ts";

/**
 * The checkout's HEAD, unless there is a fault that the agent can still mend. This is advice:
 * whatever cannot be read here is let through, because publication checks everything again.
 */
export async function inspectCheckout(
  checkout: CheckoutView,
  declaration: PushDeclaration,
): Promise<GitOid> {
  const gitdir = join(checkout.path, ".git");
  const head = readHead(gitdir);
  if (head === undefined) {
    throw refused("The checkout's HEAD does not name a commit", "commit your changes first");
  }
  using objects = openObjects(gitdir);
  for (const check of [assertCommitted, assertHistory]) {
    try {
      await check({ objects, head, checkout, declaration });
    } catch (error) {
      if (isRepriseError(error)) throw error;
    }
  }
  return head;
}

interface Inspection {
  objects: Objects;
  head: GitOid;
  checkout: CheckoutView;
  declaration: PushDeclaration;
}

async function assertCommitted({ objects, head, checkout }: Inspection): Promise<void> {
  const changes = await uncommitted(checkout.path, objects, objects.commit(head).tree);
  if (changes.length === 0) return;
  throw refused(
    `The checkout has uncommitted changes, such as ${changes.join(", ")}`,
    "see `git status`; commit them, remove them or list them in .git/info/exclude, and call again",
  );
}

async function assertHistory({ objects, head, checkout, declaration }: Inspection): Promise<void> {
  const base = checkout.tip ?? checkout.commit;
  if (head === base) return;
  const commits = newCommits(objects, head, checkout);
  if (commits === undefined) {
    throw refused(
      `HEAD does not descend from ${base}, ${
        checkout.tip ? "the branch's tip" : "where the checkout started"
      }`,
      `run \`git merge ${checkout.merge ?? base}\`, and call again`,
    );
  }
  const changes = commits.map((commit) => changesOf(objects, commit));
  assertPaths(declaration, changes.flat());
  if (commits.some((commit) => commit.parents.length > 1)) {
    const isForbidden = (path: string): boolean => forbiddenPath(declaration, path) !== undefined;
    const path = await pathChangedByMerging(historyOf(objects), checkout, head, isForbidden);
    if (path !== undefined) {
      throw refused(
        `A new commit changes ${JSON.stringify(path)}, which ${forbiddenPath(declaration, path)}`,
        "merge again, and keep what the other side did to that file",
      );
    }
  }
  assertSize(objects, changes.toReversed());
}

function assertPaths(declaration: PushDeclaration, changes: Change[]): void {
  for (const { path } of changes) {
    const cause = forbiddenPath(declaration, path);
    if (cause === undefined) continue;
    throw refused(
      `A new commit changes ${JSON.stringify(path)}, which ${cause}`,
      "rewrite your new commits so that none touches it; a later revert is not enough",
    );
  }
}

/** The commits come oldest first. A blob that only moved, or came back, is not new. */
function assertSize(objects: Objects, commits: Change[][]): void {
  const seen = new Set<string | undefined>();
  let bytes = 0;
  for (const changes of commits) {
    for (const { before } of changes) seen.add(before);
    for (const { after } of changes) {
      if (after !== undefined && !seen.has(after)) bytes += objects.blobBytes(after);
      seen.add(after);
      if (bytes <= MAX_PUSH_BYTES) continue;
      throw refused(
        `The new commits add at least ${bytes} bytes, and the limit is ${MAX_PUSH_BYTES}`,
        "rewrite them without the large files, or deliver them over several yields",
      );
    }
  }
}

function refused(message: string, hint: string): RepriseError {
  return new RepriseError("push_refused", message, hint);
}
