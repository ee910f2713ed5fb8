import type { Diff } from "../../api/replies.ts";
import { fileRow, totalsText } from "../changes.ts";
import { type Cli, type CommandSpec, option } from "../command.ts";
import { followedLines } from "../format.ts";
import { type Line, type Style, styled, table } from "../terminal.ts";

const MAX_PRINTED_BYTES = 16 * 2 ** 20;
const TAB = "    ";
const MARK_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan", "d": "bold" };

export const diff: CommandSpec<{ claim?: string; stat?: boolean; path?: string }, [string]> = {
  usage: "diff <id>",
  summary: "Show what a Work changed on its branch",
  details:
    "What it merged from its base is left out. For a Claim that delivered nothing, it shows " +
    "the commits that this clone has kept. It prints at most 16 MiB.",
  options: [
    option("--claim <claim>", "only what one of the Work's Claims changed"),
    option("--stat", "only the files, with counts of their lines"),
    option("--path <path>", "only this file or directory"),
  ],
  async run(cli, options, id) {
    const found = await (await cli.queue()).diff(id, { ...options, maxBytes: MAX_PRINTED_BYTES });
    cli.stderr.lines(followedLines(id, found.work_id));
    if (cli.json) return cli.stdout.json(found);
    if (options.stat && found.total_files > 0) {
      cli.stdout.lines([...table(found.files.map(fileRow)), totalsText(found)]);
    } else printPatch(cli, found.files.map(({ patch = "" }) => patch).join(""));
    cli.stderr.lines(remarks(found, options.path));
    if (found.resolutions === undefined) return;
    // Standard output stays a patch that applies.
    const { patch, cut } = found.resolutions;
    cli.stderr.lines(["It resolved a merge like this:", ...patchLines(patch), ...cut ? ["…"] : []]);
  },
};

function printPatch({ stdout }: Cli, patch: string): void {
  if (patch === "") return;
  if (!stdout.isTerminal) return stdout.text(patch);
  stdout.lines(patchLines(patch));
}

function patchLines(patch: string): Line[] {
  return patch.slice(0, -1).replaceAll("\t", TAB).split(/\r?\n/).map((line) => {
    const style = MARK_STYLES[line[0] ?? ""];
    return style === undefined ? line : styled(style, line);
  });
}

function remarks(found: Diff, path: string | undefined): Line[] {
  const { work_id, claim_id, from, to, delivered, total_files, truncated } = found;
  const subject = claim_id === undefined ? work_id : `Claim ${claim_id} of ${work_id}`;
  if (to === undefined) return [`${subject} has delivered no commits.`];
  return [
    !delivered && `These commits of ${subject} were never delivered.`,
    total_files === 0 && `${subject} changed no file${path === undefined ? "" : ` at ${path}`}.`,
    truncated && `This is not the whole diff. Use --path, or git diff ${from} ${to}`,
  ].filter((remark) => remark !== false);
}
