/** The commands that decide whether Work runs, and when. @module */

import { pauseTarget } from "../../api/queue.ts";
import { DEFAULT_BUDGET_ACTIVATIONS } from "../../protocol/limits.ts";
import { dollars, grouped } from "../../protocol/text.ts";
import type { Reason } from "../../protocol/types/mod.ts";
import { stopFor } from "../../queue/scheduler/stops.ts";
import type { Stats } from "../../queue/views/stats.ts";
import {
  argument,
  command,
  type CommandSpec,
  dollarAmount,
  integer,
  option,
  usageError,
} from "../command.ts";
import { followed, joined, plural, printChange } from "../format.ts";

const cancel = command("cancel <id...>", {
  summary: "Cancel Work for good",
  details: "A running agent is stopped, also on GitHub Actions. " +
    "Work that waits for the cancelled Work stays blocked.",
  options: [option("--reason <text>", "recorded in the ledger")],
  async run(cli, ids, options) {
    const cancelled = await cli.queue.cancel(ids, options);
    printChange(cli, cancelled, `Cancelled ${ids.join(", ")}.`);
    cli.stderr.lines(cancelled.warnings?.map((warning) => `warning: ${warning}`));
  },
});

const retry = command("retry [id...]", {
  summary: "Replace Work that failed or cannot go on, or end its backoff",
  details: "That is Work whose delivery failed, that ran out of attempts, or that no longer " +
    "matches its worker. The replacement is given its last verified result and pin. Work that is " +
    "named may also have expired. If it only waits to try again, it goes on at once as itself. " +
    "A landing that is under way, as on a machine that has died, starts again.",
  options: [option("--all", "all such Work")],
  async run(cli, ids, { all = false }) {
    if (all === ids.length > 0) throw usageError("name the Work, or give --all, but not both");
    const retried = await cli.queue.retry(all ? { all } : ids);
    const lines = retried.map(({ id, replacement }) =>
      replacement === id ? `${id} goes on now.` : `${replacement} replaces ${id}.`
    );
    cli.print({ retried }, retried.length > 0 ? lines : "Nothing needs a retry.");
  },
});

const prioritize = command("prioritize <id> <priority>", {
  summary: "Move unclaimed Work to another priority",
  details: "Priorities are 1, the most urgent, to 5.",
  async run(cli, id, text) {
    const priority = argument("priority", text, integer(1, 5));
    printChange(cli, await cli.queue.prioritize(id, priority), `${id} has priority ${priority}.`);
  },
});

const extend = command("extend <id> [activations]", {
  summary: "Add to a Work's budgets, and let parked Work go on",
  details: `The default is ${DEFAULT_BUDGET_ACTIVATIONS} more activations, and as much again of ` +
    "a budget of tokens or dollars that is used up.",
  options: [
    option("--tokens <n>", "let it use this many more tokens", integer(1)),
    option("--cost <dollars>", "let it spend this much more", dollarAmount),
  ],
  async run(cli, id, text, { tokens, cost }) {
    const fallback = (tokens ?? cost) === undefined ? DEFAULT_BUDGET_ACTIVATIONS : 0;
    const activations = text === undefined ? fallback : argument("activations", text, integer(1));
    const added = await cli.queue.extend(id, { activations, tokens, cost_usd: cost });
    const parts = [
      activations > 0 && plural(activations, "more activation"),
      added.tokens !== undefined && `${grouped(added.tokens)} more tokens`,
      added.cost_usd !== undefined && `${dollars(added.cost_usd)} more`,
    ];
    printChange(cli, added, `${id} has ${joined(" and ", ...parts)}.`);
    if (!cli.json) cli.stderr.lines(added.blockers?.map(stillStopped));
  },
});

const pause = toggle("pause", "Stop granting or admitting Work", "Paused");
const resume = toggle("resume", "Lift a pause, or end the wait for a usage limit", "Resumed");

function toggle(action: "pause" | "resume", summary: string, done: string): CommandSpec {
  return command(action, {
    summary,
    details: "Without an option it is about all grants. " +
      "What is running always finishes and settles.",
    options: [
      option("--admission", "submissions, apart from those of running workers").conflicts("worker"),
      option("--worker <name>", "only this worker's grants"),
      option("--work <id>", "only this Work").conflicts(["admission", "worker"]),
    ],
    async run(cli, { admission, worker, work }) {
      const { queue } = cli;
      const target = pauseTarget(work, worker, admission);
      const change = await queue[action](target);
      const { id } = change;
      if (!cli.json && id !== undefined) cli.stdout.lines(followed(work!, id));
      printChange(cli, change, `${done} ${id ?? joined(" ", target.scope, worker)}.`);
      if (action === "pause" || cli.json) return;
      const left = id ? (await queue.explain(id)).blockers : stopsOfQueue(await queue.stats());
      cli.stderr.lines(left?.map(stillStopped));
    },
  });
}

/** Each command lifts one kind of blocker, and whoever typed it expects that all goes on. */
function stillStopped({ message }: Reason): string {
  return message.startsWith("parked") ? `still ${message}` : `still stopped: ${message}`;
}

function stopsOfQueue({ paused, today, workers }: Stats): Reason[] {
  const others = [today, ...workers].flatMap((one) => one?.reason ?? []);
  return paused.grants ? [stopFor("grants_paused"), ...others] : others;
}

export const OPERATE = [cancel, retry, prioritize, extend, pause, resume];
