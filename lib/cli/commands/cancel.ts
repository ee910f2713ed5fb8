import { type CommandSpec, option } from "../command.ts";
import { printChange } from "../format.ts";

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
