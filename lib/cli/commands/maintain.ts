/** The commands that look after the queue as a whole. @module */

import type { Deployed, GcItem, KeepReason } from "../../api/replies.ts";
import { command, option } from "../command.ts";
import { plural, printChange, warningLines } from "../format.ts";
import { table } from "../terminal.ts";

const policy = command("policy", {
  summary: "Show the policy, or install that of the config",
  options: [option("--apply", "replace the policy with the one in .reprise/config.jsonc")],
  async run(cli, { apply = false }) {
    const { isPolicyUnapplied } = await import("../../api/look.ts");
    const changed = apply && (await cli.queue.applyPolicy()).changed;
    const policy = await cli.queue.policy();
    const differs = isPolicyUnapplied((await cli.context()).project, policy);
    cli.print({ policy, changed, config_differs: differs }, [
      changed && "Installed this policy:",
      Object.entries(policy).sort().map(([key, value]) => `${key}: ${JSON.stringify(value)}`),
      differs && ["", "The config has another policy; `reprise policy --apply` installs it."],
    ]);
  },
});

const CHANGES: Record<Deployed["change"], string> = {
  none: "unchanged",
  new: "deployed",
  revision: "new revision, which its Work follows",
  contract: "new contract; its unfinished Work waits for `reprise retry`",
};

const deploy = command("deploy [worker...]", {
  summary: "Make worker files the deployed revisions",
  details: "Only a changed contract on a shared queue needs this; the rest is automatic.",
  async run(cli, names) {
    const workers = await cli.queue.deploy(names.length === 0 ? undefined : names);
    const lines = table(workers.map(({ name, change }) => [name, CHANGES[change]]));
    cli.print({ workers }, workers.length > 0 ? lines : "No worker files.");
  },
});

const upgrade = command("upgrade", {
  summary: "Raise the queue to the newest format",
  details: "A local queue does this by itself at its first write. Work goes on where it is. " +
    "Older releases of Reprise refuse the queue from then on, " +
    "so update teammates and workflows first. It cannot be undone.",
  async run(cli) {
    const upgraded = await cli.queue.upgrade();
    const { changed, format } = upgraded;
    cli.print(upgraded, `The queue ${changed ? "now" : "already"} has format ${format}.`);
  },
});

const compact = command("compact", {
  summary: "Write a checkpoint now",
  details: "Otherwise that happens when the live file is large.",
  run: async (cli) => printChange(cli, await cli.queue.compact(), "Wrote a checkpoint."),
});

const REASONS: Record<KeepReason, string> = {
  unfinished: "for Work that has not ended",
  in_use: "for a run; if it has died, `reprise run --max-activations 0` recovers it",
  failed: "for Work that failed and was not retried; --force removes them",
  undelivered: "which may be the only copy of an agent's work; --force removes them",
  not_removable: "which could not be removed",
};

const UNITS = ["B", "kB", "MB", "GB", "TB"];

const gc = command("gc", {
  summary: "Remove the files and branches that ended Work no longer needs",
  details: "These are logs, kept commits, checkouts and caches on this machine, and each " +
    "reprise/* branch that its target holds. The ledger and other branches stay as they are.",
  options: [
    option("--dry-run", "only say what would be removed"),
    option("--force", "also remove undelivered work, and the logs of Work that failed"),
  ],
  async run(cli, options) {
    const report = await cli.queue.gc(options);
    const { dry_run, removed, kept } = report;
    cli.print(report, [
      removed.length === 0
        ? "There is nothing to remove."
        : `${dry_run ? "Would remove" : "Removed"} ${itemsText(removed)}.`,
      dry_run && removed.filter(({ kind }) => kind !== "log").map(itemLine),
      Array.from(Map.groupBy(kept, ({ reason }) => reason), ([reason, items]) => [
        `Keeping ${itemsText(items)}, ${REASONS[reason]}.`,
        (reason === "undelivered" || reason === "not_removable") && items.map(itemLine),
      ]),
    ]);
  },
});

function itemLine({ path, work_id, claim_id, detail }: GcItem & { detail?: string }): string {
  const about = work_id === undefined ? "" : `${work_id}${claim_id ? ` (${claim_id})` : ""}: `;
  return `  ${about}${detail ?? path}`;
}

function itemsText(items: GcItem[]): string {
  const counts = [...Map.groupBy(items, ({ kind }) => kind)].map(([kind, { length }]) =>
    kind === "commits" ? `${plural(length, "set")} of commits` : plural(length, kind)
  );
  const bytes = items.reduce((sum, item) => sum + item.bytes, 0);
  const power = Math.floor(Math.log10(Math.max(1, bytes)) / 3);
  return `${counts.join(", ")} (${Number((bytes / 1000 ** power).toPrecision(3))} ${UNITS[power]})`;
}

const move = command("move <remote>", {
  summary: "Hand a local queue and its branches over to a remote",
  details: "The local ledger is retired, and the config names the remote from then on.",
  async run(cli, remote) {
    const context = await cli.context();
    const moved = await (await import("../../api/move.ts")).move(context, remote);
    cli.print(moved, [
      moved.branches.map((branch) => `Copied ${branch}`),
      `The queue is now on ${moved.url}. Commit .reprise/ so that other clones find it.`,
    ]);
    const ignored = await (await import("../../project/sharing.ts")).ignoredFiles(context.project);
    cli.stderr.lines(ignored && warningLines(ignored));
  },
});

export const MAINTAIN = [policy, deploy, upgrade, compact, gc, move];
