/** The commands that decide whether Work runs, and when. @module */

import { DEFAULT_BUDGET_ACTIVATIONS } from "../../protocol/limits.ts";
import { dollars, grouped } from "../../protocol/text.ts";
import type { PauseTarget, Reason } from "../../protocol/types/mod.ts";
import { stopFor } from "../../queue/scheduler/stops.ts";
import type { Stats } from "../../queue/views/stats.ts";
import {
  argument,
  type CommandSpec,
  dollarAmount,
  integer,
  option,
  usageError,
} from "../command.ts";
import { followedLines, plural, printChange } from "../format.ts";

export const cancel: CommandSpec<{ reason?: string }, [string[]]> = {
  usage: "cancel <id...>",
  summary: "Cancel Work for good",
  details:
    "A running agent is stopped, also on GitHub Actions. Work that waits for the cancelled Work stays blocked.",
  options: [option("--reason <text>", "recorded in the ledger")],
  async run(cli, options, ids) {
    const cancelled = await (await cli.queue()).cancel(ids, options);
    printChange(cli, cancelled, `Cancelled ${ids.join(", ")}.`);
    cli.stderr.lines(cancelled.warnings?.map((warning) => `warning: ${warning}`) ?? []);
  },
};

export const retry: CommandSpec<{ all?: boolean }, [string[]]> = {
  usage: "retry [id...]",
  summary: "Replace Work that failed or cannot go on, or end its backoff",
  details:
    "That is Work whose delivery failed, that ran out of attempts, or that no longer matches " +
    "its worker. The replacement is given its last verified result and pin. Work that is named " +
    "may also have expired. If it only waits to try again, it goes on at once as itself. " +
    "A landing that is under way, as on a machine that has died, starts again.",
  options: [option("--all", "all such Work")],
  async run(cli, { all = false }, ids) {
    if (all === ids.length > 0) throw usageError("name the Work, or give --all, but not both");
    const retried = await (await cli.queue()).retry(all ? { all } : ids);
    cli.print(
      { retried },
      () =>
        retried.length === 0
          ? ["Nothing needs a retry."]
          : retried.map(({ id, replacement }) =>
            replacement === id ? `${id} goes on now.` : `${replacement} replaces ${id}.`
          ),
    );
  },
};

export const prioritize: CommandSpec<object, [string, string]> = {
  usage: "prioritize <id> <priority>",
  summary: "Move unclaimed Work to another priority",
  details: "Priorities are 1, the most urgent, to 5.",
  async run(cli, _options, id, text) {
    const priority = argument("priority", text, integer(1, 5));
    printChange(
      cli,
      await (await cli.queue()).prioritize(id, priority),
      `${id} has priority ${priority}.`,
    );
  },
};

export const extend: CommandSpec<{ tokens?: number; cost?: number }, [string, string | undefined]> =
  {
    usage: "extend <id> [activations]",
    summary: "Add to a Work's budgets, and let parked Work go on",
    details:
      `The default is ${DEFAULT_BUDGET_ACTIVATIONS} more activations, and as much again of ` +
      "a budget of tokens or dollars that is used up.",
    options: [
      option("--tokens <n>", "let it use this many more tokens", integer(1)),
      option("--cost <dollars>", "let it spend this much more", dollarAmount),
    ],
    async run(cli, { tokens, cost }, id, text) {
      const fallback = (tokens ?? cost) === undefined ? DEFAULT_BUDGET_ACTIVATIONS : 0;
      const activations = text === undefined ? fallback : argument("activations", text, integer(1));
      const added = await (await cli.queue()).extend(id, { activations, tokens, cost_usd: cost });
      const parts = [
        activations > 0 && plural(activations, "more activation"),
        added.tokens !== undefined && `${grouped(added.tokens)} more tokens`,
        added.cost_usd !== undefined && `${dollars(added.cost_usd)} more`,
      ];
      printChange(cli, added, `${id} has ${parts.filter(Boolean).join(" and ")}.`);
      if (!cli.json) cli.stderr.lines(stillStopped(added.blockers));
    },
  };

interface Options {
  admission?: boolean;
  worker?: string;
  work?: string;
}

export const pause = switchCommand("pause", "Stop granting or admitting Work", "Paused");
export const resume = switchCommand(
  "resume",
  "Lift a pause, or end the wait for a usage limit",
  "Resumed",
);

function switchCommand(
  action: "pause" | "resume",
  summary: string,
  done: string,
): CommandSpec<Options, []> {
  return {
    usage: action,
    summary,
    details:
      "Without an option it is about all grants. What is running always finishes and settles.",
    options: [
      option("--admission", "submissions, apart from those of running workers").conflicts("worker"),
      option("--worker <name>", "only this worker's grants"),
      option("--work <id>", "only this Work").conflicts(["admission", "worker"]),
    ],
    async run(cli, { admission, worker, work }) {
      const queue = await cli.queue();
      const target: PauseTarget = work !== undefined
        ? { scope: "work", work_id: work }
        : worker !== undefined
        ? { scope: "worker", worker }
        : { scope: admission ? "admission" : "grants" };
      const change = await queue[action](target);
      const { id } = change;
      if (!cli.json && id !== undefined) cli.stdout.lines(followedLines(work!, id));
      printChange(cli, change, `${done} ${id ?? [target.scope, worker].join(" ").trim()}.`);
      if (action === "pause" || cli.json) return;
      const left = id ? (await queue.explain(id)).blockers : stopsOfQueue(await queue.stats());
      cli.stderr.lines(stillStopped(left));
    },
  };
}

/** Each command lifts one kind of blocker, and whoever typed it expects that all goes on. */
function stillStopped(reasons: Reason[] = []): string[] {
  return reasons.map(({ message }) =>
    message.startsWith("parked") ? `still ${message}` : `still stopped: ${message}`
  );
}

function stopsOfQueue({ paused, today, workers }: Stats): Reason[] {
  const reasons = [
    paused.grants && stopFor("grants_paused"),
    today?.reason,
    ...workers.map(({ reason }) => reason),
  ];
  return reasons.flatMap((reason) => reason || []);
}
