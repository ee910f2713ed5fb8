/**
 * The repository that a Work's branch is in, and what it says about its branches.
 *
 * Git's transport is never pointed at the user's own repository, because `safe.directory` and the
 * settings for serving others would then refuse or hide what the user can plainly see.
 *
 * @module
 */
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { branchRef } from "../git/branch_name.ts";
import { branchHead, isCheckedOut, readLayout } from "../git/local/repository.ts";
import { locateRepository } from "../git/locate.ts";
import type { Oid } from "../git/port.ts";
import { checkRemoteUrl, isPath, placeOf } from "../git/remote/url.ts";
import { askRemote, remoteHead, type SystemClient, systemClient } from "../git/system/client.ts";
import type { BranchForge } from "../ports/branch_forge.ts";
import { isOwnHost, type Project, readingCredential, tokenOf } from "../project/project.ts";
import { RepriseError } from "../protocol/errors.ts";
import { OWN_BRANCHES } from "../protocol/names.ts";
import type { RepositoryName } from "../protocol/types/mod.ts";
import { ORIGIN_HEAD, ownRepository, ownSetting } from "./own.ts";
import { distinct, gitEnv, objectsOf, type Repository, scratchRepository } from "./repository.ts";

/** What every step of branch delivery is given. */
export interface Context {
  project: Project;
  forge?: BranchForge;
}

/** The token to use. A step that only reads, and runs both before and in publication, takes `either`. */
export type Credential = "QUEUE" | "CHECKOUT" | "PUBLISH" | "either";

/** Refs by their full names. */
export interface Refs {
  /** A tag stands for the commit behind it. */
  refs: Map<string, Oid>;
  /** What each symbolic ref stands for. */
  links: Map<string, string>;
  /** The id of each tag itself, which is not its commit's if it is annotated. */
  tags: Map<string, Oid>;
}

/** One listing of a destination. Only a remote's has its tags, and the commit of its HEAD. */
export interface Listing extends Refs {
  destination: Destination;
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

/** Makes `git for-each-ref` print what `git ls-remote --symref` would. */
const AS_REMOTE_LISTING = "--format=%(objectname)\t%(refname)" +
  "%(if)%(symref)%(then)\nref: %(symref)\t%(refname)%(end)" +
  "%(if)%(HEAD)%(then)\nref: %(refname)\tHEAD%(end)";

/** A repository, as one credential reaches it. */
export class Destination {
  constructor(
    readonly project: Project,
    /** The user's own repository is read and written directly, and any other through `git`. */
    readonly isLocal: boolean,
    readonly client: SystemClient,
    /** Absent for the queue's own repository. */
    readonly repository?: RepositoryName,
  ) {}

  /** Asks for the refs now. Those of `targets` that a remote has are listed as branches. */
  async list(targets: (string | undefined)[] = []): Promise<Listing> {
    const { isLocal, project, client } = this;
    const local = ["for-each-ref", AS_REMOTE_LISTING, "refs/heads/", ORIGIN_HEAD];
    const listing = isLocal
      ? await ownRepository(project).run(local)
      : await askRemote(client, ["ls-remote", "--symref", "--", client.url]);
    const { refs, links, tags } = parseRefs(listing.split("\n"));
    for (const target of distinct(targets).filter((name) => !refs.has(branchRef(name)))) {
      const head = await this.#remoteHeadOf(target);
      if (head !== undefined) refs.set(branchRef(target), head);
    }
    // The HEAD of a work tree is only where its user happens to be.
    const named = links.get(isLocal && !readLayout(project.gitDir).bare ? ORIGIN_HEAD : "HEAD")
      ?.replace(/^refs\/(heads|remotes\/origin)\//, "");
    const isNamed = named !== undefined && named !== project.branch;
    const defaults = isNamed ? [named] : await guessedDefaults(project);
    return { destination: this, refs, links, tags, defaults };
  }

  /** Asks the destination, or the remote that the name starts with, for one branch's head now. */
  async headOf(branch: string): Promise<Oid | undefined> {
    return await this.#storedHeadOf(branch) ?? await this.#remoteHeadOf(branch);
  }

  #storedHeadOf(branch: string): Promise<Oid | undefined> {
    const { isLocal, project, client } = this;
    if (!isLocal) return remoteHead(client, branchRef(branch));
    return branchHead(project.gitDir, branch, { env: gitEnv(project) });
  }

  /**
   * The user's repository gets the commit, so that every later step finds it there. No ref moves: one
   * under `refs/remotes` that moved unseen would defeat the user's own `--force-with-lease`.
   */
  async #remoteHeadOf(target: string): Promise<Oid | undefined> {
    const there = await this.remoteBranchOf(target);
    const head = there && await there.destination.#storedHeadOf(there.branch);
    if (there === undefined || head === undefined || !this.isLocal) return head;
    const own = ownRepository(this.project);
    if (!await own.hasCommits(head)) await there.destination.fetchInto(own, [head]);
    return head;
  }

