/** Decides whether an agent's commits may be delivered, from trusted objects alone. @module */

import { SUBMODULE_MODE } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { complaint } from "../../git/program.ts";
import { contentsPath, MAX_POINTER_BYTES, parsePointer } from "../../outputs/push/lfs.ts";
import {
  assertPushBytes,
  MAX_COMMIT_PARENTS,
  MAX_PUSH_COMMITS,
  refusal,
} from "../../outputs/push/limits.ts";
import { knownCommits } from "../../outputs/push/merges.ts";
import { sample } from "../../outputs/push/undelivered.ts";
import type { NewCommit, Screening } from "../../ports/delivery.ts";
import type { CheckoutView } from "../../protocol/types/mod.ts";
import {
  givenSecretsIn,
  likelySecretsIn,
  piecesOf,
  redacted,
  type Secret,
} from "../../safeguards/secrets.ts";
import { attributeOf } from "../land/trees.ts";
import { hasContents, storeIn } from "../lfs/contents.ts";
import { type Change, NO_MODE, range, type Repository } from "../repository.ts";

/**
 * The agent's commits, parents first. Throws `push_refused` unless they are whole, within the limits
 * and built on the branch's tip. These faults can be an effect of too little history.
 */
export async function newCommits(
  claimRepo: Repository,
  checkout: CheckoutView,
  head: Oid,
): Promise<NewCommit[]> {
  const args = ["rev-list", "--stdin", "--objects", "--no-object-names", "--parents"];
  const fresh = range([head], knownCommits(checkout));
  const walk = await claimRepo.try([...args, "--topo-order", "--reverse"], fresh);
  if (walk.code !== 0) {
    throw refusal(`The commit ${head} needs objects that are missing: ${complaint(walk.stderr)}`);
  }
  const objects = await claimRepo.describe(walk.stdout.toString().split("\n").filter(Boolean));
  const { blob: blobs = [], commit: found = [] } = Object.groupBy(objects, ({ type }) => type);
  const commits = found.map(({ oid, rest }) => ({ oid, parents: rest }));
  assertPushBytes(blobs.reduce((sum, { bytes }) => sum + bytes, 0));
  if (commits.length > MAX_PUSH_COMMITS) {
    throw refusal(`There are ${commits.length} new commits, and the limit is ${MAX_PUSH_COMMITS}`);
  }
  const wide = commits.find(({ parents }) => parents.length > MAX_COMMIT_PARENTS);
  if (wide) throw refusal(`The merge ${wide.oid} has more than ${MAX_COMMIT_PARENTS} parents`);

  const { commit, tip, tip: start = commit } = checkout;
  const descends = start === undefined ||
    // Each of these commits is in the history of `head`, so a child of the start settles the question.
    commits.some(({ parents }) => parents.includes(start)) || await claimRepo.contains(head, start);
  // The same pin again needs no push, as long as the branch still holds it.
  if (descends || head === commit && await claimRepo.contains(start, head)) return commits;
  const place = tip ? "the branch's tip" : "where the checkout started";
  throw refusal(`The commit ${head} does not descend from ${start}, ${place}`);
}

/**
 * Throws `push_refused` if a tree names another kind of object as a file. Git's checks of a pack and
 * its walks let that pass, and the repository that got it would fail `git fsck`.
 */
export async function assertBlobs(claimRepo: Repository, changes: Change[]): Promise<void> {
  const files = changes.filter(isFile);
  const objects = await claimRepo.describe(files.map(({ blob }) => blob));
  const odd = files.find((_, index) => objects[index]!.type !== "blob");
  if (odd) throw refusal(`The file ${JSON.stringify(odd.path)} is not sound: it has no blob`);
}

function isFile({ modes }: Change): boolean {
  return ![NO_MODE, SUBMODULE_MODE].includes(modes.at(-1)!);
}

/** What the agent must mend in commits that it was allowed to make, if anything. */
export async function whyUnfit(
  claimRepo: Repository,
  checkout: CheckoutView,
  commits: NewCommit[],
  changes: Change[],
  screening: Screening,
): Promise<string | undefined> {
  const known = knownCommits(checkout);
  const oids = commits.map(({ oid }) => oid);
  const secret = await findSecret(claimRepo, { commits: oids, changes, known }, screening);
  if (secret !== undefined) {
    return `${secret}. Rewrite your new commits so that none of them holds it: a later commit ` +
      "that deletes it is not enough. In a test, use a value that no service would take for a key";
  }
  const markers = await conflictMarkers(claimRepo, commits, changes, known);
  if (markers.length === 0) return undefined;
  const places = sample(markers);
  return `conflict markers are left in ${places}. Resolve each conflict, and commit. If a file is ` +
    "meant to have such lines, give it `conflict-marker-size=32` in .gitattributes";
}

const DEFAULT_MARKER_CHARS = 7;

/**
 * Where the first marker is in each file that the new commits changed, as the last of them has it. A
 * line that one of the `known` commits has in that file is not the agent's.
 */
