import { type CommandSpec, option } from "../command.ts";
import { printChange } from "../format.ts";

export const answer: CommandSpec<{ note?: string }, [string, string]> = {
  usage: "answer <gate> <option>",
  summary: "Answer a gate",
  details: "For a question with no options, the answer is any text of up to 2,000 characters, in " +
    "quotes. The first answer stands. The worker goes on in the next run.",
  options: [option("--note <text>", "passed to the worker with the answer")],
  async run(cli, options, gate, choice) {
    printChange(
      cli,
      await (await cli.queue()).answer(gate, choice, options),
      `Answered ${gate}: ${choice}`,
    );
  },
};
