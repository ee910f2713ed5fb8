import { Option } from "commander";
import { WORK_STATES } from "../../protocol/names.ts";
import type { WorkState } from "../../protocol/types/mod.ts";
import type { WorkFilter } from "../../queue/views/summary.ts";
import { type CommandSpec, integer, option } from "../command.ts";
import { stateSpan } from "../format.ts";
import { styled, table } from "../terminal.ts";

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
    const work = await (await cli.queue()).status({ ...filter, states: state });
    const isFiltered = state !== undefined || Object.keys(filter).length > 0;
    cli.print(
      { work },
      () =>
        work.length === 0 ? [isFiltered ? "No Work matches." : "No Work."] : table([
          ["WORK", "STATE", "WORKER", "PRIORITY", "CLAIMS", ""].map((title) =>
            styled("dim", title)
          ),
          ...work.map(({ id, state, worker, priority, activations, reason }) => [
            id,
            stateSpan(state),
            worker,
            String(priority),
            String(activations),
            reason?.message ?? "",
          ]),
        ]),
    );
  },
};
