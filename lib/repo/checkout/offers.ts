/** The refs of a new checkout: the base and the pins that it is offered to merge, and tags. @module */

import { branchRef, isBranchName } from "../../git/branch_name.ts";
import { replaceFile } from "../../git/disk.ts";
import type { Oid } from "../../git/port.ts";
import { sha256 } from "../../protocol/canonical.ts";
import type { CheckoutView, Label } from "../../protocol/types/mod.ts";
import { type Listing, parseRefs, tipOf } from "../destination.ts";
import { ownCommit, ownRepository } from "../own.ts";
import { distinct, objectsOf, type Repository } from "../repository.ts";
import { collide } from "../target.ts";
import { copyCommits } from "./copy.ts";

/** Where a checkout has its base. */
export const BASE_REF = "refs/reprise/base";
const AFTER_REFS = "refs/reprise/after/";
const MAX_ID_CHARS_IN_REF = 80;
const REF_DIGEST_CHARS = 8;

/** The ref of a predecessor's pin. An id may be any text, and a ref may not. */
export function afterRef(id: Label): string {
  const plain = id.replace(/[^\w-]+/g, "-").slice(0, MAX_ID_CHARS_IN_REF);
  return AFTER_REFS + (plain === id ? id : `${plain}.${sha256(id).slice(0, REF_DIGEST_CHARS)}`);
}

/** Writes the refs of a checkout that is on `branch`, and says which of its offers arrived. */
export async function nameOffers(
  cloned: Repository,
  home: Listing,
  { commit, repository, base, after: pins = [] }: CheckoutView,
  branch: string,
): Promise<Pick<CheckoutView, "base" | "after">> {
  const start = commit!;
  // A checkout takes its objects either from the user's repository or from remotes.
  const hasTags = repository === undefined || !home.destination.isLocal;
  const refs = new Map(hasTags ? await copyTags(cloned, home) : []);
  if (!base || !home.defaults.includes(base.name)) await nameDefaults(refs, cloned, home, start);

  const offered = distinct([base?.commit, ...pins.map(({ commit }) => commit)]);
  const present = (await cloned.presentCommits(offered.filter((oid) => oid !== start))).add(start);
  const after = pins.map(({ work_id, commit, repository }) => {
    const ref = present.has(commit) ? afterRef(work_id) : undefined;
    if (ref !== undefined) refs.set(ref, commit);
    return { work_id, ref, commit, repository };
  });
  const named: Pick<CheckoutView, "base" | "after"> = after.length > 0 ? { after } : {};
  if (base !== undefined && present.has(base.commit)) {
    const { name, commit } = base;
    refs.set(BASE_REF, commit);
    const ownRef = ownRefOf(home, name);
    if (ownRef !== undefined && !collide(ownRef, branchRef(branch))) {
      if (!refs.has(`refs/tags/${name}`)) refs.set(ownRef, commit);
      // Scripts that find what has changed compare with the remote's branch, as they would in a clone.
      const tracking = `refs/remotes/origin/${name.replace(/^refs\/heads\//, "")}`;
      if (ownRef.startsWith("refs/heads/")) refs.set(tracking, commit);
    }
    const count = ["rev-list", "--count", `${start}..${commit}`];
    const ahead = commit === start ? 0 : Number(await cloned.run(count));
    named.base = { name, ref: BASE_REF, commit, ahead };
  }
  // One file holds them all, however many there are and whatever the file system makes of case.
  const lines = Array.from(refs, ([ref, id]) => `${id} ${ref}\n`);
  replaceFile(cloned.gitDir, "packed-refs", lines.join(""));
  return named;
}

/** The ref that lets the agent use the base's own name. A tag or a commit id needs none. */
function ownRefOf(home: Listing, name: string): string | undefined {
  if (!isBranchName(name)) return undefined;
  if (tipOf(home, name)) return branchRef(name);
  if (name.startsWith("refs/")) return /^refs\/(heads|remotes)\//.test(name) ? name : undefined;
  return name.includes("/") ? `refs/remotes/${name}` : undefined;
}

/**
 * Scripts find what has changed by comparing with `origin/main`, whatever the Work's base is. The
 * checkout has only its own history, so that ref names the commit at which the two parted.
 */
async function nameDefaults(
  refs: Map<string, Oid>,
  cloned: Repository,
  home: Listing,
  start: Oid,
): Promise<void> {
  const { isLocal, project } = home.destination;
  for (const name of home.defaults) {
    const ref = `refs/remotes/origin/${name}`;
    const tip = isLocal ? await ownCommit(project, ref) : tipOf(home, name);
    if (tip === undefined) continue;
    const isAtHand = isLocal && await ownCommit(project, start) !== undefined;
    const [parting = tip] = isAtHand ? await ownRepository(project).mergeBases(tip, start) : [];
    if (await cloned.hasCommits(parting)) refs.set(ref, parting);
  }
}

/** Copies the tags whose commits the checkout has, which `git describe` and many builds need. */
async function copyTags(cloned: Repository, home: Listing): Promise<[ref: string, id: Oid][]> {
  const { destination, destination: { isLocal, project } } = home;
  const { refs, tags } = isLocal
    ? parseRefs(await ownRepository(project).query(["show-ref", "--tags", "--dereference"]))
    : home;
  const commitOf = ([ref]: [string, Oid]): Oid => refs.get(ref)!;
  const present = await cloned.presentCommits([...tags].map(commitOf));
  const copied = [...tags].filter((tag) => present.has(commitOf(tag)));
  const annotated = distinct(copied.map(([, id]) => id)).filter((id) => !present.has(id));
  if (annotated.length === 0) return copied;
  if (isLocal) await copyCommits(cloned, objectsOf(project), annotated, [...present]);
  else await destination.fetchInto(cloned, annotated);
  return copied;
}
