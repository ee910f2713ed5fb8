/** The repository that a Work's branch is in, and what it says about its branches. @module */

import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { branchRef } from "../git/branch_name.ts";
import { isCheckedOut, readLayout } from "../git/local/repository.ts";
import { isOid, localHead, locateRepository } from "../git/locate.ts";
import { formatOf, type ObjectFormat } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { runGit, tryGit } from "../git/program.ts";
import { checkRemoteUrl, isPath, placeOf } from "../git/remote/url.ts";
import { askRemote, remoteHead, type SystemClient, systemClient } from "../git/system/client.ts";
import type { BranchForge } from "../ports/branch_forge.ts";
import { isOwnHost, type Project, readingCredential, tokenOf } from "../project/project.ts";
import { RepriseError } from "../protocol/errors.ts";
import { OWN_BRANCHES } from "../protocol/names.ts";
import type { RepositoryName } from "../protocol/types/mod.ts";
import {
  ORIGIN_HEAD,
  ownCommit,
  ownRefs,
  ownSetting,
  parseTags,
  type Refs,
  type Tag,
  withStandIn,
} from "./own.ts";
import {
  adjusted,
  distinct,
  gitEnv,
  ownRepository,
  presentCommits,
  range,
  replaceFile,
  type Repository,
} from "./repository.ts";

/** What every step of branch delivery is given. */
export interface Context {
  project: Project;
  forge?: BranchForge;
}

/** A repository, as one credential reaches it. */
export interface Destination {
  project: Project;
  /** The user's own repository is read and written directly, and any other through `git`. */
  kind: "local" | "remote";
  /** Absent for the queue's own repository. */
  repository?: RepositoryName;
  client: SystemClient;
}

/** The token to use. A step that only reads, and runs both before and in publication, takes `either`. */
export type Credential = "QUEUE" | "CHECKOUT" | "PUBLISH" | "either";

/** One listing of a destination. */
export interface Listing {
  format: ObjectFormat;
  /** Ids by full ref name. Only a remote's have its tags and HEAD among them. */
  refs: Map<string, Oid>;
  /** What each symbolic ref stands for. */
  links?: Map<string, string>;
  /** Only a remote's listing has them. */
  tags?: Map<string, Tag>;
  /** The branches that a worker must name before it may push to them. */
  defaults: string[];
}

/** A branch of one of the user's remotes, as a target such as `origin/main` names it. */
export interface RemoteBranch {
  remote: string;
  /** Its name on that remote. */
  branch: string;
  destination: Destination;
}

/** The forge, for a step that cannot do without one. */
export function forgeOf({ forge }: Context, purpose: string): BranchForge {
  if (forge !== undefined) return forge;
  const hint = 'Set "forge" in .reprise/config.jsonc';
  throw new RepriseError("config_invalid", `${purpose} needs a forge, and none is set up`, hint);
}

/** Opens the queue's own repository, or the head repository of a pull request. */
export async function openDestination(
  context: Context,
  repository: RepositoryName | undefined,
  credential: Credential,
): Promise<Destination> {
  const { project } = context;
  const url = repository === undefined
    ? project.url
    : forgeOf(context, `Reaching ${repository}`).repositoryUrl(repository);
  const name = credential === "either" ? readingCredential(project) : credential;
  const token = url && isOwnHost(project, url) ? tokenOf(project, name) : undefined;
  return { ...await connect(project, url, token), repository };
}

async function connect(project: Project, url?: string, token?: string): Promise<Destination> {
  if (url !== undefined) checkRemoteUrl(url);
  const client = await systemClient({
    kind: "remote",
    url: url ?? project.gitDir,
    token,
    cacheDir: join(project.stateDir, "branches"),
    gitDir: url && project.gitDir,
  }, { env: gitEnv(project) });
  return { project, kind: url === undefined ? "local" : "remote", client };
}

/**
 * The remote's branch that a target names, if it names one. As in Git, a local branch of that name
 * comes first. A local queue reaches the remote with the user's own credentials, and none of its
 * tokens. A shared queue can reach only the remote that holds it.
 */
export async function remoteBranchOf(
  home: Destination,
  target: string,
  purpose: "read" | "push" = "read",
): Promise<RemoteBranch | undefined> {
  const { kind, project } = home;
  const [, remote, branch] = /^([^/]+)\/(.+)$/.exec(target) ?? [];
  if (!remote || !branch || target.startsWith(OWN_BRANCHES) || branch === project.branch) return;
  const named = await ownSetting(project, `remote.${remote}.url`);
  if (named === undefined || await storedHeadOf(home, target) !== undefined) return;
  const absolute = (url: string): string => isPath(url) ? resolve(project.root, url) : url;
  if (kind === "remote") {
    const isHome = placeOf(absolute(named)) === placeOf(home.client.url);
    return isHome ? { remote, branch, destination: home } : undefined;
  }
  const url = purpose === "push" && await ownSetting(project, `remote.${remote}.pushurl`) || named;
  return { remote, branch, destination: await connect(project, absolute(url)) };
}

