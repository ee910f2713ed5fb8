/** Offers the tools of a session through the official SDK, which speaks every revision of MCP. @module */

import { Buffer } from "node:buffer";
import {
  type CallToolResult,
  CLIENT_INFO_META_KEY,
  type Implementation,
  isJSONRPCRequest,
  type JSONRPCMessage,
  parseJSONRPCMessage,
  ProtocolErrorCode,
  type RequestId,
  Server,
  type Tool,
} from "@modelcontextprotocol/server";
import project from "../deno.json" with { type: "json" };
import { PRESETS } from "../lib/agents/presets.ts";
import type { Session } from "../lib/outputs/session.ts";
import { FINISH, invalidCall } from "../lib/outputs/tool.ts";
import { isQuery } from "../lib/outputs/tools/mod.ts";
import { isObject } from "../lib/protocol/canonical.ts";
import { isRepriseError, orNothing, RepriseError } from "../lib/protocol/errors.ts";
import { parseJson } from "../lib/protocol/parse.ts";

const DEFAULT_HINT = "correct the arguments and call again";

/** The clients that cut a large reply short, by the names with which they introduce themselves. */
const CODING_AGENTS = Object.values(PRESETS).map(({ mcpClient }) => mcpClient);

/** An MCP server for a session. The session checks the arguments, so that a refusal has a hint. */
export function createServer(session: Session): Server {
  const identity = { name: "work-queue", version: project.version };
  const server = new Server(identity, { capabilities: { tools: {} } });
  const callForModel = guardingFinish(session);
  server.setRequestHandler("tools/list", () => ({ tools: session.listTools() as Tool[] }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const { name, arguments: args = {} } = params;
    // Since revision 2026-07-28, a client names itself in each request and not in a handshake.
    const envelope: { [CLIENT_INFO_META_KEY]?: Implementation } = mcpReq.envelope ?? {};
    const client = (envelope[CLIENT_INFO_META_KEY] ?? server.getClientVersion())?.name;
    const agent = CODING_AGENTS.find(({ name }) => name === client);
    const isPaged = name === "work_queue_read" && agent !== undefined;
    try {
      const call = agent ? callForModel : session.call;
      const reply = await call(name, isPaged ? { page: 1, ...args } : args);
      const content = [{ type: "text" as const, text: JSON.stringify(reply) }];
      if (isPaged && agent.countsRepliesTwice) return { content };
      return { content, structuredContent: reply };
    } catch (error) {
      if (!isRepriseError(error)) throw error;
      return refusal(error);
    }
  });
  return server;
}

/**
 * A model can send several calls in one message, and reads no reply until all have run. So a finish
 * is refused once after a refusal that was not corrected, or that call's output would be lost.
 */
function guardingFinish(session: Session): Session["call"] {
  const refused = new Set<string>();
  return async (name, args) => {
    if (name === FINISH && refused.size > 0) {
      const cause = `The Claim has not finished, because ${[...refused].join(", ")} was refused`;
      refused.clear();
      throw invalidCall(cause, "correct that call and finish again, or finish again without it");
    }
    const reply = await session.call(name, args).catch((error) => {
      if (name !== FINISH && !isQuery(name) && error.code !== "tool_unknown") refused.add(name);
      throw error;
    });
    refused.delete(name);
    return reply;
  };
}

/** A refusal is a tool result and not a protocol error, so that the model reads it. */
function refusal({ code, message, hint = DEFAULT_HINT }: RepriseError): CallToolResult {
  return {
    isError: true,
    content: [{ type: "text", text: `error[${code}]: ${message}\nhint: ${hint}` }],
    structuredContent: { error: { code, message, hint } },
  };
}

/** Room for the largest submission: 128 nodes with full payloads. */
export const MAX_FRAME_BYTES = 4 * 2 ** 20;
/** How much of each end of an oversized frame is kept, to find whom to answer. */
const EDGE_BYTES = 256;

