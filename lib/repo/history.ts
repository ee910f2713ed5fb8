/**
 * Brings a destination's commits to this machine. The history of a remote is kept in a mirror, so
 * that each activation downloads only what is new.
 *
 * @module
 */
import { join } from "node:path";
import { initBare } from "../git/disk.ts";
import { exists, ifPresent, listNames } from "../git/files.ts";
import { formatOf } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { remove } from "../git/remove.ts";
import type { Project } from "../project/project.ts";
import { expecting, ignoring, RepriseError } from "../protocol/errors.ts";
import type { RepositoryName } from "../protocol/types/mod.ts";
import { type Context, type Credential, type Destination, openDestination } from "./destination.ts";
import { ownRepository } from "./own.ts";
import {
  objectsOf,
  type ObjectSource,
  PACK_OBJECTS,
  packFiles,
  range,
  type Repository,
  repositoryAt,
  scratchRepository,
} from "./repository.ts";

/** A ref in here vouches that the whole history of its commit has arrived. */
const WHOLE = "refs/whole";
const MAX_HISTORY_REFS = 256;
const MAX_HISTORY_PACKS = 32;

/** The last fetch into each mirror, so that activations which start together download once. */
const turns = new Map<string, Promise<unknown>>();

/** Kept commits build on these objects, so they are no part of the disposable cache. */
export function historyDir({ stateDir }: Project): string {
  return join(stateDir, "branches", "mirror.git");
}

/** The repository on this machine that holds a destination's history. */
function holderOf({ isLocal, project }: Destination): Repository {
  return repositoryAt(project, isLocal ? project.gitDir : historyDir(project));
}

function isAtHand({ isLocal, project }: Destination, commit: Oid): boolean {
  return isLocal || exists(join(historyDir(project), WHOLE, commit));
}

/** Objects on this machine that hold the commits with all their history. */
export async function wholeHistory(
  destination: Destination,
  commits: Oid[],
): Promise<ObjectSource> {
  const holder = holderOf(destination);
  if (destination.isLocal) return objectsOf(holder);
  const download = async (): Promise<void> => {
    // One at a time, as a server that serves only heads may bring a later commit with an earlier.
    for (const commit of commits) {
      if (isAtHand(destination, commit)) continue;
      initBare(holder.gitDir, formatOf(commit));
      await destination.fetchInto(holder, [commit]);
      holder.setRef(`${WHOLE}/${commit}`, commit);
      await tidy(holder);
    }
  };
  const turn = (turns.get(holder.gitDir) ?? Promise.resolve()).then(download, download);
  turns.set(holder.gitDir, turn);
  await turn;
  return objectsOf(holder);
}

/** Bounds the mirror's refs and packs. No object is ever dropped. */
async function tidy(mirror: Repository): Promise<void> {
  const refs = listNames(join(mirror.gitDir, WHOLE)).map((oid) => join(mirror.gitDir, WHOLE, oid));
  if (refs.length > MAX_HISTORY_REFS) {
    const age = (path: string): number => Number(ifPresent(() => Deno.statSync(path).mtime) ?? 0);
    refs.sort((a, b) => age(b) - age(a)).slice(MAX_HISTORY_REFS / 2).forEach(remove);
  }
  if (packFiles(objectsOf(mirror), ".pack").length <= MAX_HISTORY_PACKS) return;
  await mirror.try(["repack", "-d", "-n", "--quiet", "--geometric=2"]);
}

/** A scratch repository that can read some commits with their history. */
export async function openHistory(
  destination: Destination,
  ...commits: Oid[]
): Promise<Repository & Disposable> {
  const source = await wholeHistory(destination, commits);
  return scratchRepository(destination.project, formatOf(commits[0]!), source);
}

/**
 * Adds a commit that was made on this machine, less `known`, to what {@link wholeHistory} gives. In the
 * user's own repository no ref names it, so `git gc` drops it in time.
 */
export async function addToHistory(
  destination: Destination,
  from: Repository,
  commit: Oid,
  known: Oid[],
): Promise<void> {
  const holder = holderOf(destination);
  const pack = await from.bytes([...PACK_OBJECTS, "--revs", "--stdout"], range([commit], known));
  await holder.run(["unpack-objects", "-q"], pack);
  if (!destination.isLocal) holder.setRef(`${WHOLE}/${commit}`, commit);
}

/**
 * Gives a repository the commits that a checkout started with, from the destination and not from the
 * checkout. A cold machine downloads no history unless `extent` asks for it.
 */
export async function addStartingCommits(
  repository: Repository,
  destination: Destination,
  starts: Oid[],
  extent: "least" | "whole",
): Promise<void> {
  if (starts.length === 0) return;
  if (extent === "least" && !starts.every((commit) => isAtHand(destination, commit))) {
    // An older server gives a commit that is not a head only as part of a head's history.
    const fetching = destination.fetchShallow(repository, starts, 1);
    if (await fetching.catch(expecting("input_resolution")) === undefined) return;
  }
  repository.borrow(await wholeHistory(destination, starts.toReversed()));
  if ((await repository.try(["rev-list", "--no-walk", "--stdin"], starts)).code === 0) return;
  const present = await repository.presentCommits(starts);
  const lost = starts.filter((commit) => !present.has(commit));
  const named = (lost.length > 0 ? lost : starts).join(", ");
  throw new RepriseError("input_resolution", `The repository no longer has ${named}`);
}

/** A commit that a checkout is offered to merge, and where it can be fetched. */
export interface Offer {
  commit: Oid;
  destination: Destination;
}

/**
 * Finds where each commit is. A checkout takes its objects either from the user's repository or from
 * remotes, so a commit of the other kind is left out.
 */
export async function locate(
  context: Context,
  own: Destination,
  commits: ({ commit: Oid; repository?: RepositoryName } | undefined)[],
  credential: Credential,
): Promise<Offer[]> {
  const opened = new Map([[own.repository, own]]);
  const offers: Offer[] = [];
  for (const { commit, repository } of commits.filter((one) => one !== undefined)) {
    if (own.isLocal !== (repository === undefined && context.project.url === undefined)) continue;
    const destination = opened.get(repository) ??
      await openDestination(context, repository, credential);
    opened.set(repository, destination);
    offers.push({ commit, destination });
  }
  return offers;
}

/** Brings the offers' history to this machine. One that its repository has lost is left out. */
export async function obtain(offers: Offer[]): Promise<Offer[]> {
  const first = offers[0]?.destination;
  if (first?.isLocal) {
    const commits = offers.map(({ commit }) => commit);
    const present = await ownRepository(first.project).presentCommits(commits);
    return offers.filter(({ commit }) => present.has(commit));
  }
  const obtained: Offer[] = [];
  for (const offer of offers) {
    const downloading = wholeHistory(offer.destination, [offer.commit]);
    if (await downloading.catch(ignoring("input_resolution"))) obtained.push(offer);
  }
  return obtained;
}
