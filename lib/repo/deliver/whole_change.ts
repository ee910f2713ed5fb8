/** Compares all that a Work has done, over however many Claims, with the base that it is built on. @module */

import type { Buffer } from "node:buffer";
import type { Oid } from "../../git/port.ts";
import type { Examined, Started } from "../../ports/delivery.ts";
import type { Check } from "../../workers/checks.ts";
import { pinOf } from "../checkout/start.ts";
import { type Context, openDestination } from "../destination.ts";
import { addStartingCommits, locate, obtain } from "../history.ts";
import { createClaimRepo } from "../kept/places.ts";
import { landedOn } from "../land/own_change.ts";
import { Merger, withPathsOf } from "../land/trees.ts";
import { distinct, type Repository } from "../repository.ts";

/** The commit that a Work's change is measured from, and the paths that differ since. */
interface WholeChange {
  repository: Repository;
  fork: Oid;
  paths: string[];
}

/** A return is examined twice: once as it is taken in, and once it has passed its checks. */
const compared = new WeakMap<Started, { head: Oid; change: WholeChange | undefined }>();

/** Finds whether the Work, with `head` as its last commit, changes anything, and what it does to `checks`. */
export async function examine(
  context: Context,
  of: Started,
  head: Oid,
  checks: Check[],
): Promise<Examined> {
  if (head === of.start.base?.commit) return { isEmpty: true, weakenings: [] };
  const known = compared.get(of);
  const change = known?.head === head ? known.change : await wholeChange(context, of, head);
  compared.set(of, { head, change });
  const isEmpty = change?.paths.length === 0;
  if (change === undefined || isEmpty || checks.length === 0) return { isEmpty, weakenings: [] };
  const { repository, fork, paths } = change;
  const { examineChange } = await import("../../safeguards/check_files.ts");
  const [read, changed] = [fileReader(repository), new Set(paths)];
  const { restored, rewritten, weakenings } = await examineChange({
    paths,
    before: (path) => read(fork, path),
    after: (path) => read(changed.has(path) ? head : fork, path),
  }, checks);
  if (restored.length + rewritten.size === 0) return { isEmpty, weakenings };
  const tree = await withPathsOf(repository, head, fork, restored, rewritten);
  // A check may read the message.
  const { message } = await repository.readCommit(head);
  const commit = await repository.writeCommit(tree, [head], message);
  return { isEmpty, weakenings, withTargetsChecks: { commit, tree } };
}

/** Undefined if there is nothing to compare with, as in a repository that had no commit. */
async function wholeChange(
  context: Context,
  { claim, start }: Started,
  head: Oid,
): Promise<WholeChange | undefined> {
  const { base, commit, tip } = start;
  if (base === undefined || commit === undefined) return undefined;
  const destination = await openDestination(context, start.repository, "either");
  const repository = new Merger(createClaimRepo(context.project, claim, head), destination);
  const pathsSince = (from: Oid): Promise<string[]> => repository.changedPaths(from, head);
  // Most Work returns from its first Claim, which starts at the base and needs no history.
  if (commit === base.commit) return { repository, fork: commit, paths: await pathsSince(commit) };

  await addStartingCommits(repository, destination, distinct([commit, tip]), "whole");
  await obtain(await locate(context, destination, [base], "either"));
  const target = await landedOn(repository, base.commit, head, claim.landed_before ?? []);
  const [fork = base.commit] = await repository.mergeBases(target.standIn, head);
  const paths = await pathsSince(fork);
  // What a person had on the branch is theirs, unless it is to land with the Work.
  const isPersons = claim.land === undefined && !pinOf(claim);
  const own = new Set(isPersons ? await pathsSince(commit) : paths);
  return { repository, fork, paths: paths.filter((path) => own.has(path)) };
}

/** Reads each file once, and all that are asked for at the same moment with one run of Git. */
function fileReader(
  repository: Repository,
): (commit: Oid, path: string) => Promise<string | undefined> {
  const texts = new Map<string, Promise<string | undefined>>();
  let batch: { names: string[]; found: Promise<(Buffer | undefined)[]> } | undefined;
  const send = async (names: string[]): Promise<(Buffer | undefined)[]> => {
    await Promise.resolve();
    batch = undefined;
    return await repository.readObjects(names, "blob");
  };
  return (commit, path) => {
    // Git takes one name to a line.
    if (/[\r\n]/.test(path)) return repository.textAt(commit, path);
    const name = `${commit}:${path}`;
    if (!texts.has(name)) {
      const names = batch?.names ?? [];
      batch ??= { names, found: send(names) };
      const index = names.push(name) - 1;
      texts.set(name, batch.found.then((blobs) => blobs[index]?.toString()));
    }
    return texts.get(name)!;
  };
}
