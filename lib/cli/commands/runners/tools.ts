/** The commands that run beside an agent: its two ways to the tools, and its sandbox. @module */

import { dirname, resolve } from "node:path";
import { isRepriseError } from "../../../protocol/errors.ts";
import { INTENTS_FILE, SNAPSHOT_FILE } from "../../../protocol/names.ts";
import { type CommandSpec, integer, option, usageError } from "../../command.ts";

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
    const { serve } = await import("../../../../mcp/serve.ts");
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
    const [{ openActivation }, { parseJson }, { readStream }] = await Promise.all([
      import("../../../../mcp/activation.ts"),
      import("../../../protocol/parse.ts"),
      import("../../../workers/text.ts"),
    ]);
    const text = json === "-" ? await readStream(Deno.stdin.readable, "standard input") : json;
    const beside = (name: string): string => resolve(dirname(config), name);
    const { session, close } = openActivation(beside(SNAPSHOT_FILE), beside(INTENTS_FILE));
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

export const sandbox: CommandSpec<object, [string]> = {
  usage: "sandbox <scratch>",
  summary: "Run one program of a worker in its sandbox",
  details: "Reprise starts this itself, with a directory that holds the plan. It exits with the " +
    "program's status, and names the hosts that the program was refused.",
  async run(cli, _options, scratch) {
    const { holdSandbox } = await import("../../../host/sandbox/hold.ts");
    const { status, refused } = await holdSandbox(scratch);
    cli.stderr.lines(refused.map((host) => `[sandbox: ${host} is not under sandbox.network]`));
    Deno.exitCode = status;
  },
};
