/**
 * Makes a commit of what an agent left uncommitted. `git add` would run Git inside the agent's
 * submodules, with their configuration, so the changes are listed and added by plumbing.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { join } from "node:path";
import { replaceFile } from "../../git/disk.ts";
import { ifPresent, listNames } from "../../git/files.ts";
import { readLayout } from "../../git/local/repository.ts";
import { formatOf, hashObject, SUBMODULE_MODE } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import type { Setting } from "../../git/program.ts";
import { remove } from "../../git/remove.ts";
import {
  isFileWithin,
  nestedGitDir,
  readHead,
  readRefs,
  readSmall,
  wasMadeIn,
} from "../../outputs/push/head.ts";
import { MAX_PACK_BYTES, refusal } from "../../outputs/push/limits.ts";
import { distinct, identity, range, type Repository, REPRISE } from "../repository.ts";
import { isDirectory, withObjectsOf } from "./untrusted.ts";

/** What `git init` found out about the file system. These name no program, so they can be believed. */
const FILE_SYSTEM = /^\s*(filemode|symlinks|ignorecase|precomposeunicode) = (true|false)$/gim;
/** Git takes a nested repository for a plain directory if the index has a file in it. */
const PLACEHOLDER = ".reprise-placeholder";
const MAX_NESTING_LEVELS = 8;

/** An agent's work tree, and the trusted repository through which Git sees it. */
interface WorkTree {
  scratch: Repository;
  dir: string;
  gitDir: string;
  head: Oid | undefined;
}

/** How a work tree differs from its HEAD. Paths are bytes, one to a character. */
interface Differences {
  /** Paths at which the index differs from HEAD. */
  staged: string[];
  /** Paths at which the work tree differs from the index. */
  unstaged: string[];
  /** Nested repositories and submodules whose files are nowhere else. */
  nested: string[];
}

/**
 * A commit on HEAD with every file that is not ignored, and the paths that it changes. Undefined
 * means that there are no edits. The files of a nested repository become plain files.
 */
export async function commitEdits(
  tree: WorkTree,
): Promise<{ commit: Oid; paths: string[] } | undefined> {
  const indexed = await openIndex(tree);
  let found = await differences(tree, indexed, 0);
  const paths = [...new Set(Object.values(found).flat())].map(decoded);
  if (paths.length === 0) return undefined;
  const { format } = readLayout(indexed.gitDir);
  const empty = hashObject({ type: "blob", body: Buffer.alloc(0) }, format);
  for (let level = 0; found.nested.length > 0 && level < MAX_NESTING_LEVELS; level++) {
    const entries = found.nested.map((path) => `100644 ${empty}\t${path}/${PLACEHOLDER}`);
    await indexed.run(["update-index", "-z", "--index-info"], encoded(entries));
    found = await differences(tree, indexed, 0);
  }
  assertSize(tree.dir, found.unstaged);
  const update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
  await indexed.run(update, encoded(found.unstaged));
  // The time is the checkout's own, so that the same edits make the same commit again.
  const DATE = (Deno.lstatSync(tree.gitDir).mtime ?? new Date()).toISOString();
  const commit = await indexed.with({ env: identity({ ...REPRISE, DATE }) })
    .writeCommit(await indexed.run(["write-tree"]), distinct([tree.head]), "Uncommitted edits\n");
  return { commit, paths };
}

