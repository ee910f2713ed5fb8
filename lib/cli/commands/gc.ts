import type { GcItem, GcOptions, GcReport, KeepReason } from "../../api/gc/types.ts";
import { type CommandSpec, option } from "../command.ts";
import { plural } from "../format.ts";
import type { Line } from "../terminal.ts";

const REASONS: Record<KeepReason, string> = {
  unfinished: "for Work that has not ended",
  in_use: "for a run; if it has died, `reprise run --max-activations 0` recovers it",
  failed: "for Work that failed and was not retried; --force removes them",
  undelivered: "which may be the only copy of an agent's work; --force removes them",
  not_removable: "which could not be removed",
};

const UNITS = ["B", "kB", "MB", "GB", "TB"];

export const gc: CommandSpec<GcOptions, []> = {
  usage: "gc",
  summary: "Remove the files that ended Work no longer needs",
  details: "These are logs, kept commits, checkouts and caches on this machine. The ledger and " +
    "your branches stay as they are.",
  options: [
    option("--dry-run", "only say what would be removed"),
    option("--force", "also remove undelivered work, and the logs of Work that failed"),
  ],
  async run(cli, options) {
    const report = await (await cli.queue()).gc(options);
    cli.print(report, () => reportLines(report));
  },
};

function reportLines({ dry_run, removed, kept }: GcReport): Line[] {
  const lines: Line[] = removed.length === 0
    ? ["There is nothing to remove."]
    : [`${dry_run ? "Would remove" : "Removed"} ${summary(removed)}.`];
  if (dry_run) lines.push(...removed.filter(({ kind }) => kind !== "log").map(itemLine));
  for (const [reason, items] of Map.groupBy(kept, (item) => item.reason)) {
    lines.push(`Keeping ${summary(items)}, ${REASONS[reason]}.`);
    if (reason === "undelivered" || reason === "not_removable") lines.push(...items.map(itemLine));
  }
  return lines;
}

function itemLine({ path, work_id, claim_id, detail }: GcItem & { detail?: string }): Line {
  const about = work_id === undefined ? "" : `${work_id} (${claim_id}): `;
  return `  ${about}${detail ?? path}`;
}

function summary(items: GcItem[]): string {
  const counts = [...Map.groupBy(items, ({ kind }) => kind)].map(([kind, { length }]) =>
    kind === "commits" ? `${plural(length, "set")} of commits` : plural(length, kind)
  );
  const bytes = items.reduce((sum, item) => sum + item.bytes, 0);
  const power = Math.floor(Math.log10(Math.max(1, bytes)) / 3);
  return `${counts.join(", ")} (${Number((bytes / 1000 ** power).toPrecision(3))} ${UNITS[power]})`;
}
