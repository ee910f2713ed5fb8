/**
 * A bundle is a directory with all that an agent has made: a pack of the commit that it staged, a
 * pack and a summary of what it left unstaged, and the contents of their Git LFS files. Trusted code
 * reads an agent's work from nothing else, so one machine and a workflow's jobs do it alike.
 *
 * The two packs are apart so that nothing made after the staged commit can spoil its delivery.
 *
 * @module
 */
import { join } from "node:path";
import { isBranchName } from "../../git/branch_name.ts";
import { listNames } from "../../git/files.ts";
import { isOid } from "../../git/locate.ts";
import { formatOf } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { remove } from "../../git/remove.ts";
import { isFileWithin, readHead, readReflog, readSmall } from "../../outputs/push/head.ts";
import { MAX_PACK_BYTES, refusal } from "../../outputs/push/limits.ts";
import { knownCommits } from "../../outputs/push/merges.ts";
import { readTips } from "../../outputs/push/undelivered.ts";
import type { Admitted, Screening, Unstaged } from "../../ports/delivery.ts";
import type { Project } from "../../project/project.ts";
import { expecting } from "../../protocol/errors.ts";
import { toDetail } from "../../protocol/text.ts";
import type { CheckoutView } from "../../protocol/types/mod.ts";
import { KEPT_BRANCH } from "../kept/places.ts";
import { copyNewContents } from "../lfs/contents.ts";
import { filterSettings, hasLfs } from "../lfs/transfer.ts";
import { distinct, gitEnv, range, type Repository } from "../repository.ts";
import { commitEdits } from "./edits.ts";
import { findSecret } from "./inspect.ts";
import { PACK_TOO_LARGE, writePack } from "./packs.ts";
import { isDirectory, withObjectsOf } from "./untrusted.ts";

const STAGED_PACK = "commits.pack";
/** Why there is no such pack. */
const STAGED_FAULT = "fault.txt";
const UNSTAGED_PACK = "undelivered.pack";
const UNSTAGED_SUMMARY = "undelivered.json";
/** A summary lists no more commits or paths than this. */
const MAX_LISTED = 100;

/** What a bundle says of the work that was not staged. */
export interface Summary extends Unstaged {
  /** The branches that hold all of it, by name. The first is where the agent left off. */
  branches: [name: string, commit: Oid][];
}

/** A bundle that is being written to `dir`. The checkout's objects are read through `scratch`. */
interface Packing {
  scratch: Repository;
  checkout: CheckoutView;
  dir: string;
  screening?: Screening;
}

/** The path of a pack that is fit to read, or why there is none. */
export type Pack = { path: string } | { fault: string };

/**
 * Writes a checkout's bundle to a directory. What cannot be packed is no error here: the bundle
 * records the cause, and whoever takes it in acts on that. A bundle that is to leave this machine is
 * given a `screening`, and then gets no pack that holds a credential.
 */
export async function writeBundle(
  project: Pick<Project, "env">,
  checkout: CheckoutView,
  staged: Oid | undefined,
  dir: string,
  screening?: Screening,
): Promise<void> {
  Deno.mkdirSync(dir, { recursive: true });
  const summary: Summary = { commits: [], edits: [], branches: [] };
  const gitDir = join(checkout.path, ".git");
  let stagedFault: string | undefined;
  if ([gitDir, join(gitDir, "objects")].every(isDirectory)) {
    const env = gitEnv(project);
    const any = checkout.commit ?? readHead(gitDir);
    const format = any === undefined ? "sha1" : formatOf(any);
    const config = [...filterSettings(await hasLfs(env)), ["lfs.storage", "lfs"] as const];
    await withObjectsOf(gitDir, format, { env, config }, async (scratch) => {
      const packing = { scratch, checkout, dir, screening };
      if (staged !== undefined) stagedFault = await pack(packing, [staged], STAGED_PACK);
      await packUnstaged(packing, stagedFault ? undefined : staged, summary);
    });
  } else {
    stagedFault = "it has no Git directory";
    const hasFiles = isDirectory(checkout.path) && listNames(checkout.path).length > 0;
    if (hasFiles) summary.fault = "the checkout has no Git directory";
  }
  if (staged && stagedFault) Deno.writeTextFileSync(join(dir, STAGED_FAULT), stagedFault);
  if (summary.branches.length > 0 || summary.fault !== undefined) {
    Deno.writeTextFileSync(join(dir, UNSTAGED_SUMMARY), JSON.stringify(summary));
  }
}

/** Writes a bundle of nothing but the commits that were admitted to a Claim's repository. */
export async function writeAdmitted(
  claimRepo: Repository,
  { commit, start }: Admitted,
  dir: string,
): Promise<void> {
  Deno.mkdirSync(dir);
  const fresh = range([commit], knownCommits(start));
  const fault = await writePack(claimRepo, fresh, join(dir, STAGED_PACK));
  if (fault !== undefined) throw refusal(fault);
  await copyNewContents(claimRepo, fresh, [claimRepo.gitDir], dir);
}