/** Asks the destination for its refs now. Those of `targets` that a remote has are listed as branches. */
export async function list(
  destination: Destination,
  targets: (string | undefined)[] = [],
): Promise<Listing> {
  const { kind, project } = destination;
  const { ids, links, tags } =
    await (kind === "local" ? ownRefs(project) : remoteRefs(destination));
  for (const target of distinct(...targets).filter((name) => !ids.has(branchRef(name)))) {
    const head = await remoteHeadOf(destination, target);
    if (head !== undefined) ids.set(branchRef(target), head);
  }
  const layout = readLayout(project.gitDir);
  // The HEAD of a work tree is only where its user happens to be.
  const named = links.get(kind === "local" && !layout.bare ? ORIGIN_HEAD : "HEAD")
    ?.replace(/^refs\/(heads|remotes\/origin)\//, "");
  const [anyOid] = ids.values();
  return {
    format: anyOid ? formatOf(anyOid) : layout.format,
    refs: ids,
    links,
    tags,
    defaults: named === undefined || named === project.branch
      ? await guessedDefaults(project)
      : [named],
  };
}

const guessed = new WeakMap<Project, string[]>();

/** Where nothing says which branch is the default, any of these is taken to be. */
async function guessedDefaults(project: Project): Promise<string[]> {
  const names = guessed.get(project) ??
    distinct("main", "master", "trunk", await ownSetting(project, "init.defaultBranch"));
  guessed.set(project, names);
  return names;
}

async function remoteRefs({ client }: Destination): Promise<Refs> {
  const listing = await askRemote(client, ["ls-remote", "--symref", "--", client.url]);
  const { ids, links }: Refs = { ids: new Map(), links: new Map() };
  const lines = listing.split("\n");
  for (const line of lines) {
    const [value = "", name = ""] = line.split("\t");
    // The commit behind a tag is listed after the tag, and takes its place.
    if (isOid(value)) ids.set(name.replace(/\^\{\}$/, ""), value);
    else links.set(name, value.replace(/^ref: /, ""));
  }
  return { ids, links, tags: parseTags(lines) };
}

/** Throws `push_refused` if a push to the branch would move another, which no check has seen. */
export function assertNoLink({ links }: Listing, branch: string): void {
  const other = links?.get(branchRef(branch));
  if (other === undefined) return;
  const message = `Cannot deliver to "${branch}": it is another name for ${other}`;
  throw new RepriseError("push_refused", message, "Submit the Work with another branch");
}

/** Asks the destination, or the remote that the name starts with, for one branch's head now. */
export async function headOf(destination: Destination, branch: string): Promise<Oid | undefined> {
  return await storedHeadOf(destination, branch) ?? await remoteHeadOf(destination, branch);
}

/**
 * The user's repository gets the commit, so that every later step finds it there. No ref moves: one
 * under `refs/remotes` that moved unseen would defeat the user's own `--force-with-lease`.
 */
async function remoteHeadOf(home: Destination, target: string): Promise<Oid | undefined> {
  const there = await remoteBranchOf(home, target);
  const head = there && await storedHeadOf(there.destination, there.branch);
  if (there === undefined || head === undefined || home.kind === "remote") return head;
  const own = ownRepository(home.project);
  if ((await presentCommits(own, [head])).size === 0) {
    await fetchInto(own, there.destination, [head]);
  }
  return head;
}

async function storedHeadOf(destination: Destination, branch: string): Promise<Oid | undefined> {
  const { kind, project, client } = destination;
  const head = kind === "local" ? localHead(project.gitDir, branch) : null;
  if (head !== null) return head;
  const ref = branchRef(branch);
  if (kind === "local") return (await ownRefs(project)).ids.get(ref);
  return await remoteHead(client, ref);
}

/** The commit that a Work's `base` names. */
export async function findBase(
  { kind, project }: Destination,
  { refs }: Listing,
  base: string,
): Promise<Oid | undefined> {
  if (kind === "local") return await ownCommit(project, base);
  const tracked = base.replace(`${project.config.remote}/`, "");
  const names = [`refs/heads/${base}`, `refs/tags/${base}`, base, `refs/heads/${tracked}`];
  return isOid(base) ? base : names.map((name) => refs.get(name)).find(Boolean);
}

/** Whether someone has the branch checked out. That can be seen only on this machine. */
export async function isInUse({ project, client }: Destination, branch: string): Promise<boolean> {
  const path = client.url.startsWith("file:") ? fileURLToPath(client.url) : client.url;
  if (!isPath(path)) return false;
  const layout = readLayout(locateRepository(path).gitDir);
  return await isCheckedOut(layout, branch, { env: gitEnv(project) });
}

/** Fetches commits by id. It writes no ref, so nothing of the remote is left in the repository. */
export async function fetchInto(
  repository: Repository,
  { kind, project, client }: Destination,
  commits: Oid[],
  depth?: number,
): Promise<void> {
  const call = adjusted({ ...repository, ...client.call, stdin: range(commits) }, [
    ...repository.config ?? [],
    // Earlier versions of the protocol serve only the heads of branches.
    ["protocol.version", "2"],
    ["fetch.unpackLimit", "1"],
  ], repository.env);
  const args = [
    ...["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"],
    ...depth === undefined ? [] : [`--depth=${depth}`],
    ...["--update-shallow", "--stdin", "--"],
  ];
  if (kind === "local") {
    const allowed = adjusted(call, [["protocol.file.allow", "always"]]);
    await withStandIn(project, (path) => runGit([...args, path], allowed));
    return;
  }
  const { code, stderr } = await tryGit([...args, client.url], call);
  if (code === 0) return;
  if (!/not our ref|unadvertised object/.test(stderr)) throw client.failure(stderr);
  throw new RepriseError("input_resolution", `${client.url} does not have ${commits.join(", ")}`);
}

/** Fetches the first commit to a depth, and the others as far back as that one. */
export async function fetchShallow(
  repository: Repository,
  destination: Destination,
  [oldest, ...later]: Oid[],
  depth: number,
): Promise<void> {
  if (oldest === undefined) return;
  await fetchInto(repository, destination, [oldest], depth);
  // Git tells a server only of the commits that a ref names.
  replaceFile(repository.gitDir, "refs/reprise/start", `${oldest}\n`);
  if (later.length > 0) await fetchInto(repository, destination, later);
}
