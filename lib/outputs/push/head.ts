/** Reads a checkout's refs from files that an agent may have made anything of. @module */

import { join, resolve } from "node:path";
import { isBranchName } from "../../git/branch_name.ts";
import { ifPresent } from "../../git/files.ts";
import { isOid } from "../../git/locate.ts";
import type { Oid } from "../../git/port.ts";
import { MAX_REF_FILE_BYTES } from "./limits.ts";

const MAKING =
  /^(commit|cherry-pick|revert|am\b)|\((pick|reword|squash|fixup|continue)\)|Merge made/;

/** What a Git directory says that its HEAD is. */
export function readHead(gitDir: string): Oid | undefined {
  const head = readSmall(join(gitDir, "HEAD")) ?? "";
  const ref = head.replace(/^ref: /, "");
  if (!ref.startsWith("refs/") || !isBranchName(ref)) return isOid(head) ? head : undefined;
  const oid = readSmall(join(gitDir, ref)) ?? packedRefs(gitDir).get(ref) ?? "";
  return isOid(oid) ? oid : undefined;
}

/** The refs below a prefix such as `refs/heads/`, by the rest of their names. */
export function readRefs(gitDir: string, prefix: string): Map<string, Oid> {
  const refs = new Map([...packedRefs(gitDir)].filter(([name]) => name.startsWith(prefix)));
  const folders = [prefix];
  for (const folder of folders) {
    for (const entry of ifPresent(() => [...Deno.readDirSync(join(gitDir, folder))]) ?? []) {
      const name = folder + entry.name;
      if (entry.isDirectory) folders.push(`${name}/`);
      else refs.set(name, readSmall(join(gitDir, name)) ?? "");
    }
  }
  const sound = [...refs].filter(([name, oid]) => isOid(oid) && isBranchName(name));
  return new Map(sound.map(([name, oid]) => [name.slice(prefix.length), oid]));
}

function packedRefs(gitDir: string): Map<string, string> {
  const rows = (readSmall(join(gitDir, "packed-refs")) ?? "").matchAll(/^(\w+) (.+)$/gm);
  return new Map(Array.from(rows, ([, oid, name]) => [name!, oid!]));
}

/** What a ref has pointed at, oldest first, with Git's note of how it came to. */
export function readReflog(gitDir: string, ref: string): { oid: Oid; action: string }[] {
  const rows = (readSmall(join(gitDir, "logs", ref)) ?? "").matchAll(
    /^\w+ (\w+) [^\t\n]*\t?(.*)/gm,
  );
  return Array.from(rows, ([, oid, action]) => ({ oid: oid!, action: action! }))
    .filter(({ oid }) => isOid(oid));
}

/** Whether the reflog says that a commit was made in this repository, and not fetched. */
export function wasMadeIn(gitDir: string, commit: Oid): boolean {
  const first = readReflog(gitDir, "HEAD").find(({ oid }) => oid === commit);
  return MAKING.test(first?.action ?? "");
}

/** The Git directory of a submodule or a nested repository, if the directory is one. */
export function nestedGitDir(dir: string): string | undefined {
  const link = /^gitdir: (.+)/.exec(readSmall(join(dir, ".git")) ?? "")?.[1];
  const gitDir = resolve(dir, link ?? ".git");
  return readHead(gitDir) === undefined ? undefined : gitDir;
}

/** Whether the path is a plain file of at most this size, and so no link, pipe or device. */
export function isFileWithin(path: string, maxBytes: number): boolean {
  const stat = ifPresent(() => Deno.lstatSync(path));
  return stat?.isFile === true && stat.size <= maxBytes;
}

/** The trimmed text of a file that is safe to read whole. */
export function readSmall(path: string): string | undefined {
  return isFileWithin(path, MAX_REF_FILE_BYTES) ? Deno.readTextFileSync(path).trim() : undefined;
}