/** Fills the summary step by step, so that the commits are known even if the edits cannot be read. */
async function packUnstaged(
  packing: Packing,
  staged: Oid | undefined,
  summary: Summary,
): Promise<void> {
  const { scratch, checkout } = packing;
  const gitDir = join(checkout.path, ".git");
  const known = distinct([...knownCommits(checkout), staged]);
  const tips = [...readTips(gitDir)].filter(([, tip]) => !known.includes(tip));
  try {
    const commits = await commitsBeyond(scratch, tips.map(([, tip]) => tip), known);
    summary.commits = commits.slice(0, MAX_LISTED);
    const head = readHead(gitDir);
    const edits = await commitEdits({ scratch, dir: checkout.path, gitDir, head });
    const stashes = readReflog(gitDir, "refs/stash").toReversed()
      .map(({ oid }, index): [string, Oid] => [`stash-${index}`, oid]);
    summary.edits = [...stashes.length > 0 ? ["the stash"] : [], ...edits?.paths ?? []]
      .slice(0, MAX_LISTED);
    const others = tips
      .filter(([name, tip]) => commits.includes(tip) && !(edits && name === "HEAD"))
      .map(([name, tip]): [string, Oid] => [`branch/${name}`, tip]);
    const [first, ...rest] = [...edits ? [["", edits.commit] as const] : [], ...others, ...stashes];
    if (first === undefined) return;
    summary.branches = [[KEPT_BRANCH, first[1]], ...rest as Summary["branches"]];
    const heads = summary.branches.map(([, commit]) => commit);
    const fault = await pack(packing, heads, UNSTAGED_PACK);
    if (fault !== undefined) summary.fault = toDetail(fault);
  } catch (error) {
    // A fault of the machine says nothing of the checkout, and another try may pack it.
    summary.fault = toDetail(expecting("push_refused", "git_failed")(error).message);
  }
}

/** A ref that names no object holds nothing that could be lost. */
async function commitsBeyond(scratch: Repository, tips: Oid[], known: Oid[]): Promise<Oid[]> {
  if (tips.length === 0) return [];
  return await scratch.lines(["rev-list", "--ignore-missing", "--stdin"], range(tips, known));
}

/**
 * Packs what is new in some commits, and copies their Git LFS contents beside the pack. Returns why
 * it could not. The unstaged pack also holds what the agent merged, unless a shallow checkout lacks
 * some of that, so that it needs nothing but the start.
 */
async function pack(
  { scratch, checkout, dir, screening }: Packing,
  heads: Oid[],
  name: string,
): Promise<string | undefined> {
  const known = knownCommits(checkout);
  const fresh = range(heads, known);
  const withOffers = range(heads, distinct([checkout.commit, checkout.tip]));
  const stores = [join(checkout.path, ".git"), scratch.gitDir];
  const path = join(dir, name);
  const isWritten = name === UNSTAGED_PACK && !await writePack(scratch, withOffers, path);
  let fault = isWritten ? undefined : await writePack(scratch, fresh, path);
  const commits = screening && !fault ? await commitsBeyond(scratch, heads, known) : [];
  if (commits.length > 0) {
    const changes = await scratch.changesOf(commits);
    const secret = await findSecret(scratch, { commits, changes, known }, screening!, stores);
    fault = secret && toDetail(secret);
  }
  if (fault !== undefined) remove(path);
  else await copyNewContents(scratch, fresh, stores, dir);
  return fault;
}

/** The pack of the commit that was staged. */
export function stagedPack(dir: string): Pack {
  return packAt(join(dir, STAGED_PACK), readSmall(join(dir, STAGED_FAULT)));
}

/** The pack of what {@link readSummary} names. */
export function unstagedPack(dir: string): Pack {
  return packAt(join(dir, UNSTAGED_PACK));
}

function packAt(path: string, whyMissing = "its pack is missing"): Pack {
  if (isFileWithin(path, MAX_PACK_BYTES)) return { path };
  return { fault: isFileWithin(path, Infinity) ? PACK_TOO_LARGE : whyMissing };
}

/** A bundle's summary, unless nothing was left unstaged. An agent could have written it. */
export function readSummary(dir: string): Summary | undefined {
  const text = readSmall(join(dir, UNSTAGED_SUMMARY));
  if (text === undefined) return undefined;
  try {
    const { commits, edits, branches, fault }: Summary = JSON.parse(text);
    return {
      commits: commits.map(String).filter(isOid),
      edits: edits.map(String),
      branches: branches.map(([name, commit]): [string, Oid] => [String(name), String(commit)])
        .filter(([name, commit]) => isBranchName(name) && isOid(commit)),
      fault: fault === undefined ? undefined : toDetail(String(fault)),
    };
  } catch {
    return { commits: [], edits: [], branches: [], fault: `${UNSTAGED_SUMMARY} is malformed` };
  }
}
