/**
 * Finds what an agent made and did not stage for a push, and writes it to a directory: a summary, a
 * pack, and the contents of its Git LFS files. That directory is all that keeping reads, so it works
 * alike beside the checkout and on another machine.
 *
 * @module
 */

import { join } from "node:path";
import { isBranchName } from "../git/branch_name.ts";
import { listNames } from "../git/files.ts";
import { isOid } from "../git/locate.ts";
import { formatOf, type ObjectFormat } from "../git/objects/format.ts";
import type { Oid } from "../git/port.ts";
import { remove } from "../git/remove.ts";
import { readHead, readReflog, readSmall } from "../outputs/push/head.ts";
import { knownCommits } from "../outputs/push/merges.ts";
import { readTips } from "../outputs/push/undelivered.ts";
import { isRepriseError } from "../protocol/errors.ts";
import { toDetail } from "../protocol/text.ts";
import type { CheckoutView } from "../protocol/types/mod.ts";
import { commitEdits } from "./edits.ts";
import { KEPT_BRANCH } from "./kept.ts";
import { copyNewContents } from "./lfs/contents.ts";
import { filterSettings, hasLfs } from "./lfs/program.ts";
import { MAX_PACK_BYTES } from "./limits.ts";
import { writePack } from "./packs.ts";
import { refusal } from "./refusal.ts";
import { adjusted, distinct, gitLines, range, type Repository } from "./repository.ts";
import { isDirectory, withObjectsOf } from "./untrusted.ts";

const SUMMARY_FILE = "undelivered.json";
/** Beside the summary: the objects that it names. */
export const UNDELIVERED_PACK = "undelivered.pack";
/** A summary lists no more commits or paths than this. */
const MAX_LISTED = 100;

/** What a checkout has beyond what it was given and what was staged. */
export interface Undelivered {
  /** The commits on HEAD and on local branches, newest first. */
  commits: Oid[];
  /** The paths of uncommitted edits, and any stash. */
  edits: string[];
  /** The branches that hold all of it, by name. The first is where the agent left off. */
  branches: [name: string, commit: Oid][];
  /** Why it could not be packed. */
  fault?: string;
}

/** How to look at a checkout. */
export interface Survey {
  /** The commit that the agent asked to push. */
  staged?: Oid;
  /** The environment in which Git runs. */
  env?: Record<string, string>;
  /** Packs the history of the starting commit too. */
  isWhole?: boolean;
}

/** Whether the path is the checkout itself, and not an export that stands in for it. */
export function isLive({ path }: CheckoutView): boolean {
  return isDirectory(join(path, ".git"));
}

/** The directory with the agent's HEAD and Git LFS store: its Git directory, or the export. */
export function agentDirOf(checkout: CheckoutView): string {
  return isLive(checkout) ? join(checkout.path, ".git") : checkout.path;
}

/** The commits that a finish would leave behind, from a checkout or its export. */
export async function undeliveredCommits(checkout: CheckoutView, staged?: Oid): Promise<Oid[]> {
  if (!isLive(checkout)) return readUndelivered(checkout.path)?.commits ?? [];
  const gitDir = join(checkout.path, ".git");
  const known = distinct(...knownCommits(checkout), staged);
  const tips = [...readTips(gitDir).values()].filter((tip) => !known.includes(tip));
  if (tips.length === 0) return [];
  return await withObjectsOf(
    gitDir,
    formatFor(checkout),
    (scratch) => beyond(scratch, tips, known),
  );
}

/** Writes what a checkout has not delivered to `outDir`. If that is nothing, nothing is written. */
export async function exportUndelivered(
  checkout: CheckoutView,
  outDir: string,
  survey: Survey,
): Promise<void> {
  if (!isDirectory(checkout.path) || listNames(checkout.path).length === 0) return;
  const found: Undelivered = { commits: [], edits: [], branches: [] };
  try {
    if (!isLive(checkout)) throw refusal("the checkout has no Git directory");
    await withObjectsOf(join(checkout.path, ".git"), formatFor(checkout), async (shown) => {
      const filter = filterSettings(await hasLfs(survey.env));
      const scratch = adjusted(shown, [...filter, ["lfs.storage", "lfs"]], survey.env);
      await collect(scratch, checkout, survey, found);
      if (found.branches.length > 0) await pack(scratch, checkout, survey, found, outDir);
    });
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    remove(join(outDir, UNDELIVERED_PACK));
    found.fault = toDetail(error.message);
  }
  if (found.branches.length === 0 && found.fault === undefined) return;
  Deno.writeTextFileSync(join(outDir, SUMMARY_FILE), JSON.stringify(found));
}

