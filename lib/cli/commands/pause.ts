import type { PauseTarget } from "../../protocol/types/mod.ts";
import { STOPS } from "../../queue/scheduler/stops.ts";
import type { Stats } from "../../queue/views/stats.ts";
import { type CommandSpec, option } from "../command.ts";
import { followedLines, printChange } from "../format.ts";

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
      if (work !== undefined) {
        const change = await queue[action]({ scope: "work", work_id: work });
        if (!cli.json) cli.stdout.lines(followedLines(work, change.id!));
        printChange(cli, change, `${done} ${change.id}.`);
      } else {
        const target: PauseTarget = worker === undefined
          ? { scope: admission ? "admission" : "grants" }
          : { scope: "worker", worker };
        const change = await queue[action](target);
        printChange(cli, change, `${done} ${[target.scope, worker].join(" ").trim()}.`);
      }
      if (action === "resume" && !cli.json) cli.stderr.lines(remainingStops(await queue.stats()));
    },
  };
}

/** Each `resume` lifts one kind of stop, and whoever typed it expects that all goes on. */
function remainingStops({ paused, today, workers }: Stats): string[] {
  const reasons = [
    paused.grants ? STOPS.grants_paused() : undefined,
    today?.reason,
    ...workers.map(({ reason }) => reason),
  ];
  return reasons.flatMap((reason) => reason ? [`still stopped: ${reason.message}`] : []);
}
