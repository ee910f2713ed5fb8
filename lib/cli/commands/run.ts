import type { Queue } from "../../api/types.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { commandLine } from "../../protocol/text.ts";
import type { Stats } from "../../queue/views/stats.ts";
import type { RunReport } from "../../run/supervisor/supervisor.ts";
import { command, integer, option } from "../command.ts";
import { countsText, plural } from "../format.ts";
import type { Lines } from "../terminal.ts";
import { shortLines } from "./report.ts";

/** The status of a process that Ctrl-C ended. */
const INTERRUPTED_EXIT = 130;
const MAX_LISTED_WORK = 5;
/** Why a pool granted no more, where that is no news or the report gives it. */
const UNREMARKABLE_STOPS = ["nothing_eligible", "request_limit", "grants_paused", "daily_limit"];

export const run = command("run", {
  summary: "Recover what a crash left, then work the queue",
  details: "It ends when nothing is running anywhere or due within a minute, and exits with 1 " +
    "if a Work failed meanwhile or waits for a worker that its engine has paused. " +
    "Ctrl-C stops the agents, which costs their Work no attempt.",
  options: [
    option("--jobs <n>", "how many agents run at once (default: 4)", integer(1)),
    option("--check-jobs <n>", "the most checks that run at once (default: --jobs)", integer(1)),
    option("--pool <name>", "grant only from this pool"),
    option("--max-activations <n>", "end after starting this many", integer(0)),
    option("--watch", "keep waiting for Work, timers, signals and answers"),
    option("--no-ask", "never put a gate's question on the terminal"),
    option("--events", "print each event as a line of JSON, and all else on standard error"),
  ],
  async run(cli, { ask, events, ...options }) {
    const { withProgress } = await import("../progress.ts");
    const { queue } = cli;
    const since = new Date().toISOString();
    const unlucky: string[] = [];
    const ran = await withProgress(cli, { ask, events }, (shown) =>
      queue.run({
        ...options,
        ...shown,
        onEvent(event): void {
          if (event.type === "cancelled" && event.parked) unlucky.push(event.work_id);
          shown.onEvent?.(event);
        },
      }));
    const stats = await queue.stats();
    if (cli.json && !events) cli.stdout.json({ ...ran, states: stats.states });
    else (events ? cli.stderr : cli.stdout).lines(await summary(queue, ran, stats, since));
    if (ran.failures > 0) {
      const hint = "`reprise report` says why; `reprise retry --all` tries again";
      const message = `${ran.failures} Work failed or ran out of attempts`;
      throw new RepriseError("work_failed", message, hint);
    }
    if (unlucky.length > 0) {
      const message = `${unlucky.length} Work is parked after a fault that did not pass`;
      const hint = `mend what \`reprise status\` names, then: ${commandLine("retry", ...unlucky)}`;
      throw new RepriseError("work_failed", message, hint);
    }
    if (!ran.interrupted) await assertEnginesWork(queue, stats);
    // For a run that watches, being told to stop is the only way to end.
    else if (!options.watch) Deno.exitCode = INTERRUPTED_EXIT;
  },
});

/** A usage limit passes by itself, and is no failure. An engine that keeps failing is one. */
async function assertEnginesWork(queue: Queue, { workers }: Stats): Promise<void> {
  for (const { name, paused, reason } of workers) {
    if (paused === undefined || paused === "operator") continue;
    const waiting = await queue.status({ worker: name, states: ["queued", "waiting"], limit: 1 });
    if (waiting.length > 0) throw new RepriseError("engine_unavailable", reason!.message);
  }
}

async function summary(queue: Queue, ran: RunReport, stats: Stats, since: string): Promise<Lines> {
  const { states, pools } = stats;
  const report = await queue.report({ since, limit: MAX_LISTED_WORK, changes: false });
  const waiting = report.needs.length > 0 || states.waiting + states.queued === 0
    ? []
    : await queue.status({ states: ["queued", "waiting"], limit: MAX_LISTED_WORK });
  return [
    `Ran ${plural(ran.activations, "activation")}. The queue has ${countsText(states)}.`,
    ran.stops.filter(({ pool }) => !pools.some(({ name }) => name === pool))
      .map(({ pool }) => `  No Work was ever submitted to pool ${pool}.`),
    ran.stops.filter(({ code }) => !UNREMARKABLE_STOPS.includes(code))
      .map(({ pool, message }) => `  pool ${pool}: ${message}`),
    waiting.map(({ id, reason }) => reason && `  ${id}: ${reason.message}`),
    shortLines(report),
  ];
}
