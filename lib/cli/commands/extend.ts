import { DEFAULT_BUDGET_ACTIVATIONS } from "../../protocol/limits.ts";
import { argument, type CommandSpec, integer } from "../command.ts";
import { plural, printChange } from "../format.ts";

export const extend: CommandSpec<object, [string, string | undefined]> = {
  usage: "extend <id> [activations]",
  summary: "Add to a Work's budget, and let parked Work go on",
  details: `The default is ${DEFAULT_BUDGET_ACTIVATIONS} more activations.`,
  async run(cli, _options, id, text) {
    const more = text === undefined
      ? DEFAULT_BUDGET_ACTIVATIONS
      : argument("activations", text, integer(1));
    printChange(
      cli,
      await (await cli.queue()).extend(id, more),
      `${id} has ${plural(more, "more activation")}.`,
    );
  },
};
