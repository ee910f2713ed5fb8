import { argument, type CommandSpec, integer } from "../command.ts";
import { printChange } from "../format.ts";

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
