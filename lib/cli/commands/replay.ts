import { type CommandSpec, option } from "../command.ts";
import { countsText, plural } from "../format.ts";

export const replay: CommandSpec<{ at?: string }, []> = {
  usage: "replay",
  summary: "Verify the ledger from genesis, ignoring every cache",
  options: [option("--at <commit>", "stop at this Git commit of the branch, or this queue commit")],
  async run(cli, options) {
    const replay = await (await cli.queue()).replay(options);
    cli.print(replay, () => [
      `Verified ${plural(replay.commits, "queue commit")}, up to ${replay.commit_id}: ${
        countsText(replay.stats.states)
      }.`,
      `digest ${replay.digest}`,
    ]);
  },
};
