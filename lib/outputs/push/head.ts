/** Reads a checkout's HEAD from files that an agent may have made anything of. @module */

import { join } from "node:path";
import { isBranchName } from "../../git/branch_name.ts";
import { ifPresent } from "../../git/files.ts";
import { isOid } from "../../git/locate.ts";
import type { Oid } from "../../git/port.ts";
import { MAX_REF_FILE_BYTES } from "./limits.ts";

/** What a Git directory says that its HEAD is. */
export function readHead(gitDir: string): Oid | undefined {
  let head = readSmall(join(gitDir, "HEAD")) ?? "";
  const ref = head.replace(/^ref: /, "");
  if (ref.startsWith("refs/") && isBranchName(ref)) {
    const packed = (): string | undefined =>
      readSmall(join(gitDir, "packed-refs"))?.split("\n").find((line) => line.endsWith(` ${ref}`));
    head = readSmall(join(gitDir, ref)) ?? packed()?.split(" ")[0] ?? "";
  }
  return isOid(head) ? head : undefined;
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
