import type { Diff } from "../../api/replies.ts";
import { command, option } from "../command.ts";
import { followed, totalsText } from "../format.ts";
import { dim, type Line, type Lines, type Style, styled, table } from "../terminal.ts";

const MAX_PRINTED_BYTES = 16 * 2 ** 20;
const TAB = "    ";
const MARK_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan", "d": "bold" };

export const diff = command("diff <id>", {
  summary: "Show what a Work changed on its branch",
  details: "What it merged from its base is left out. For a Claim that delivered nothing, it " +
    "shows the commits that this clone has kept. It prints at most 16 MiB.",
  options: [
    option("--claim <claim>", "only what one of the Work's Claims changed"),
    option("--stat", "only the files, with counts of their lines"),
    option("--path <path>", "only this file or directory"),
  ],
  async run({ queue, json, stdout, stderr }, id, options) {
    const found = await queue.diff(id, { ...options, maxBytes: MAX_PRINTED_BYTES });
    const { files, resolutions: merge } = found;
    stderr.lines(followed(id, found.work_id));
    if (json) return stdout.json(found);
    const patch = files.map(({ patch = "" }) => patch).join("");
    if (options.stat && files.length > 0) {
      stdout.lines(table(files.map(fileRow)), totalsText(found));
    } else if (!stdout.isTerminal) stdout.text(patch);
    else if (patch !== "") stdout.lines(patchLines(patch));
    stderr.lines(
      remarks(found, options.path),
      // Standard output stays a patch that applies.
      merge && ["It resolved a merge like this:", patchLines(merge.patch), merge.cut && "…"],
    );
  },
});

function fileRow({ path, old_path, status, added, deleted }: Diff["files"][number]): Line[] {
  return [
    dim(status),
    added === undefined ? "binary" : styled("green", `+${added}`),
    deleted === undefined ? "" : styled("red", `-${deleted}`),
    old_path === undefined ? path : `${old_path} -> ${path}`,
  ];
}

function patchLines(patch: string): Lines {
  const lines = patch.slice(0, -1).replaceAll("\t", TAB).split(/\r?\n/);
  return lines.map((text) => styled(MARK_STYLES[text.charAt(0)], text));
}

function remarks(found: Diff, path: string | undefined): Lines {
  const { work_id, claim_id, from, to, delivered, total_files, truncated } = found;
  const subject = claim_id === undefined ? work_id : `Claim ${claim_id} of ${work_id}`;
  return to === undefined ? `${subject} has delivered no commits.` : [
    !delivered && `These commits of ${subject} were never delivered.`,
    total_files === 0 && `${subject} changed no file${path === undefined ? "" : ` at ${path}`}.`,
    truncated && `This is not the whole diff. Use --path, or git diff ${from} ${to}`,
  ];
}