  /**
   * The remote's branch that a target names, if it names one. As in Git, a local branch of that name
   * comes first. A local queue reaches the remote with the user's own credentials, and none of its
   * tokens. A shared queue can reach only the remote that holds it.
   */
  async remoteBranchOf(target: string, purpose?: "push"): Promise<RemoteBranch | undefined> {
    const { isLocal, project, client } = this;
    const [, remote, branch] = /^([^/]+)\/(.+)$/.exec(target) ?? [];
    if (!remote || !branch || target.startsWith(OWN_BRANCHES) || branch === project.branch) return;
    const named = await ownSetting(project, `remote.${remote}.url`);
    if (named === undefined || await this.#storedHeadOf(target) !== undefined) return;
    const absolute = (url: string): string => isPath(url) ? resolve(project.root, url) : url;
    if (!isLocal) {
      const isHome = placeOf(absolute(named)) === placeOf(client.url);
      return isHome ? { remote, branch, destination: this } : undefined;
    }
    const url = absolute(purpose && await ownSetting(project, `remote.${remote}.pushurl`) || named);
    checkRemoteUrl(url);
    return { remote, branch, destination: await openRemote(project, url) };
  }

  /** Whether someone has the branch checked out. That can be seen only on this machine. */
  async isInUse(branch: string): Promise<boolean> {
    const { url } = this.client;
    const path = url.startsWith("file:") ? fileURLToPath(url) : url;
    if (!isPath(path)) return false;
    const layout = readLayout(locateRepository(path).gitDir);
    return await isCheckedOut(layout, branch, { env: gitEnv(this.project) });
  }

  /** Fetches commits by id. It writes no ref, so nothing of the remote is left in the repository. */
  async fetchInto(repository: Repository, commits: Oid[], depth?: number): Promise<void> {
    const { isLocal, project, client } = this;
    // Earlier versions of the protocol serve only the heads of branches.
    const fetcher = repository.with(client.call)
      .with({ config: [["protocol.version", "2"], ["fetch.unpackLimit", "1"]] });
    const args = [
      ...["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"],
      ...depth === undefined ? [] : [`--depth=${depth}`],
      ...["--update-shallow", "--stdin", "--"],
    ];
    if (isLocal) {
      const { format } = readLayout(project.gitDir);
      using standIn = scratchRepository(project, format, objectsOf(project));
      const allowed = fetcher.with({ config: [["protocol.file.allow", "always"]] });
      await allowed.run([...args, standIn.gitDir], commits);
      return;
    }
    const { code, stderr } = await fetcher.try([...args, client.url], commits);
    if (code === 0) return;
    if (!/not our ref|unadvertised object/.test(stderr)) throw client.failure(stderr);
    throw new RepriseError("input_resolution", `${client.url} does not have ${commits.join(", ")}`);
  }

  /** Fetches the first commit to a depth, and the others as far back as that one. */
  async fetchShallow(into: Repository, [oldest, ...later]: Oid[], depth: number): Promise<void> {
    await this.fetchInto(into, [oldest!], depth);
    // Git tells a server only of the commits that a ref names.
    into.setRef("refs/reprise/start", oldest!);
    if (later.length > 0) await this.fetchInto(into, later);
  }
}

/** Opens the queue's own repository. */
export function openHome(
  project: Project,
  credential: Credential = "CHECKOUT",
): Promise<Destination> {
  return openDestination({ project }, undefined, credential);
}

/** Opens the queue's own repository, or the head repository of a pull request. */
export async function openDestination(
  context: Context,
  repository: RepositoryName | undefined,
  credential: Credential = "CHECKOUT",
): Promise<Destination> {
  const { project } = context;
  const url = repository === undefined
    ? project.url
    : forgeOf(context, `Reaching ${repository}`).repositoryUrl(repository);
  const name = credential === "either" ? readingCredential(project) : credential;
  const token = url && isOwnHost(project, url) ? tokenOf(project, name) : undefined;
  if (url !== undefined) checkRemoteUrl(url);
  const access = url === undefined ? {} : { token, gitDir: project.gitDir };
  const client = await clientOf(project, url ?? project.gitDir, access);
  return new Destination(project, url === undefined, client, repository);
}

/** Opens a remote with the user's own credentials. */
export async function openRemote(project: Project, url: string): Promise<Destination> {
  return new Destination(project, false, await clientOf(project, url, { gitDir: project.gitDir }));
}

/** Reaches an address with a token, and with the access settings of the repository at `gitDir`. */
export function clientOf(
  project: Project,
  url: string,
  access: { token?: string; gitDir?: string },
): Promise<SystemClient> {
  const cacheDir = join(project.stateDir, "branches");
  return systemClient({ kind: "remote", url, cacheDir, ...access }, { env: gitEnv(project) });
}

/** The forge, for a step that cannot do without one. */
export function forgeOf({ forge }: Context, purpose: string): BranchForge {
  if (forge !== undefined) return forge;
  const hint = 'Set "forge" in .reprise/config.jsonc';
  throw new RepriseError("config_invalid", `${purpose} needs a forge, and none is set up`, hint);
}

/** A branch's head in a listing. */
export function tipOf({ refs }: Refs, branch: string): Oid | undefined {
  return refs.get(branchRef(branch));
}

/** Reads a listing of refs, in which the commit behind an annotated tag follows the tag. */
export function parseRefs(lines: string[]): Refs {
  const { refs, links, tags }: Refs = { refs: new Map(), links: new Map(), tags: new Map() };
  for (const line of lines) {
    const [, link, value, name, peeled] = /^(ref: )?([^ \t]+)[ \t](.+?)(\^\{\})?$/s.exec(line) ??
      [];
    if (!name || !value) continue;
    (link ? links : refs).set(name, value);
    if (name.startsWith("refs/tags/") && !link && !peeled) tags.set(name, value);
  }
  return { refs, links, tags };
}

const guessed = new WeakMap<Project, string[]>();

/** Where nothing says which branch is the default, any of these is taken to be. */
async function guessedDefaults(project: Project): Promise<string[]> {
  const names = guessed.get(project) ??
    distinct(["main", "master", "trunk", await ownSetting(project, "init.defaultBranch")]);
  guessed.set(project, names);
  return names;
}
