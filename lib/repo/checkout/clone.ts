/**
 * Builds an agent's repository. It gets packs of its own, with no hard link, alternate or remote,
 * so the agent cannot write through it and nothing that happens to the source can break it.
 *
 * @module
 */

import { homedir } from "node:os";
import { join } from "node:path";
import { branchRef } from "../../git/branch_name.ts";
import { finishAll, replaceFile } from "../../git/disk.ts";
import type { ObjectFormat } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { runGit, type Setting } from "../../git/program.ts";
import { remove } from "../../git/remove.ts";
import { NO_LFS_FILE } from "../../outputs/push/lfs.ts";
import type { Project } from "../../project/project.ts";
import { ignoring } from "../../protocol/errors.ts";
import type { Destination } from "../destination.ts";
import { obtain, type Offer, wholeHistory } from "../history.ts";
import { filterSettings, hasLfs } from "../lfs/transfer.ts";
import { completeCommits, ownSetting } from "../own.ts";
import { distinct, gitEnv, Repository, REPRISE } from "../repository.ts";
import { copyHistory } from "./copy.ts";

/** What to put in a checkout. */
interface ClonePlan {
  path: string;
  format: ObjectFormat;
  /** The local branch, and the name under which the agent commits. */
  branch: string;
  author: string;
  commit?: Oid;
  /** Commits that the agent may want to merge with, so a shallow history must reach them. */
  tip?: Oid;
  earlier?: Oid;
  /** The same goes for these, but one that its repository has lost is left out. */
  offers: Offer[];
  sparse?: string[];
  depth?: number;
}

/** Several checkouts may be under way, so one does not take every core of a large machine. */
const MAX_CHECKOUT_WORKERS = 4;

/** A checkout is disposable, so nothing in it is flushed or compressed hard. */
const WHILE_CLONING: Setting[] = [
  ["core.fsync", "none"],
  ["pack.compression", "1"],
  ["checkout.workers", String(Math.min(navigator.hardwareConcurrency, MAX_CHECKOUT_WORKERS))],
  ["checkout.thresholdForParallelism", "1000"],
];

/** How many commits more than `depth` are fetched, in turn, to find where the offers fork off. */
const DEEPER_COMMITS = [1, 4, 32, 256, 2_048];

/** Creates the repository and its work tree. Until an agent starts there, it can be trusted. */
export async function clone(destination: Destination, plan: ClonePlan): Promise<Repository> {
  const { isLocal, project } = destination;
  const { commit, tip, branch, depth } = plan;
  if (commit === undefined) return await init(project, plan);
  const headsWith = (offers: Offer[]): Oid[] =>
    distinct([commit, tip, ...offers.map((offer) => offer.commit)]);
  let offers = plan.offers.filter((offer) => offer.commit !== commit && offer.commit !== tip);
  if (isLocal) {
    // What the user's repository lacks is known at once, and a partial clone is asked for the rest.
    offers = await obtain(offers);
    await completeCommits(project, headsWith(offers));
  }
  if (depth !== undefined) {
    const shallow = await init(project, plan);
    const isEnough = await fetchShallow(shallow, destination, { ...plan, offers }, depth)
      .catch(ignoring("git_failed", "input_resolution"));
    if (isEnough) return await fillWorkTree(shallow, branch, commit).then(() => shallow);
  }
  const repository = await init(project, plan);
  const source = await wholeHistory(destination, distinct([tip, commit]));
  if (!isLocal) offers = await obtain(offers);
  if (source.shallow) replaceFile(repository.gitDir, "shallow", source.shallow);
  await finishAll([
    copyHistory(project, repository, source, headsWith(offers)),
    // The files are written from the source's objects, so they need not wait for the copy.
    fillWorkTree(repository.reading(source), branch, commit),
  ]);
  return repository;
}

/**
 * Fetches ever more history, until the start can be merged with all the other commits. False means
 * that only the whole history will do, as after a forced push.
 */
