/** Changed files in words, for `diff` and `show`. @module */

import type { Changes } from "../api/replies.ts";
import { plural } from "./format.ts";
import { type Span, styled } from "./terminal.ts";

/** A file as the cells of a table. */
export function fileRow(file: Changes["files"][number]): Span[] {
  const { path, old_path, status, added, deleted } = file;
  return [
    styled("dim", status),
    added === undefined ? "binary" : styled("green", `+${added}`),
    deleted === undefined ? "" : styled("red", `-${deleted}`),
    old_path === undefined ? path : `${old_path} -> ${path}`,
  ];
}

/** The totals, as in "2 files, +10 -3". */
export function totalsText({ total_files, added, deleted }: Changes): string {
  return `${plural(total_files, "file")}, +${added} -${deleted}`;
}
