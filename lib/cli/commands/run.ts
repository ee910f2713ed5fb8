import type { Queue } from "../../api/types.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { commandLine } from "../../protocol/text.ts";
import type { AskPerson } from "../../runtime/supervisor/questions.ts";
import type { RunReport } from "../../runtime/supervisor/supervisor.ts";
import { type Cli, type CommandSpec, integer, option } from "../command.ts";
import { countsText, plural } from "../format.ts";
import type { Line } from "../terminal.ts";

interface Options {
  jobs?: number;
  pool?: string;
  maxActivations?: number;
  watch?: boolean;
  ask: boolean;
  events?: boolean;
}

/** The status of a process that Ctrl-C ended. */
const INTERRUPTED_EXIT = 130;
const MAX_LISTED_WORK = 5;

export const run: CommandSpec<Options, []> = {
  usage: "run",
  summary: "Recover what a crash left, then work the queue",
  details:
    "It ends when nothing is running anywhere or due within a minute, and exits with 1 if a " +
    "Work failed meanwhile. Ctrl-C stops the agents, which costs their Work no attempt.",
  options: [
    option("--jobs <n>", "how many agents run at once (default: 4)", integer(1)),
    option("--pool <name>", "grant only from this pool"),
    option("--max-activations <n>", "end after starting this many", integer(0)),
    option("--watch", "keep waiting for Work, timers, signals and answers"),
    option("--no-ask", "never put a gate's question on the terminal"),
    option("--events", "print each event as a line of JSON, and all else on standard error"),
  ],
  async run(cli, { ask, events = false, ...options }) {
    const { eventLines, noticeLines } = await import("../progress.ts");
    const { interruption } = await import("../signals.ts");
    const { stdout, stderr } = cli;
    const [queue, { project, ledger }] = [await cli.queue(), await cli.context()];
    using interrupt = interruption(() =>
      stderr.lines(["Stopping the agents; Ctrl-C again leaves that to the next run."])
    );
    const unlucky: string[] = [];
    const running = new Map<string, string>();
    const asks = ask && !cli.json && stderr.isTerminal && Deno.stdin.isTerminal();
    /** What happens while a question is on the screen is told after it. */
    let held: Line[] | undefined;
    const askHere: AskPerson = async (gate, signal) => {
      const { askOnTerminal } = await import("../ask.ts");
      held = [];
      const option = await askOnTerminal(stderr, gate, signal);
      stderr.lines(held);
      held = undefined;
      return option;
    };
    const tell = (lines: Line[]): void =>
      held === undefined ? stderr.lines(lines) : void held.push(...lines);
    using _listening = ledger.notices.listen((notice) => {
      if (events) stdout.jsonLine(notice);
      tell(noticeLines(notice));
    });
    const report = await queue.run({
      ...options,
      signal: interrupt.signal,
      ask: asks ? askHere : undefined,
      onEvent(event): void {
        // A failed delivery is also a notice of this name, and a name must have one shape.
        if (events && event.type !== "failed") stdout.jsonLine({ ...event, at: new Date() });
        if (event.type === "cancelled" && event.parked) unlucky.push(event.work_id);
        if (event.type === "started") running.set(event.claim_id, event.work_id);
        else if (event.type !== "warning") running.delete(event.claim_id);
        tell(eventLines(project, event));
        if (held !== undefined) return;
        stderr.status(running.size === 0 ? "" : `running: ${[...running.values()].join(", ")}`);
      },
    });
    stderr.status("");
    const aside: Cli = { ...cli, json: false, print: (_, lines) => stderr.lines(lines()) };
    await summarize(events ? aside : cli, queue, report);
    if (report.failures > 0) {
      const message = `${report.failures} Work failed or ran out of attempts`;
      throw new RepriseError(
        "work_failed",
        message,
        "`reprise status` says why; `reprise retry --all` tries again",
      );
    }
    if (unlucky.length > 0) {
      const message = `${unlucky.length} Work is parked after a fault that did not pass`;
      const hint = `mend what \`reprise status\` names, then: ${commandLine("retry", ...unlucky)}`;
      throw new RepriseError("work_failed", message, hint);
    }
    // For a run that watches, being told to stop is the only way to end.
    if (report.interrupted && !options.watch) Deno.exitCode = INTERRUPTED_EXIT;
  },
};

async function summarize(cli: Cli, queue: Queue, report: RunReport): Promise<void> {
  const { states, pools } = await queue.stats();
  const left = states.queued + states.blocked + states.waiting;
  const waiting = left === 0 || cli.json
    ? []
    : await queue.status({ states: ["queued", "blocked", "waiting"], limit: MAX_LISTED_WORK });
  const stops = report.stops.filter(({ code }) =>
    !["nothing_eligible", "request_limit"].includes(code)
  );
  cli.print({ ...report, states }, (): Line[] => [
    `Ran ${plural(report.activations, "activation")}. The queue has ${countsText(states)}.`,
    ...report.stops.filter(({ pool }) => !pools.some(({ name }) => name === pool))
      .map(({ pool }) => `  No Work was ever submitted to pool ${pool}.`),
    ...stops.map(({ pool, message }) => `  pool ${pool}: ${message}`),
    ...waiting.flatMap(({ id, reason }) =>
      reason && reason.code !== "grants_paused" ? [`  ${id}: ${reason.message}`] : []
    ),
    ...left > MAX_LISTED_WORK ? ["  `reprise status` lists all that is left."] : [],
  ]);
}
