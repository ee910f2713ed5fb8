/**
 * Finds changes that `git status` would surely show, since the server may not run Git. It is silent
 * where it cannot be sure, as about a file that goes through a filter and has kept its size.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { ifPresent } from "../../../git/files.ts";
import { formatOf, hashObject, SUBMODULE_MODE } from "../../../git/objects/format.ts";
import { nestedGitDir, readHead, readSmall } from "../head.ts";
import { Objects } from "./history.ts";

/** Each check reads the ignore files again, so a tree full of build products is only sampled. */
const MAX_IGNORE_CHECKS = 500;

/** The uncommitted changes of a work tree, each as its path and a word on its state. */
export async function* uncommitted(
  dir: string,
  gitDir: string,
  head: string,
): AsyncIterable<string> {
  using objects = new Objects(gitDir);
  const indexedMs = Deno.statSync(join(gitDir, "index")).mtime!.getTime();
  const { entries, tree } = parseIndex(readBytes(join(gitDir, "index")), head.length / 2);
  // Just after a commit the index is known to match it, and its trees need not be read.
  const committed = tree === objects.commit(head).tree
    ? undefined
    : new Map(objects.changesBetween(undefined, head).map((c) => [c.path, c.after!]));
  const isAdded = ({ path, oid, mode }: Indexed): boolean =>
    committed !== undefined &&
    (committed.get(path)?.oid !== oid() || committed.get(path)!.mode !== mode);
  const hasModes = !/filemode = false/i.test(readSmall(join(gitDir, "config")) ?? "");
  const tracked = new Set(entries.map(({ path }) => path));
  const note = (path: string, state: string): string => `${JSON.stringify(path)} (${state})`;

  for (const entry of entries) {
    const { path, oid, mode } = entry;
    if (isAdded(entry)) yield note(path, "added to the index");
    // A name that is not UTF-8 cannot be given to the file system.
    else if (entry.isSkipped || path.includes("\ufffd")) continue;
    else if (mode === SUBMODULE_MODE) {
      if (await hasChangedInside(join(dir, path), oid())) yield note(path, "changed inside");
    } else if (isChanged(objects, dir, entry, { indexedMs, hasModes })) yield note(path, "changed");
  }
  for (const path of committed?.keys() ?? []) if (!tracked.has(path)) yield note(path, "removed");
  for await (const path of untracked(dir, gitDir, tracked)) yield note(path, "untracked");
}

