import { type CommandSpec, option } from "../command.ts";
import { printChange } from "../format.ts";

export const answer: CommandSpec<{ note?: string }, [string, string]> = {
  usage: "answer <gate> <option>",
  summary: "Answer a gate",
  details: "The first answer stands. The worker goes on in the next run.",
  options: [option("--note <text>", "passed to the worker with the answer")],
  async run(cli, options, gate, choice) {
    printChange(
      cli,
      await (await cli.queue()).answer(gate, choice, options),
      `Answered ${gate}: ${choice}`,
    );
  },
};
