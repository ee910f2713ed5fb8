import { Buffer } from "node:buffer";
import fs from "node:fs";
import { join } from "node:path";
import git from "isomorphic-git";
import { formatOf, hashObject } from "../../../git/objects/format.ts";
import { type IndexEntry, parseIndex, treeOfIndex } from "./index_file.ts";
import type { Objects } from "./objects.ts";

const MAX_REPORTED_PATHS = 5;
/** Each check reads the ignore files again, so a tree full of build products is only sampled. */
const MAX_IGNORE_CHECKS = 500;
const FILE_KIND_BITS = 0o170000;
const SYMLINK_MODE = 0o120000;
const SUBMODULE_MODE = 0o160000;
const EXECUTABLE_BIT = 0o100;

/** A few of the differences between a checkout and the tree of its HEAD. */
export async function uncommitted(
  dir: string,
  objects: Objects,
  headTree: string,
): Promise<string[]> {
  const format = formatOf(headTree);
  const indexPath = join(dir, ".git", "index");
  const indexedMs = Math.floor(fs.statSync(indexPath).mtimeMs);
  const entries = parseIndex(fs.readFileSync(indexPath), format);
  const hasModes = await git.getConfig({ fs, dir, path: "core.filemode" }) !== false;
  const found = treeOfIndex(entries, format) === headTree ? [] : ["changes added to the index"];

  const tracked = new Set<string>();
  for (const entry of entries) {
    const path = Buffer.from(entry.rawPath, "latin1").toString();
    tracked.add(path.normalize());
    // A name that is not UTF-8 cannot be given to the file system.
    if (entry.skipped || entry.mode === SUBMODULE_MODE || path.includes("\ufffd")) continue;
    if (!isModified(objects, `${dir}/${path}`, entry, indexedMs, hasModes)) continue;
    if (found.push(`${JSON.stringify(path)} (changed)`) === MAX_REPORTED_PATHS) return found;
  }
  for await (const path of untracked(dir, tracked)) {
    if (found.push(`${JSON.stringify(path)} (untracked)`) === MAX_REPORTED_PATHS) break;
  }
  return found;
}

function isModified(
  objects: Objects,
  path: string,
  entry: IndexEntry,
  indexedMs: number,
  hasModes: boolean,
): boolean {
  const stat = lstatOrNothing(path);
  if (stat === undefined || stat.isDirectory) return true;
  const modeBits = FILE_KIND_BITS | (stat.isFile ? EXECUTABLE_BIT : 0);
  // With `core.symlinks` off, Git writes a link as a file that holds its target.
  const standsForLink = entry.mode === SYMLINK_MODE && stat.isFile;
  if (hasModes && !standsForLink && ((stat.mode ?? entry.mode) ^ entry.mode) & modeBits) {
    return true;
  }
  // Git zeroes the size of an entry whose time it cannot trust.
  if (entry.size !== 0 && entry.size !== stat.size % 2 ** 32) return true;
  // A file written in the same instant as the index may have changed again since.
  const isSettled = entry.size === stat.size && entry.modifiedMs < indexedMs;
  if (isSettled && stat.mtime?.getTime() === entry.modifiedMs) return false;

  const content = stat.isSymlink ? Buffer.from(fs.readlinkSync(path)) : fs.readFileSync(path);
  const withLineFeeds = Buffer.from(content.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  const forms = [content, withLineFeeds];
  const format = formatOf(entry.oid);
  if (forms.some((body) => hashObject({ type: "blob", body }, format) === entry.oid)) return false;
  if (entry.size !== stat.size) return true;
  // A blob of another length went through a filter, such as Git LFS's, which cannot be run here.
  const storedBytes = objects.blobBytes(entry.oid);
  return forms.some(({ length }) => length === storedBytes);
}

function lstatOrNothing(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.lstatSync(path);
  } catch {
    return undefined;
  }
}

async function* untracked(dir: string, tracked: Set<string>): AsyncIterable<string> {
  const parents = new Set([...tracked].map((path) => path.slice(0, path.lastIndexOf("/") + 1)));
  for (const parent of parents) parents.add(parent.replace(/[^/]*\/$/, ""));
  const folders = [""];
  let checks = 0;
  for (const folder of folders) {
    for (const { name, isDirectory } of Deno.readDirSync(join(dir, folder))) {
      const path = (folder + name).normalize();
      if (name === ".git" || name.includes("\ufffd") || tracked.has(path)) continue;
      const filepath = isDirectory ? `${path}/` : path;
      if (!parents.has(filepath)) {
        if (checks++ === MAX_IGNORE_CHECKS) return;
        if (await git.isIgnored({ fs, dir, filepath })) continue;
      }
      if (isDirectory) folders.push(`${folder}${name}/`);
      else yield path;
    }
  }
}
