import type { CommandSpec } from "../command.ts";
import { countsText } from "../format.ts";
import { table } from "../terminal.ts";

export const stats: CommandSpec<object, []> = {
  usage: "stats",
  summary: "Count the queue",
  async run(cli) {
    const stats = await (await cli.queue()).stats();
    const paused = [
      ...Object.entries(stats.paused).flatMap(([scope, is]) => is ? [scope] : []),
      ...stats.workers.flatMap(({ name, paused }) => paused ? [`worker ${name} (${paused})`] : []),
    ];
    cli.print(stats, () =>
      table([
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
      ]));
  },
};
