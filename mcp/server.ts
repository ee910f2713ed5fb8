/**
 * The four requests that a server with nothing but tools must answer. The SDK has a class for this,
 * but loading it would add a third to the time that the server runs, and every agent would wait for it.
 *
 * @module
 */
import project from "../deno.json" with { type: "json" };
import type { Session } from "../lib/outputs/session.ts";
import { invalidCall } from "../lib/outputs/tool.ts";
import { isObject } from "../lib/protocol/canonical.ts";
import { isRepriseError, messageOf, type RepriseError } from "../lib/protocol/errors.ts";
import { errorResponse, resultResponse, RPC_ERROR } from "./rpc.ts";
import type { RpcRequest, RpcResponse } from "./rpc.ts";

/** The revisions of MCP that the server speaks, newest first. A test holds them to the SDK's. */
export const MCP_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];

const DEFAULT_HINT = "correct the arguments and call again";

/** The names by which the clients that cut a large reply short introduce themselves. */
const CODEX = "codex-mcp-client";
const CODING_AGENTS: unknown[] = ["claude-code", CODEX, "copilot-cli"];

/** Answers a request of one client. It never rejects. */
export type Server = (request: RpcRequest) => Promise<RpcResponse>;

/** An MCP server for a session. */
export function createServer(session: Session): Server {
  let client: unknown;

  async function answer({ id, method, params = {} }: RpcRequest): Promise<RpcResponse> {
    switch (method) {
      case "initialize":
        client = isObject(params.clientInfo) ? params.clientInfo.name : undefined;
        return resultResponse(id, {
          protocolVersion: MCP_VERSIONS.find((one) => one === params.protocolVersion) ??
            MCP_VERSIONS[0],
          capabilities: { tools: {} },
          serverInfo: { name: "work-queue", version: project.version },
        });
      case "ping":
        return resultResponse(id, {});
      case "tools/list":
        return resultResponse(id, { tools: session.listTools() });
      case "tools/call":
        return typeof params.name === "string"
          ? resultResponse(id, await callTool(session, client, params.name, params.arguments ?? {}))
          : errorResponse(id, RPC_ERROR.invalidParams, "params.name must name a tool");
      default:
        return errorResponse(id, RPC_ERROR.methodNotFound, "Method not found");
    }
  }

  return (request) =>
    answer(request).catch((error) =>
      isRepriseError(error)
        ? refusal(request.id, error)
        : errorResponse(request.id, RPC_ERROR.internal, messageOf(error))
    );
}

async function callTool(
  session: Session,
  client: unknown,
  name: string,
  args: unknown,
): Promise<object> {
  if (!isObject(args)) {
    const hint = "send the arguments as a JSON object, and not as a string or a list";
    throw invalidCall("arguments must have type object", hint);
  }
  const isPaged = name === "work_queue_read" && CODING_AGENTS.includes(client);
  const reply = await session.call(name, isPaged ? { page: 1, ...args } : args);
  const content = [{ type: "text", text: JSON.stringify(reply) }];
  // Codex counts both copies of a reply against its limit.
  return isPaged && client === CODEX ? { content } : { content, structuredContent: reply };
}

/** A refusal is a tool result and not a protocol error, so that the model reads it. */
export function refusal(
  id: RpcRequest["id"],
  { code, message, hint = DEFAULT_HINT }: RepriseError,
): RpcResponse {
  return resultResponse(id, {
    isError: true,
    content: [{ type: "text", text: `error[${code}]: ${message}\nhint: ${hint}` }],
    structuredContent: { error: { code, message, hint } },
  });
}
