/** The commands that show the whole queue. @module */

import { describeFlakes } from "../../protocol/checks.ts";
import { shortened } from "../../protocol/cut.ts";
import { WORK_STATES } from "../../protocol/names.ts";
import type { Spending } from "../../protocol/types/mod.ts";
import { addSpending, NOTHING_SPENT } from "../../protocol/usage.ts";
import type { Stats } from "../../queue/views/stats.ts";
import type { ListedWork } from "../../queue/views/summary.ts";
import type { ScheduleView } from "../../schedules/standing.ts";
import { command, integer, option } from "../command.ts";
import { countsText, isReported, joined, spendingCells, styledState } from "../format.ts";
import { interruption } from "../signals.ts";
import { dim, type Line, type Lines, table } from "../terminal.ts";

const MAX_TASK_CHARS = 48;
const SPENDING_TITLES = ["TOKENS", "COST", "TIME"];

export const status = command("status", {
  summary: "List the Work, and what each waits for",
  options: [
    option("--state <states...>", "only Work in these states", WORK_STATES),
    option("--worker <name>", "only this worker's Work"),
    option("--pool <name>", "only this pool's Work"),
    option("--key <key>", "only Work with this fairness key"),
    option("--offset <n>", "pass over this many", integer(0)),
    option("--limit <n>", "list at most this many", integer(0)),
  ],
  async run(cli, { state, ...filter }) {
    const work = await cli.queue.status({ ...filter, states: state });
    const schedules = await cli.queue.schedules();
    // The table of a large queue takes a while to make.
    if (cli.json) return cli.stdout.json({ work, ...schedules.length > 0 && { schedules } });
    const isFiltered = state !== undefined || Object.keys(filter).length > 0;
    cli.stdout.lines(
      work.length > 0 ? workTable(work) : isFiltered ? "No Work matches." : "No Work.",
      !isFiltered && schedules.length > 0 && ["", scheduleTable(schedules)],
    );
  },
});

/** Engines that report nothing get no columns for it. */
function workTable(work: ListedWork[]): Lines {
  const total = work.reduce(addSpending, NOTHING_SPENT);
  const hasTasks = work.some(({ task }) => task !== undefined);
  const optional = (spending: string[], task: string): string[] => [
    ...isReported(total) ? spending : [],
    ...hasTasks ? [task] : [],
  ];
  return table([
    ["WORK", "STATE", "WORKER", "PRIORITY", "CLAIMS", ...optional(SPENDING_TITLES, "TASK")].map(
      dim,
    ),
    ...work.map((one) => [
      one.id,
      styledState(one.state),
      one.worker,
      String(one.priority),
      String(one.activations),
      ...optional(spendingCells(one), shortened(one.task ?? "", MAX_TASK_CHARS)),
      one.reason?.message ?? (one.mending ? `mending: ${one.mending}` : ""),
    ]),
    isReported(total) && [dim("total"), "", "", "", "", ...spendingCells(total)],
  ]);
}

function scheduleTable(schedules: ScheduleView[]): Lines {
  const rows = schedules.map(({ name, timezone, next, last, reason }) => [
    name,
    next === undefined ? "never" : `${wallTime(next, timezone)} ${timezone}`,
    last === undefined ? "none" : `${last.work_id} (${last.state})`,
    reason?.message ?? "",
  ]);
  return table([["SCHEDULE", "NEXT", "LAST", ""].map(dim), ...rows]);
}

/** The time as the schedule's author reads it, with seconds only where there are any. */
function wallTime(time: string, timezone: string): string {
  const local = Temporal.Instant.from(time).toZonedDateTimeISO(timezone).toPlainDateTime();
  return local.toString().replace("T", " ").replace(/:00$/, "");
}

export const stats = command("stats", {
  summary: "Count the queue, and what its runs have used",
  async run(cli) {
    const stats = await cli.queue.stats();
    const paused = [
      ...Object.entries(stats.paused).map(([scope, isPaused]) => isPaused && scope),
      ...stats.workers.map(({ name, paused }) => paused && `worker ${name} (${paused})`),
    ];
    const stoppable = [stats.today, ...stats.workers.flatMap((one) => [one, ...one.engines ?? []])];
    cli.print(stats, [
      table([
        ["Work", `${stats.work}: ${countsText(stats.states)}`],
        ["Claims", `${stats.claims}, of which ${stats.yields} yielded`],
        ["Live state", `${stats.live_bytes} bytes`],
        ["Format", String(stats.format)],
        ...stats.pools.map(({ name, claims, max_claims, dispatches, max_dispatches }) => [
          `Pool ${name}`,
          `${claims}/${max_claims} Claims, ${dispatches}/${max_dispatches} dispatches`,
        ]),
        ...stats.flaky_checks.map((check) => [
          "Flaky",
          `check ${check.name} of ${check.worker}: ${describeFlakes(check)}`,
        ]),
        paused.some(Boolean) && ["Paused", joined(", ", ...paused)],
        stats.moved_to !== undefined && ["Moved to", stats.moved_to],
      ]),
      stoppable.map((one) => one?.reason?.message),
      stats.runs > 0 && ["", spendingTable(stats)],
    ]);
  },
});

function spendingTable(stats: Stats): Lines {
  const { today, workers, keys } = stats;
  const row = (name: string, spent: Spending): Line[] | false =>
    spent.runs > 0 && [name, String(spent.runs), ...spendingCells(spent)];
  return table([
    ["USED BY", "RUNS", ...SPENDING_TITLES].map(dim),
    row("all", stats),
    row(`today (${today!.date} UTC)`, today!),
    ...workers.map((worker) => row(`worker ${worker.name}`, worker)),
    ...keys.map((key) => row(`key ${key.name}`, key)),
  ]);
}

export const ui = command("ui", {
  summary: "See what needs you, and steer the queue, in a browser",
  details: "It serves a page on 127.0.0.1 until Ctrl-C. The address that it prints holds a secret.",
  options: [
    option("--port <n>", "the port to listen on (default: any free one)", integer(0, 65_535)),
    option("--read-only", "offer no action, and refuse every request that would write"),
  ],
  async run(cli, options) {
    const { serveUi } = await import("../../ui/server.ts");
    const stopped = Promise.withResolvers<void>();
    await using server = serveUi(await cli.context(), options);
    using _interruption = interruption(stopped.resolve);
    const { url, secret } = server;
    cli.print({ url, secret }, url);
    if (!cli.json) cli.stderr.lines("Open that address in a browser. Ctrl-C stops the server.");
    await stopped.promise;
  },
});
