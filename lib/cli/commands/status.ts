import { Option } from "commander";
import { WORK_STATES } from "../../protocol/names.ts";
import type { WorkState } from "../../protocol/types/mod.ts";
import { addSpending, NOTHING_SPENT } from "../../protocol/usage.ts";
import type { ListedWork, WorkFilter } from "../../queue/views/summary.ts";
import { type CommandSpec, integer, option } from "../command.ts";
import { stateSpan } from "../format.ts";
import { scheduleLines } from "../schedules.ts";
import { type Line, styled, table } from "../terminal.ts";
import { isReported, SPENDING_TITLES, spendingCells } from "../usage.ts";

export const status: CommandSpec<Omit<WorkFilter, "states"> & { state?: WorkState[] }, []> = {
  usage: "status",
  summary: "List the Work, and what each waits for",
  options: [
    new Option("--state <states...>", "only Work in these states").choices(WORK_STATES),
    option("--worker <name>", "only this worker's Work"),
    option("--pool <name>", "only this pool's Work"),
    option("--key <key>", "only Work with this fairness key"),
    option("--offset <n>", "pass over this many", integer(0)),
    option("--limit <n>", "list at most this many", integer(0)),
  ],
  async run(cli, { state, ...filter }) {
    const queue = await cli.queue();
    const work = await queue.status({ ...filter, states: state });
    const schedules = await queue.schedules();
    const isFiltered = state !== undefined || Object.keys(filter).length > 0;
    cli.print({ work, ...schedules.length > 0 && { schedules } }, () => [
      ...work.length > 0 ? workLines(work) : [isFiltered ? "No Work matches." : "No Work."],
      ...isFiltered ? [] : scheduleLines(schedules),
    ]);
  },
};

/** Engines that report nothing get no columns for it. */
function workLines(work: ListedWork[]): Line[] {
  const total = work.reduce(addSpending, NOTHING_SPENT);
  const ifReported = <T>(cells: T[]): T[] => isReported(total) ? cells : [];
  const titles = ["WORK", "STATE", "WORKER", "PRIORITY", "CLAIMS", ...ifReported(SPENDING_TITLES)];
  return table([
    titles.map((title) => styled("dim", title)),
    ...work.map(({ id, state, worker, priority, activations, reason, ...spent }) => [
      id,
      stateSpan(state),
      worker,
      String(priority),
      String(activations),
      ...ifReported(spendingCells(spent)),
      reason?.message ?? "",
    ]),
    ...ifReported([[styled("dim", "total"), "", "", "", "", ...spendingCells(total)]]),
  ]);
}
