import type { CommandSpec } from "../command.ts";
import { printChange } from "../format.ts";

export const compact: CommandSpec<object, []> = {
  usage: "compact",
  summary: "Write a checkpoint now",
  details: "Otherwise that happens when the live file is large.",
  async run(cli) {
    printChange(cli, await (await cli.queue()).compact(), "Wrote a checkpoint.");
  },
};