function isChanged(
  objects: Objects,
  dir: string,
  { path, mode, oid, size, modifiedMs }: Indexed,
  { indexedMs, hasModes }: { indexedMs: number; hasModes: boolean },
): boolean {
  const stat = ifPresent(() => Deno.lstatSync(`${dir}/${path}`));
  if (stat === undefined || stat.isDirectory) return true;
  const isExecutable = Boolean((stat.mode ?? 0) & 0o100);
  if (hasModes && stat.isFile && mode === (isExecutable ? "100644" : "100755")) return true;
  // Git zeroes the size of an entry whose time it cannot trust.
  if (size !== stat.size % 2 ** 32 && (size !== 0 || objects.blobBytes(oid()) === 0)) return true;
  // A file written in the same instant as the index may have changed again since.
  if (size !== 0 && stat.mtime?.getTime() === modifiedMs && modifiedMs < indexedMs) return false;
  const bytes = objects.blobBytes(oid());
  if (!stat.isFile || stat.size < bytes || stat.size > 2 * bytes) return false;
  const saved = readBytes(join(dir, path));
  // Of all conversions, only that of line ends can be undone here. Any other leaves the size apart.
  const body = saved.length === bytes
    ? saved
    : Buffer.from(saved.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  return body.length === bytes && hashObject({ type: "blob", body }, formatOf(oid())) !== oid();
}

function readBytes(path: string): Buffer {
  const { buffer, byteOffset, length } = Deno.readFileSync(path);
  return Buffer.from(buffer, byteOffset, length);
}

async function hasChangedInside(dir: string, commit: string): Promise<boolean> {
  const gitDir = nestedGitDir(dir);
  // Git never looks at files that are put into a submodule which was not downloaded.
  if (gitDir === undefined) return ifPresent(() => !Deno.readDirSync(dir).next().done) ?? true;
  if (readHead(gitDir) !== commit) return true;
  for await (const _change of uncommitted(dir, gitDir, commit)) return true;
  return false;
}

async function* untracked(
  dir: string,
  gitdir: string,
  tracked: Set<string>,
): AsyncIterable<string> {
  // A file system may spell an accent otherwise than Git does.
  const respelled = new Set<string>();
  const parents = new Set<string>();
  for (const path of tracked) {
    const normal = /^[ -~]*$/.test(path) ? path : path.normalize();
    if (normal !== path) respelled.add(normal);
    parents.add(normal.slice(0, normal.lastIndexOf("/") + 1));
  }
  for (const parent of parents) parents.add(parent.replace(/[^/]*\/$/, ""));
  const folders = [""];
  let checks = 0;
  for (const folder of folders) {
    for (const { name, isDirectory, isFile, isSymlink } of Deno.readDirSync(join(dir, folder))) {
      if (tracked.has(folder + name)) continue;
      const path = (folder + name).normalize();
      if (tracked.has(path) || respelled.has(path)) continue;
      if (name === ".git" || name.includes("\ufffd")) continue;
      const filepath = isDirectory ? `${path}/` : path;
      if (!parents.has(filepath)) {
        if (checks++ === MAX_IGNORE_CHECKS) return;
        const { default: fs } = await import("node:fs");
        const { isIgnored } = await import("isomorphic-git");
        if (await isIgnored({ fs, dir, gitdir, filepath })) continue;
      }
      if (isDirectory) folders.push(`${folder}${name}/`);
      else if (isFile || isSymlink) yield path;
    }
  }
}

/** Where the fields of an index entry start. Its flags follow the id. */
const AT = { seconds: 8, nanoseconds: 12, mode: 24, size: 36, oid: 40 };
const FLAG = { assumeValid: 0x8000, extended: 0x4000, skipWorktree: 0x4000 };
/** An extension starts with four letters and its length. */
const EXTENSION_HEADER_BYTES = 8;
/** The root's record in the cache of trees. Its count of entries is negative once it is out of date. */
const CACHED_ROOT = /^\0\d+ \d+\n/;
const MAX_CACHED_ROOT_BYTES = 32;

/** A tracked file as Git last saw it. */
interface Indexed {
  path: string;
  mode: string;
  /** It is seldom needed, and slow to spell out for every file. */
  oid(): string;
  size: number;
  modifiedMs: number;
  /** Git does not look at the work tree for this entry. */
  isSkipped: boolean;
}

/**
 * The entries of an index, and the tree that they make if Git has noted it. isomorphic-git reads only
 * version 2, and a sparse checkout has version 3.
 */
function parseIndex(bytes: Buffer, oidBytes: number): { entries: Indexed[]; tree?: string } {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const entries: Indexed[] = [];
  let at = 12;
  for (let left = view.getUint32(8); left > 0; left--) {
    const oidAt = at + AT.oid;
    const flagsAt = oidAt + oidBytes;
    const flags = view.getUint16(flagsAt);
    const more = flags & FLAG.extended ? view.getUint16(flagsAt + 2) : undefined;
    const start = flagsAt + (more === undefined ? 2 : 4);
    const end = bytes.indexOf(0, start);
    entries.push({
      path: bytes.toString("utf8", start, end),
      mode: view.getUint32(at + AT.mode).toString(8),
      oid: () => bytes.toString("hex", oidAt, flagsAt),
      size: view.getUint32(at + AT.size),
      modifiedMs: view.getUint32(at + AT.seconds) * 1000 +
        Math.floor(view.getUint32(at + AT.nanoseconds) / 1e6),
      isSkipped: Boolean(flags & FLAG.assumeValid || (more ?? 0) & FLAG.skipWorktree),
    });
    // One to eight NULs pad an entry to a multiple of eight bytes.
    at += (end - at + 8) & ~7;
  }
  const extension = bytes.toString("latin1", at, at + 4);
  // A split or a sparse index does not list every file, and says so in an extension.
  const isWhole = !/link|sdir/.test(extension) && !bytes.includes("sdir\0", at);
  if (view.getUint32(4) > 3 || !isWhole) throw new RangeError("The index has an unknown form");
  const cache = bytes.subarray(at + EXTENSION_HEADER_BYTES);
  return { entries, tree: extension === "TREE" ? cachedRoot(cache, oidBytes) : undefined };
}

function cachedRoot(cache: Buffer, oidBytes: number): string | undefined {
  const record = CACHED_ROOT.exec(cache.toString("latin1", 0, MAX_CACHED_ROOT_BYTES))?.[0];
  return record && cache.toString("hex", record.length, record.length + oidBytes);
}
