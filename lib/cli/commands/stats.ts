import type { Spending } from "../../protocol/types/mod.ts";
import type { Stats } from "../../queue/views/stats.ts";
import type { CommandSpec } from "../command.ts";
import { countsText } from "../format.ts";
import { type Line, styled, table } from "../terminal.ts";
import { SPENDING_TITLES, spendingCells } from "../usage.ts";

export const stats: CommandSpec<object, []> = {
  usage: "stats",
  summary: "Count the queue, and what its runs have used",
  async run(cli) {
    const stats = await (await cli.queue()).stats();
    const paused = [
      ...Object.entries(stats.paused).flatMap(([scope, is]) => is ? [scope] : []),
      ...stats.workers.flatMap(({ name, paused }) => paused ? [`worker ${name} (${paused})`] : []),
    ];
    const stops = [stats.today, ...stats.workers].flatMap((one) => one?.reason?.message ?? []);
    cli.print(stats, () => [
      ...table([
        ["Work", `${stats.work}: ${countsText(stats.states)}`],
        ["Claims", `${stats.claims}, of which ${stats.yields} yielded`],
        ["Live state", `${stats.live_bytes} bytes`],
        ["Format", String(stats.format)],
        ...stats.pools.map((pool) => [
          `Pool ${pool.name}`,
          `${pool.claims}/${pool.max_claims} Claims, ${pool.dispatches}/${pool.max_dispatches} dispatches`,
        ]),
        ...paused.length === 0 ? [] : [["Paused", paused.join(", ")]],
        ...stats.moved_to === undefined ? [] : [["Moved to", stats.moved_to]],
      ]),
      ...stops,
      ...stats.runs === 0 ? [] : ["", ...spendingLines(stats)],
    ]);
  },
};

function spendingLines(stats: Stats): Line[] {
  const { today, workers, keys } = stats;
  const rows: [string, Spending][] = [
    ["all", stats],
    [`today (${today!.date} UTC)`, today!],
    ...workers.map((worker): [string, Spending] => [`worker ${worker.name}`, worker]),
    ...keys.map((key): [string, Spending] => [`key ${key.name}`, key]),
  ];
  return table([
    ["USED BY", "RUNS", ...SPENDING_TITLES].map((title) => styled("dim", title)),
    ...rows.filter(([, { runs }]) => runs > 0)
      .map(([name, spent]) => [name, String(spent.runs), ...spendingCells(spent)]),
  ]);
}
