/**
 * Tells an agent about faults in its checkout while it can still mend them. This is advice: whatever
 * cannot be read here is let through, because publication checks everything again.
 *
 * @module
 */
import { join, posix } from "node:path";
import { exists } from "../../../git/files.ts";
import { SUBMODULE_MODE, type TreeChange } from "../../../git/objects/format.ts";
import { isRepriseError } from "../../../protocol/errors.ts";
import type { CheckoutView, GitOid, PushDeclaration } from "../../../protocol/types/mod.ts";
import { isFileWithin, nestedGitDir, readHead, readReflog, readRefs, wasMadeIn } from "../head.ts";
import { contentsPath, lfsRefusal, MAX_POINTER_BYTES, NO_LFS_FILE, parsePointer } from "../lfs.ts";
import { assertPushBytes, MAX_PUSH_LFS_BYTES, nestedRefusal, refusal } from "../limits.ts";
import { assertPaths, knownCommits } from "../merges.ts";
import { matches } from "../paths.ts";
import { abridged, type Leftovers, readTips, sample, SHORT_OID_CHARS } from "../undelivered.ts";
import { Objects } from "./history.ts";
import { uncommitted } from "./status.ts";

/** One more than a message names, so that it can say that there are more. */
const MAX_FOUND_EDITS = 6;

/** The checkout's HEAD, unless publication would refuse it or it lacks some of the agent's work. */
export async function inspectCheckout(
  checkout: CheckoutView,
  declaration: PushDeclaration,
): Promise<GitOid> {
  await assertRepositoryKept(checkout);
  const head = readHead(join(checkout.path, ".git"));
  if (head === undefined) {
    throw refusal("The checkout's HEAD does not name a commit", "commit your changes first");
  }
  const edits = await editsIn(checkout);
  if (edits.length > 0) {
    throw refusal(
      `The checkout has uncommitted changes, such as ${sample(edits)}`,
      "see `git status`; commit them, remove them or list them in .git/info/exclude, and call again",
    );
  }
  await asFarAsReadable(() => assertHistory(checkout, head, declaration));
  return head;
}

/** Refuses a checkout whose Git directory has been replaced, since nothing can be taken from it. */
export async function assertRepositoryKept({ path, commit }: CheckoutView): Promise<void> {
  const gitDir = join(path, ".git");
  await asFarAsReadable(() => {
    if (commit === undefined || !exists(join(gitDir, "objects"))) return;
    using objects = new Objects(gitDir);
    if (objects.has(commit)) return;
    throw refusal(
      `The checkout's .git has been replaced, and no longer has ${commit}, where it started`,
      'put the old .git back, or finish with "cancelled" so that a new Claim gets a new checkout',
    );
  });
}

/** What would stay behind if the Claim finished with `staged` as its push, in words for the agent. */
export async function inspectLeftovers(
  checkout: CheckoutView,
  staged: GitOid | undefined,
): Promise<Leftovers> {
  const gitDir = join(checkout.path, ".git");
  const commits = await asFarAsReadable(() => {
    using objects = new Objects(gitDir);
    const known = [...knownCommits(checkout), ...staged ? [staged] : []];
    return [...readTips(gitDir)].flatMap(([name, tip]) =>
      objects.commitsBeyond([tip], known).map(({ oid, message }) =>
        `${oid.slice(0, SHORT_OID_CHARS)} on ${name} ${JSON.stringify(message.split("\n")[0])}`
      )
    );
  });
  const stash = readReflog(gitDir, "refs/stash").length > 0 ? ["the stash"] : [];
  return {
    commits: abridged(commits ?? []),
    edits: abridged([...stash, ...await editsIn(checkout)]),
  };
}

async function editsIn({ path }: CheckoutView): Promise<string[]> {
  const edits: string[] = [];
  await asFarAsReadable(async () => {
    const gitDir = join(path, ".git");
    for await (const edit of uncommitted(path, gitDir, readHead(gitDir)!)) {
      if (edits.push(edit) === MAX_FOUND_EDITS) return;
    }
  });
  return edits;
}

async function asFarAsReadable<T>(look: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await look();
  } catch (error) {
    if (isRepriseError(error, "push_refused")) throw error;
  }
}

async function assertHistory(
  checkout: CheckoutView,
  head: GitOid,
  declaration: PushDeclaration,
): Promise<void> {
  using objects = new Objects(join(checkout.path, ".git"));
  const start = checkout.tip ?? checkout.commit;
  if (start !== undefined && !objects.mergeBases(start, head).includes(start)) {
    const place = checkout.tip ? "the branch's tip" : "where the checkout started";
    const hint = `run \`git merge ${checkout.merge ?? start}\`, and call again`;
    throw refusal(`HEAD does not descend from ${start}, ${place}`, hint);
  }
  const known = knownCommits(checkout);
  const commits = objects.commitsBeyond([head], known).toReversed();
  const changes = commits.flatMap((commit) => objects.changesOf(commit));
  await assertPaths(objects, checkout, declaration, commits, changes);
  const old = new Set(
    changes.flatMap(({ path, before }) =>
      before && known.some((oid) => objects.oidAt(oid, path) === before.oid) ? [before.oid] : []
    ),
  );
  const proposal = { objects, dir: checkout.path, head, known, changes, old };
  for (const check of [assertSize, assertSubmodules, assertLfs]) check(proposal);
}