async function conflictMarkers(
  repository: Repository,
  commits: NewCommit[],
  changes: Change[],
  known: Oid[],
): Promise<string[]> {
  const head = commits.at(-1)!.oid;
  // One command rules out nearly every push, and the files that were only moved.
  const search = ["-G", `^([<>|]{${DEFAULT_MARKER_CHARS}}|={${DEFAULT_MARKER_CHARS},}\r?$)`];
  const options = ["-r", "-z", "-m", "-M", "--root", "--name-only", "--no-commit-id", "--stdin"];
  const oids = commits.map(({ oid }) => oid);
  const names = await repository.run(["diff-tree", ...options, ...search], oids);
  const own = new Set(changes.map(({ path }) => path));
  const suspects = [...new Set(names.split("\0"))].filter((path) => own.has(path));
  if (suspects.length === 0) return [];
  const merges = commits.filter(({ parents }) => parents.length > 1).map(({ oid }) => oid);
  const resolved = (await repository.changesOf(merges))
    .filter(({ modes }) => !modes.includes(NO_MODE)).map(({ path }) => path);
  const markers: string[] = [];
  // This attribute is how a repository tells Git that shorter markers are a file's own text.
  for (const [path, set] of await attributeOf(repository, head, "conflict-marker-size", suspects)) {
    const size = /^[1-9]\d{0,3}$/.test(set) ? set : DEFAULT_MARKER_CHARS;
    // Unless a merge had to join the file, a row of equals signs is more likely to underline a heading.
    const middle = resolved.includes(path) ? `|^={${size}}\r?$` : "";
    const marker = new RegExp(`^(<{${size}}|>{${size}}|\\|{${size}})( |\r?$)${middle}`);
    const texts = await Promise.all([head, ...known].map((oid) => repository.textAt(oid, path)));
    const lines = texts[0]?.split("\n") ?? [];
    const old = [...new Set(texts.slice(1))].join("\n").split("\n");
    const spare = Map.groupBy(old.filter((line) => marker.test(line)), (line) => line.trimEnd());
    const index = lines.findIndex((line) => marker.test(line) && !spare.get(line.trimEnd())?.pop());
    if (index >= 0) markers.push(`${JSON.stringify(path)} at line ${index + 1}`);
  }
  return markers;
}

/** So many objects are in memory at once. */
const BATCH_OBJECTS = 64;

/**
 * Where the first credential is, in words that do not reveal it. Every version of a file counts, since
 * a later commit takes nothing out of the history. What a `known` commit has is not the agent's.
 * The contents of Git LFS files are in the stores of the Git directories in `nearby`.
 */
export async function findSecret(
  repository: Repository,
  { commits, changes, known }: { commits: Oid[]; changes: Change[]; known: Oid[] },
  { given, allowsLikely, message = "" }: Screening,
  nearby: string[] = [repository.gitDir],
): Promise<string | undefined> {
  const excused = new Set<string>();
  const search = async (text: string, path?: string): Promise<Secret | undefined> => {
    const mayBeLikely = !allowsLikely && path !== undefined && !text.includes("\0");
    const likely = mayBeLikely ? await likelySecretsIn(text, path) : [];
    for (const secret of [...givenSecretsIn(text, given), ...likely]) {
      if (!excused.has(secret.value) && !await isIn(repository, known, secret)) return secret;
      excused.add(secret.value);
    }
  };

  const files = changes.filter(isFile);
  const paths = [...new Map(files.map(({ blob, path }) => [blob, path]))];
  for (let at = 0; at < paths.length; at += BATCH_OBJECTS) {
    const batch = paths.slice(at, at + BATCH_OBJECTS);
    const bodies = await repository.readObjects(batch.map(([blob]) => blob));
    for (const [index, [, path]] of batch.entries()) {
      const [body, name] = [bodies[index]!, JSON.stringify(redacted(path, given))];
      const secret = await search(body.toString(), path);
      if (secret) return `${name} has ${secret.name} at line ${secret.line}`;
      // A large data file would keep secretlint busy for minutes, so that sees only the first piece.
      let pieces = 0;
      for (const piece of lfsContents(body, nearby)) {
        const stored = await search(piece, pieces++ === 0 ? path : undefined);
        if (stored) return `${name} has ${stored.name}`;
      }
    }
  }
  const bodies = await repository.readObjects(commits);
  const words = [...bodies, message, ...files.map(({ path }) => path)];
  const secret = await search(words.join("\n").replaceAll("\0", " "), "message");
  return secret && `a commit message or a file's name has ${secret.name}`;
}

/** What a blob stands for, if it is a pointer. Each copy counts, since any may be the one that is sent. */
function* lfsContents(blob: Uint8Array, nearby: string[]): Generator<string> {
  const pointer = blob.length <= MAX_POINTER_BYTES ? parsePointer(blob) : undefined;
  for (const store of nearby.map(storeIn)) {
    if (pointer && hasContents(store, pointer)) yield* piecesOf(contentsPath(store, pointer));
  }
}

/** Git searches line by line, and the longest line of a key is the one that no other key has. */
async function isIn(repository: Repository, commits: Oid[], { value }: Secret): Promise<boolean> {
  if (commits.length === 0) return false;
  const line = value.split(/\r?\n/).reduce((a, b) => b.length > a.length ? b : a);
  const args = ["grep", "--quiet", "--fixed-strings", "-f", "-", ...commits, "--"];
  return (await repository.try(args, line)).code === 0;
}
