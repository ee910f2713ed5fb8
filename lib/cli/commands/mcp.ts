import { resolve } from "node:path";
import { type CommandSpec, integer, option } from "../command.ts";

interface Options {
  snapshot: string;
  intents: string;
  http?: number;
  host?: string;
  secretFile?: string;
}

export const mcp: CommandSpec<Options, []> = {
  usage: "mcp",
  summary: "Serve an agent its tools",
  details: "It reads a snapshot and appends intents, and gives up every other permission.",
  options: [
    option("--snapshot <file>", "what activation wrote").makeOptionMandatory(),
    option("--intents <file>", "where accepted calls are recorded").makeOptionMandatory(),
    option(
      "--http <port>",
      "serve Streamable HTTP in place of stdio; 0 picks a port",
      integer(0, 65_535),
    ),
    option("--host <host>", "the address to listen on (default: 127.0.0.1)"),
    option(
      "--secret-file <file>",
      "the bearer secret, which is created if it is missing (default: print one)",
    ),
  ],
  async run(cli, { snapshot, intents, http: port, host, secretFile }) {
    const { serve } = await import("../../../mcp/serve.ts");
    const serving = await serve({
      snapshotPath: resolve(cli.dir, snapshot),
      intentsPath: resolve(cli.dir, intents),
      http: port === undefined
        ? undefined
        : { port, host, secretFile: secretFile && resolve(cli.dir, secretFile) },
    });
    if (serving === undefined) return;
    const { url } = serving;
    const secret = secretFile === undefined ? serving.secret : undefined;
    cli.print(
      { url, secret },
      () => [url, ...secret === undefined ? [] : [`Authorization: Bearer ${secret}`]],
    );
    await serving.closed;
  },
};