/** Fills `found` step by step, so that the commits are known even if the edits cannot be read. */
async function collect(
  scratch: Repository,
  checkout: CheckoutView,
  { staged }: Survey,
  found: Undelivered,
): Promise<void> {
  const gitDir = join(checkout.path, ".git");
  const known = distinct(...knownCommits(checkout), staged);
  const tips = [...readTips(gitDir)].filter(([, tip]) => !known.includes(tip));
  const commits = await beyond(scratch, tips.map(([, tip]) => tip), known);
  found.commits = commits.slice(0, MAX_LISTED);
  const tree = { scratch, dir: checkout.path, gitDir, head: readHead(gitDir) };
  const edits = await commitEdits(tree, formatFor(checkout));
  const stashes = readReflog(gitDir, "refs/stash").toReversed()
    .map(({ oid }, index): [string, Oid] => [`stash-${index}`, oid]);
  found.edits = [...stashes.length > 0 ? ["the stash"] : [], ...edits?.paths ?? []].slice(
    0,
    MAX_LISTED,
  );
  const others = tips.filter(([name, tip]) => commits.includes(tip) && !(edits && name === "HEAD"))
    .map(([name, tip]): [string, Oid] => [`branch/${name}`, tip]);
  const [first, ...rest] = [
    ...edits ? [["", edits.commit] as [string, Oid]] : [],
    ...others,
    ...stashes,
  ];
  if (first !== undefined) found.branches = [[KEPT_BRANCH, first[1]], ...rest];
}

async function pack(
  scratch: Repository,
  checkout: CheckoutView,
  { isWhole }: Survey,
  { branches }: Undelivered,
  outDir: string,
): Promise<void> {
  const heads = branches.map(([, commit]) => commit);
  const starts = distinct(checkout.commit, checkout.tip);
  const path = join(outDir, UNDELIVERED_PACK);
  let fault: string | undefined;
  // The less a pack leaves out, the less it depends on. A shallow checkout may not have it all.
  for (const known of [...isWhole ? [[]] : [], starts, knownCommits(checkout)]) {
    fault = await writePack(scratch, range(heads, known), path, MAX_PACK_BYTES);
    if (fault === undefined) break;
  }
  if (fault !== undefined) throw refusal(fault);
  const stores = [join(checkout.path, ".git"), scratch.gitDir];
  await copyNewContents(scratch, range(heads, knownCommits(checkout)), stores, outDir);
}

/** A ref that names no object holds nothing that could be lost. */
async function beyond(scratch: Repository, tips: Oid[], known: Oid[]): Promise<Oid[]> {
  if (tips.length === 0) return [];
  const stdin = range(tips, known);
  return await gitLines(["rev-list", "--ignore-missing", "--stdin"], { ...scratch, stdin });
}

function formatFor({ path, commit }: CheckoutView): ObjectFormat {
  const any = commit ?? readHead(join(path, ".git"));
  return any === undefined ? "sha1" : formatOf(any);
}

/** The summary in a directory, if it has one. On another machine, an agent could have written it. */
export function readUndelivered(dir: string): Undelivered | undefined {
  const text = readSmall(join(dir, SUMMARY_FILE));
  if (text === undefined) return undefined;
  try {
    const { commits, edits, branches, fault }: Undelivered = JSON.parse(text);
    return {
      commits: commits.map(String).filter(isOid),
      edits: edits.map(String),
      branches: branches.map(([name, commit]): [string, Oid] => [String(name), String(commit)])
        .filter(([name, commit]) => isBranchName(name) && isOid(commit)),
      fault: fault === undefined ? undefined : toDetail(String(fault)),
    };
  } catch {
    return { commits: [], edits: [], branches: [], fault: `${SUMMARY_FILE} is malformed` };
  }
}