/** The agent's index spares hashing every file. If it lies, only the agent's own edits are missed. */
async function openIndex({ scratch, dir, gitDir, head }: WorkTree): Promise<Repository> {
  const found = (readSmall(join(gitDir, "config")) ?? "").matchAll(FILE_SYSTEM);
  const settings = Array.from(found, ([, key, value]): Setting => [`core.${key}`, value!]);
  // The first makes Git look at a file that was written outside a sparse checkout.
  settings.push(["core.sparseCheckout", "true"], ["core.splitIndex", "false"], [
    "core.safecrlf",
    "false",
  ]);
  const indexed = scratch.with({ cwd: dir, config: settings, env: { GIT_WORK_TREE: dir } });
  replaceFile(scratch.gitDir, "info/exclude", readSmall(join(gitDir, "info", "exclude")) ?? "");
  const [from, to] = [join(gitDir, "index"), join(scratch.gitDir, "index")];
  const isSplit = listNames(gitDir).some((name) => name.startsWith("sharedindex."));
  if (isFileWithin(from, MAX_PACK_BYTES) && !isSplit) {
    Deno.copyFileSync(from, to);
    // Git reads again any file that is as new as the index, so the copy must be no newer.
    const { mtime } = Deno.lstatSync(from);
    Deno.utimeSync(to, mtime!, mtime!);
  } else if (head !== undefined) {
    remove(to);
    await indexed.run(["read-tree", head]);
  }
  return indexed;
}

async function differences(tree: WorkTree, git: Repository, level: number): Promise<Differences> {
  const list = async (...args: string[]): Promise<string[]> =>
    (await git.bytes(args)).toString("latin1").split("\0").filter(Boolean);
  const compare = ["diff-index", "--cached", "--ignore-submodules=none", "--name-only"];
  const [staged, rows] = await Promise.all([
    tree.head === undefined ? list("ls-files", "-z") : list(...compare, "-z", tree.head, "--"),
    list("ls-files", "-z", "-t", "--stage", "--modified", "--others", "--exclude-standard"),
  ]);
  const unstaged = new Set<string>();
  const nested: string[] = [];
  for (const row of rows) {
    const [, tag, mode, oid, path = ""] = /^(.) (?:(?<!\? )(\d+) (\w+) \d\t)?(.*)$/s.exec(row)!;
    if (tag === "?" && path.endsWith("/")) nested.push(path.slice(0, -1));
    else if (tag === "?" || tag === "C") unstaged.add(path);
    else if (mode === SUBMODULE_MODE) {
      if (await hasOwnWork(tree.scratch, join(tree.dir, decoded(path)), oid!, level)) {
        nested.push(path);
      }
    }
  }
  return { staged, unstaged: [...unstaged], nested };
}

/** Whether a submodule's directory has edits, or commits that none of its remotes is known to have. */
async function hasOwnWork(
  outer: Repository,
  dir: string,
  pinned: Oid,
  level: number,
): Promise<boolean> {
  if (!isDirectory(dir) || listNames(dir).length === 0) return false;
  const gitDir = nestedGitDir(dir);
  if (gitDir === undefined || level === MAX_NESTING_LEVELS) return true;
  const head = readHead(gitDir)!;
  return await withObjectsOf(gitDir, formatOf(head), outer.call, async (scratch) => {
    const made = [head, pinned].filter((commit) => wasMadeIn(gitDir, commit));
    const unpushed = range(made, [...readRefs(gitDir, "refs/remotes/").values()]);
    const walk = ["rev-list", "--max-count=1", "--stdin"];
    if (made.length > 0 && await scratch.answer(walk, unpushed) !== "") return true;
    const tree = { scratch, dir, gitDir, head };
    const found = await differences(tree, await openIndex(tree), level + 1);
    return Object.values(found).flat().length > 0;
  });
}

function assertSize(dir: string, paths: string[]): void {
  const sizes = paths.map((path) => ifPresent(() => Deno.lstatSync(join(dir, decoded(path))).size));
  const bytes = sizes.reduce((sum: number, size = 0) => sum + size, 0);
  if (bytes <= MAX_PACK_BYTES) return;
  throw refusal(`the edited files have ${bytes} bytes, and the limit is ${MAX_PACK_BYTES}`);
}

function encoded(rows: string[]): Buffer {
  return Buffer.from(rows.map((row) => `${row}\0`).join(""), "latin1");
}

function decoded(path: string): string {
  return Buffer.from(path, "latin1").toString();
}