/** The commit to push, and what the agent's commits changed. */
interface Proposal {
  objects: Objects;
  dir: string;
  head: string;
  /** The commits that the checkout was given. */
  known: string[];
  changes: TreeChange[];
  /** What those changes replaced of the given commits. A blob that only moved, or came back, is one. */
  old: Set<string>;
}

function assertSize({ objects, changes, old }: Proposal): void {
  const added = new Set(
    changes.flatMap(({ after }) => after && after.mode !== SUBMODULE_MODE ? [after.oid] : []),
  );
  const fresh = added.difference(old).values();
  assertPushBytes(fresh.reduce((sum, oid) => sum + objects.blobBytes(oid), 0));
}

/** Refuses a submodule that a clone could not fetch. Only publication can ask its remote. */
function assertSubmodules({ objects, dir, head, changes }: Proposal): void {
  for (const { path, after } of changes) {
    if (after?.mode !== SUBMODULE_MODE || objects.oidAt(head, path) !== after.oid) continue;
    const name = JSON.stringify(path);
    if (!objects.textAt(head, ".gitmodules").includes(path)) throw nestedRefusal(path);
    if (!isOnlyHere(join(dir, path), after.oid)) continue;
    throw refusal(
      `The submodule ${name} is at ${after.oid}, which was made here, so nobody else can fetch it`,
      "Reprise does not push submodules. Commit the submodule at a commit that its remote has, and " +
        "deliver your change to it in another way, such as a patch file",
    );
  }
}

/** Whether a commit was made in a nested repository, and none of its remotes is known to have it. */
function isOnlyHere(dir: string, commit: string): boolean {
  const gitDir = nestedGitDir(dir);
  if (gitDir === undefined || !wasMadeIn(gitDir, commit)) return false;
  using objects = new Objects(gitDir);
  return !objects.ancestorsOf([...readRefs(gitDir, "refs/remotes/").values()]).has(commit);
}

/** Refuses a file of Git LFS that a clone could not use. */
function assertLfs({ objects, dir, head, known, changes, old }: Proposal): void {
  const hasLfs = !exists(join(dir, ".git", NO_LFS_FILE));
  const sizes = new Map<string, number>();
  for (const { path, after } of changes) {
    if (!after?.mode.startsWith("100")) continue;
    const bytes = objects.blobBytes(after.oid);
    const pointer = bytes <= MAX_POINTER_BYTES ? parsePointer(objects.body(after.oid)) : undefined;
    if (pointer === undefined && (hasLfs || bytes === 0)) continue;
    const { isTracked, mentionsLfs } = attributesOf(objects, head, path);
    if (pointer && isFileWithin(contentsPath(join(dir, ".git", "lfs"), pointer), pointer.size)) {
      if (!mentionsLfs && objects.oidAt(head, path) === after.oid) {
        throw lfsRefusal(path, "untracked");
      }
      sizes.set(pointer.oid, pointer.size);
      const total = sizes.values().reduce((sum, size) => sum + size);
      if (total > MAX_PUSH_LFS_BYTES) throw lfsRefusal(path, "too_large");
    } else if (isTracked && !old.has(after.oid)) {
      if (!hasLfs) throw lfsRefusal(path, "unavailable");
      // The contents of an older version are not in the checkout, and the repository has them.
      const older = objects.ancestorsOf(known).values();
      if (!older.some((oid) => objects.oidAt(oid, path) === after.oid)) {
        throw lfsRefusal(path, "missing");
      }
    }
  }
}

/** What the .gitattributes files above a path say. Macros and quoted patterns are not followed. */
function attributesOf(
  objects: Objects,
  commit: string,
  path: string,
): { isTracked: boolean; mentionsLfs: boolean } {
  let mentionsLfs = false;
  for (let folder = path; folder !== ".";) {
    folder = posix.dirname(folder);
    const text = objects.textAt(commit, posix.join(folder, ".gitattributes"));
    mentionsLfs ||= text.includes("filter=lfs");
    const rules = [...text.matchAll(/^([^\s#]+)\s(?:.*\s)?([-!]filter|filter=\S+)/gm)];
    const rule = rules.findLast(([, pattern]) =>
      matches(
        pattern!.includes("/") ? pattern!.replace(/^\//, "") : `**/${pattern}`,
        posix.relative(`/${folder}`, `/${path}`),
      )
    );
    if (rule !== undefined) return { isTracked: rule[2] === "filter=lfs", mentionsLfs };
  }
  return { isTracked: false, mentionsLfs };
}
