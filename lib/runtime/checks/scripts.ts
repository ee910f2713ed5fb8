/** Makes the files beside a worker file part of a check's definition, if the check can run them. @module */

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { digestOf, sha256 } from "../../protocol/canonical.ts";
import type { Check } from "../../workers/checks.ts";
import type { Worker } from "../../workers/worker.ts";

/** A directory with more than this is not worth reading to save a run of a check. */
const MAX_ENTRIES = 1_000;
const MAX_BYTES = 16 * 2 ** 20;

/**
 * The checks as they are defined now. A script can call or read its neighbours, so the whole
 * directory counts. `unique` stands in for one that cannot be read, so that no verdict is reused.
 */
export function withScripts(
  { dir, setup }: Worker,
  checks: Check[],
  unique: () => string,
): Check[] {
  const usesDir = ({ command }: Check): boolean =>
    [...command, ...setup?.command ?? []].some((word) => word.includes("{worker_dir}"));
  if (dir === undefined || !checks.some(usesDir)) return checks;
  const files = digestOfFiles(dir) ?? unique();
  return checks.map((check) =>
    usesDir(check) ? { ...check, definition: digestOf([check.definition, files]) } : check
  );
}

/** It leaves out times and the directory's own path, so that every machine gets the same digest. */
function digestOfFiles(dir: string): string | undefined {
  const names = [""];
  const files: [name: string, isExecutable: boolean, digest: string][] = [];
  let bytes = 0;
  try {
    for (const name of names) {
      const path = join(dir, name);
      const stat = statSync(path);
      if (stat.isDirectory()) {
        names.push(...readdirSync(path).sort().map((child) => `${name}/${child}`));
        if (names.length > MAX_ENTRIES) return undefined;
      } else if (stat.isFile()) {
        bytes += stat.size;
        if (bytes > MAX_BYTES) return undefined;
        files.push([name, (stat.mode & 0o100) !== 0, sha256(readFileSync(path))]);
      }
    }
  } catch {
    return undefined;
  }
  return digestOf(files);
}