/** A message for the server, or the answer to a faulty one. */
export type Frame = { message: JSONRPCMessage } | { response: object };

/** Gathers the bytes of one message in bounded memory. Both transports read through it. */
export function frameReader(): { add(bytes: Uint8Array): void; take(): Frame | undefined } {
  let chunks: Uint8Array[] = [];
  let size = 0;
  return {
    add(bytes): void {
      chunks.push(bytes);
      size += bytes.length;
      if (size <= MAX_FRAME_BYTES) return;
      const all = Buffer.concat(chunks);
      chunks = [all.subarray(0, EDGE_BYTES), all.subarray(-EDGE_BYTES)];
    },
    take(): Frame | undefined {
      const [bytes, total] = [Buffer.concat(chunks), size];
      [chunks, size] = [[], 0];
      return total > MAX_FRAME_BYTES ? oversized(bytes, total) : parseFrame(bytes);
    },
  };
}

function parseFrame(bytes: Uint8Array): Frame | undefined {
  const text = orNothing(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (text?.trim() === "") return undefined;
  const value: unknown = text && orNothing(() => JSON.parse(text));
  if (text === undefined || value === undefined) {
    return invalid(null, "The message is not JSON in UTF-8", ProtocolErrorCode.ParseError);
  }
  const message = orNothing(() => parseJSONRPCMessage(value));
  if (message === undefined) {
    const { id } = Object(value);
    const replyTo = typeof id === "string" || typeof id === "number" ? id : null;
    return invalid(replyTo, "This is not one JSON-RPC message");
  }
  if (!isJSONRPCRequest(message) || message.method !== "tools/call") return { message };
  try {
    // `JSON.parse` has kept the last of two equal keys, and the agent may have meant the first.
    parseJson(text, "call");
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    const cause = error.message.replace("call: value.params.arguments.", "");
    return refused(message.id, new RepriseError(error.code, cause));
  }
  const args = message.params?.arguments ?? {};
  if (isObject(args)) {
    return { message: { ...message, params: { ...message.params, arguments: args } } };
  }
  const hint = "send the arguments as a JSON object, and not as a string or a list";
  return refused(message.id, invalidCall("arguments must have type object", hint));
}

const ID = String.raw`"id"\s*:\s*(?:(\d{1,15})|"([^"\\]*)")\s*`;
const SHORT_MEMBER = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*`;
const ID_AT_START = new RegExp(String.raw`^\s*\{\s*(?:${SHORT_MEMBER},\s*)*${ID}`);
const ID_AT_END = new RegExp(String.raw`${ID}(?:,\s*${SHORT_MEMBER})*\}\s*$`);

/** Clients put the id first or last. Without it they would wait for an answer until they time out. */
function oversized(edges: Uint8Array, bytes: number): Frame {
  const text = new TextDecoder().decode(edges);
  const [, number, name] = ID_AT_START.exec(text) ?? ID_AT_END.exec(text) ?? [];
  const id = number === undefined ? name ?? null : Number(number);
  const message = `The message is ${bytes} bytes, and the limit is ${MAX_FRAME_BYTES}`;
  if (id === null || !text.includes('"tools/call"')) return invalid(id, message);
  const hint = "commit large data to the Work's branch, and pass only its path";
  return refused(id, new RepriseError("input_too_large", message, hint));
}

/** Revision 2026-07-28 requires `resultType`, and earlier ones ignore it. */
function refused(id: RequestId, error: RepriseError): Frame {
  const result = { resultType: "complete", ...refusal(error) };
  return { response: { jsonrpc: "2.0", id, result } };
}

/** The answer to a message that breaks the protocol. The id is null if it could not be read. */
export function invalid(
  id: RequestId | null,
  message: string,
  code: ProtocolErrorCode = ProtocolErrorCode.InvalidRequest,
): { response: object } {
  return { response: { jsonrpc: "2.0", id, error: { code, message } } };
}
