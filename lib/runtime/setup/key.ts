/** What a cached `setup` depends on. The directory may hold a tree that an agent wrote. @module */

import { createHash } from "node:crypto";
import { createReadStream, globSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { ifPresent } from "../../git/files.ts";
import { digestOf } from "../../protocol/canonical.ts";
import type { Digest, SetupCacheSettings } from "../../protocol/types/mod.ts";
import { walk } from "./archive.ts";

/** The key of a directory, or the reason why the cache must not be used in it. */
export type Keyed = { key: Digest; unmatched: string[] } | { obstacle: string };

/** Digests the command, its program, the kind of machine and the files that `cache.key` names. */
export async function keyOf(
  dir: string,
  command: string[],
  program: string | undefined,
  { paths, key: patterns = [] }: SetupCacheSettings,
): Promise<Keyed> {
  const [present] = matches(dir, paths);
  if (present !== undefined) return { obstacle: `${present} is in the checkout already` };
  const files: [string, string][] = [];
  // A script of the checkout counts without being named.
  const script = program === undefined && command[0]!.includes("/") ? [command[0]!] : [];
  for (const [name, stat] of walk(dir, matches(dir, [...patterns, ...script]))) {
    if (stat.isDirectory) continue;
    const real = ifPresent(() => Deno.realPathSync(join(dir, name)));
    if (!real?.startsWith(dir + sep) || !Deno.statSync(real).isFile) {
      return { obstacle: `${name} is not a file of the checkout` };
    }
    files.push([name, await digestOfFile(real)]);
  }
  // A new release of the program, which for npm comes with a new Node, may build other files.
  const release = program && ifPresent(() => Number(Deno.statSync(program).mtime));
  return {
    key: digestOf([command, program ?? null, release ?? null, Deno.build.target, paths, files]),
    unmatched: patterns.filter((pattern) => matches(dir, [pattern]).length === 0),
  };
}

/** The paths in `dir` that match the globs, in order, less those that lie within another. */
export function matches(dir: string, patterns: string[]): string[] {
  const found = new Set(globSync(patterns, { cwd: dir }));
  return [...found].filter((name) => !parentsOf(name).some((parent) => found.has(parent))).sort();
}

/** Whether a path can be reached from `dir` without passing a link, which could lead anywhere. */
export function isPlainPath(dir: string, name: string): boolean {
  return parentsOf(name)
    .every((parent) => ifPresent(() => Deno.lstatSync(join(dir, parent)))?.isDirectory ?? true);
}

function parentsOf(name: string): string[] {
  const parent = dirname(name);
  return parent === "." || parent === name ? [] : [parent, ...parentsOf(parent)];
}

async function digestOfFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}
