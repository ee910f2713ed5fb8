import { Server } from "@modelcontextprotocol/sdk/server";
// @ts-types="@modelcontextprotocol/sdk/types"
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import project from "../deno.json" with { type: "json" };
import type { Session } from "../lib/outputs/session.ts";
import { isRepriseError, type RepriseError } from "../lib/protocol/errors.ts";

const DEFAULT_HINT = "correct the arguments and call again";

/** The names by which the clients that cut a large reply short introduce themselves. */
const CODEX = "codex-mcp-client";
const CODING_AGENTS = ["claude-code", CODEX, "copilot-cli"];

/** The SDK needs a validator only to elicit input, and its own takes long to build. */
const NO_VALIDATOR = {
  getValidator(): never {
    throw new TypeError("This server does not elicit input");
  },
};

/**
 * An MCP server for a session. It is the SDK's low-level one, since the other would rewrite the
 * declared schema and check arguments by a second set of rules.
 */
export function createServer(session: Session): Server {
  const server = new Server(
    { name: "work-queue", version: project.version },
    { capabilities: { tools: {} }, jsonSchemaValidator: NO_VALIDATOR },
  );
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: session.tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }): Promise<CallToolResult> => {
    try {
      const client = server.getClientVersion()?.name ?? "";
      const isPaged = params.name === "work_queue_read" && CODING_AGENTS.includes(client);
      const args = isPaged ? { page: 1, ...params.arguments } : params.arguments;
      const reply = await session.call(params.name, args);
      const content = [{ type: "text", text: JSON.stringify(reply) } as const];
      // Codex counts both copies of a reply against its limit.
      return isPaged && client === CODEX ? { content } : { content, structuredContent: reply };
    } catch (error) {
      if (isRepriseError(error)) return refusal(error);
      throw error;
    }
  });
  return server;
}

/** A refusal is a tool result and not a protocol error, so that the model reads it. */
export function refusal({ code, message, hint = DEFAULT_HINT }: RepriseError): CallToolResult {
  return {
    isError: true,
    content: [{ type: "text", text: `error[${code}]: ${message}\nhint: ${hint}` }],
    structuredContent: { error: { code, message, hint } },
  };
}
