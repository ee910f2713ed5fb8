/** The commands that run beside an agent: its two ways to the tools, and its sandbox. @module */

import { dirname, resolve } from "node:path";
import { isRepriseError } from "../../protocol/errors.ts";
import { INTENTS_FILE, SNAPSHOT_FILE } from "../../protocol/names.ts";
import { readStream } from "../../workers/text.ts";
import { command, integer, jsonOf, option, required, usageError } from "../command.ts";

const mcp = command("mcp", {
  summary: "Serve an agent its tools",
  details: "It reads a snapshot and appends intents, and gives up every other permission.",
  options: [
    required("--snapshot <file>", "what activation wrote"),
    required("--intents <file>", "where accepted calls are recorded"),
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
  async run(cli, { snapshot, intents, http: port, host, secretFile: file }) {
    const serving = await (await import("../../../mcp/serve.ts")).serve({
      snapshotPath: cli.path(snapshot),
      intentsPath: cli.path(intents),
      http: port === undefined ? undefined : { port, host, secretFile: file && cli.path(file) },
    });
    if (serving === undefined) return;
    const { url } = serving;
    const secret = file === undefined ? serving.secret : undefined;
    cli.print({ url, secret }, url, secret && `Authorization: Bearer ${secret}`);
    await serving.closed;
  },
});

const call = command("call <tool> [json]", {
  summary: "Call one of an agent's tools, from inside its engine",
  details: "The arguments are a JSON object, or - to read one from standard input. " +
    "It prints the reply as JSON, and exits with status 1 if the call is refused.",
  async run(cli, tool, json = "{}") {
    const config = Deno.env.get("REPRISE_MCP_CONFIG");
    if (!config) {
      const why = "call works only inside a worker's engine, and REPRISE_MCP_CONFIG is not set";
      throw usageError(why, "put it in the script that engine.command runs");
    }
    const { openActivation } = await import("../../../mcp/activation.ts");
    const text = json === "-" ? await readStream(Deno.stdin.readable, "standard input") : json;
    const beside = (name: string): string => resolve(dirname(config), name);
    const { session, close } = openActivation(beside(SNAPSHOT_FILE), beside(INTENTS_FILE));
    try {
      cli.stdout.json(await session.call(tool, await jsonOf(text, "the arguments")));
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      cli.stdout.json({ error: { code: error.code, message: error.message, hint: error.hint } });
      throw error;
    } finally {
      close();
    }
  },
});

const sandbox = command("sandbox <scratch>", {
  summary: "Run one program of a worker in its sandbox",
  details: "Reprise starts this itself, with a directory that holds the plan. It exits with the " +
    "program's status, and names the hosts that the program was refused.",
  async run(cli, scratch) {
    const { holdSandbox } = await import("../../host/sandbox/hold.ts");
    const { status, refused } = await holdSandbox(scratch);
    cli.stderr.lines(refused.map((host) => `[sandbox: ${host} is not under sandbox.network]`));
    Deno.exitCode = status;
  },
});

export const TOOLS = [mcp, call, sandbox];
