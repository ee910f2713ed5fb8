/**
 * All that the example agents need in order to talk to Reprise: MCP over stdio, which is JSON-RPC,
 * one message a line. It has no dependency, so an example runs wherever it is copied. A real agent
 * has an MCP client of its own.
 *
 * @module
 */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/** What `work_queue_read` says of a Claim, as far as the examples use it. */
export interface Claim<Payload, Result = never, Predecessor = never> {
  work_id: string;
  payload: Payload;
  resume: { kind: string; result?: { value: Result } };
  result_refs: { work_id: string; value: Predecessor }[];
  answers: { gate_id: string; option?: string }[];
}

interface Reply {
  error?: { message: string };
  result: { isError?: boolean; content: { text: string }[]; structuredContent: unknown };
}

/** The connection to the activation's MCP server. */
export interface Tools extends Disposable {
  /** Calls a tool, and throws if it refuses. */
  call<T = unknown>(name: string, args?: object): Promise<T>;
}

/** Starts the server that `REPRISE_MCP_CONFIG` describes. */
export async function connect(): Promise<Tools> {
  const config = JSON.parse(await Deno.readTextFile(Deno.env.get("REPRISE_MCP_CONFIG")!));
  const { command, args } = config.mcpServers["work-queue"];
  const server = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const send = (message: object): boolean =>
    server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 0;
  const request = async (method: string, params: object): Promise<Reply["result"]> => {
    send({ id: ++id, method, params });
    const { value: line } = await replies.next();
    if (line === undefined) throw new Error("The MCP server has ended");
    const { error, result }: Reply = JSON.parse(line);
    if (error || result.isError) throw new Error(error?.message ?? result.content[0]?.text);
    return result;
  };

  const clientInfo = { name: "example-agent", version: "1" };
  await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  return {
    call: async <T>(name: string, args = {}) =>
      (await request("tools/call", { name, arguments: args })).structuredContent as T,
    [Symbol.dispose]: () => void server.stdin.end(),
  };
}

/** Runs `git` in the checkout and returns what it prints. */
export function git(...args: string[]): string {
  const { success, stdout } = new Deno.Command("git", { args, stderr: "inherit" }).outputSync();
  if (!success) throw new Error(`git ${args[0]} failed`);
  return new TextDecoder().decode(stdout);
}
