import { type CommandSpec, option } from "../command.ts";
import { printChange } from "../format.ts";

export const signal: CommandSpec<{ data?: string; requestId?: string }, [string, string]> = {
  usage: "signal <id> <name>",
  summary: "Send a named signal to a Work",
  details: "It is kept until the Work waits for it.",
  options: [
    option("--data <json>", "passed to the worker with the signal"),
    option("--request-id <id>", "commands with the same id send the signal only once"),
  ],
  async run(cli, { data: text, requestId }, id, name) {
    const { parseJson } = await import("../../protocol/parse.ts");
    const data = text === undefined ? undefined : parseJson(text, "--data");
    printChange(
      cli,
      await (await cli.queue()).signal(id, name, { data, requestId }),
      `Sent ${name} to ${id}.`,
    );
  },
};