async function fetchShallow(
  repository: Repository,
  destination: Destination,
  { commit, tip, earlier, offers }: ClonePlan,
  depth: number,
): Promise<boolean> {
  const starts = distinct([commit, earlier, tip]);
  await destination.fetchShallow(repository, distinct([earlier, commit, tip]), depth);
  if (!await areRelated(repository, starts)) return false;
  if (offers.length === 0) return true;
  const heads = [...starts.map((commit) => ({ commit, destination })), ...offers];
  const commits = distinct(heads.map(({ commit }) => commit));
  const isEnough = async (): Promise<boolean> =>
    await repository.hasCommits(...commits) && await areRelated(repository, commits);
  for (const more of DEEPER_COMMITS) {
    if (await isEnough()) return true;
    for (const [source, some] of Map.groupBy(heads, ({ destination }) => destination)) {
      await source.fetchInto(repository, some.map(({ commit }) => commit), depth + more);
    }
  }
  return await isEnough();
}

async function areRelated(repository: Repository, [first, ...others]: Oid[]): Promise<boolean> {
  for (const other of others) {
    if ((await repository.mergeBases(first!, other)).length === 0) return false;
  }
  return true;
}

async function init(project: Project, plan: ClonePlan): Promise<Repository> {
  const { path, format, branch, author, sparse } = plan;
  remove(path);
  Deno.mkdirSync(path, { recursive: true });
  const env = { ...gitEnv(project), GIT_DEFAULT_REF_FORMAT: "files", GIT_LFS_SKIP_SMUDGE: "1" };
  const options = ["--template=", `--object-format=${format}`, `--initial-branch=${branch}`];
  const [ignored, isLfsInstalled] = await Promise.all([
    ignoredByUser(project),
    hasLfs(env),
    runGit(["init", "--quiet", ...options], { cwd: path, env }),
  ]);
  const gitDir = join(path, ".git");
  for (const inner of ["info", "hooks"]) Deno.mkdirSync(join(gitDir, inner));
  if (!isLfsInstalled) Deno.writeTextFileSync(join(gitDir, NO_LFS_FILE), "");
  // The push tool reads nothing outside the checkout, and must ignore what `git status` ignores.
  Deno.writeTextFileSync(join(gitDir, "info", "exclude"), ignored);
  const config = [
    '[filter "lfs"]',
    ...filterSettings(isLfsInstalled).map(([key, value]) => `${key.split(".").at(-1)} = ${value}`),
    // The checkout has no remote, so an old file may remain a pointer.
    "[lfs]\nskipdownloaderrors = true\nstorage = lfs",
    // These outrank the user's own settings, which could ask for a passphrase, forbid merging the tip,
    // start a process that outlives the agent, or choose an index that the push tool cannot read.
    `[user]\nname = ${author} (Reprise)\nemail = ${REPRISE.EMAIL}`,
    "[commit]\ngpgSign = false\n[tag]\ngpgSign = false",
    "[merge]\nff = true\nverifySignatures = false",
    "[gc]\nauto = 0\n[maintenance]\nauto = false",
    "[core]\nsplitIndex = false\nfsmonitor = false\n[index]\nversion = 2\nsparse = false\n",
  ];
  Deno.writeTextFileSync(join(gitDir, "config"), config.join("\n"), { append: true });
  const repository = new Repository({ gitDir, cwd: path, env, config: WHILE_CLONING });
  if (sparse !== undefined) {
    const mode = sparse.some((entry) => /^[!/]|[*?[]/.test(entry)) ? "--no-cone" : "--cone";
    await repository.run(["sparse-checkout", "set", mode, "--stdin"], sparse);
  }
  return repository;
}

/** The patterns of the user's global ignore file. */
async function ignoredByUser(project: Project): Promise<string> {
  const { XDG_CONFIG_HOME, HOME = homedir() } = project.env;
  const path = await ownSetting(project, "core.excludesFile", "--type=path") ??
    join(XDG_CONFIG_HOME || join(HOME, ".config"), "git", "ignore");
  // As in Git, a file that cannot be read ignores nothing.
  return await Deno.readTextFile(path).then((text) => `${text}\n`, () => "");
}

/** Makes the work tree and its branch those of a commit. */
export async function fillWorkTree(cloned: Repository, branch: string, commit: Oid): Promise<void> {
  await cloned.run(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]);
  cloned.setRef(branchRef(branch), commit);
}
