import { dirname, resolve } from "node:path";
import { isRepriseError } from "../../protocol/errors.ts";
import { type CommandSpec, usageError } from "../command.ts";

export const call: CommandSpec<unknown, [string, string | undefined]> = {
  usage: "call <tool> [json]",
  summary: "Call one of an agent's tools, from inside its engine",
  details: "The arguments are a JSON object, or - to read one from standard input. " +
    "It prints the reply as JSON, and exits with status 1 if the call is refused.",
  async run(cli, _options, tool, json = "{}") {
    const config = Deno.env.get("REPRISE_MCP_CONFIG");
    if (!config) {
      throw usageError(
        "call works only inside a worker's engine, and REPRISE_MCP_CONFIG is not set",
        "put it in the script that engine.command runs",
      );
    }
    const [{ openActivation }, { parseJson }, { readStream }, { engineFiles }] = await Promise.all([
      import("../../../mcp/activation.ts"),
      import("../../protocol/parse.ts"),
      import("../../workers/text.ts"),
      import("../../workers/engine_paths.ts"),
    ]);
    const text = json === "-" ? await readStream(Deno.stdin.readable, "standard input") : json;
    const { snapshot, intents } = engineFiles(dirname(resolve(config)));
    const { session, close } = openActivation(snapshot, intents);
    try {
      cli.stdout.json(await session.call(tool, parseJson(text, "the arguments")));
    } catch (error) {
      if (isRepriseError(error)) {
        const { code, message, hint } = error;
        cli.stdout.json({ error: { code, message, hint } });
      }
      throw error;
    } finally {
      close();
    }
  },
};
