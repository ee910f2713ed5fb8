import type { PauseTarget } from "../../protocol/types/mod.ts";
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
      if (work !== undefined) {
        const change = await (await cli.queue())[action]({ scope: "work", work_id: work });
        if (!cli.json) cli.stdout.lines(followedLines(work, change.id!));
        return printChange(cli, change, `${done} ${change.id}.`);
      }
      const target: PauseTarget = worker === undefined
        ? { scope: admission ? "admission" : "grants" }
        : { scope: "worker", worker };
      const change = await (await cli.queue())[action](target);
      printChange(cli, change, `${done} ${[target.scope, worker].join(" ").trim()}.`);
    },
  };
}
