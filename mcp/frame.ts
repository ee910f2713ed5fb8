import { Buffer } from "node:buffer";
import { isRepriseError, RepriseError } from "../lib/protocol/errors.ts";
import { parseJson } from "../lib/protocol/parse.ts";
import {
  errorResponse,
  kindOfMessage,
  RPC_ERROR,
  type RpcRequest,
  type RpcResponse,
} from "./rpc.ts";
import { refusal } from "./server.ts";

/** Room for the largest submission: 128 nodes with full payloads. */
export const MAX_FRAME_BYTES = 4 * 2 ** 20;
/** How much of each end of an oversized frame is kept, to find whom to answer. */
const EDGE_BYTES = 256;

/** A request for the server, a message that needs no answer, or the answer to a faulty one. */
export type Frame =
  | { kind: "request"; message: RpcRequest }
  | { kind: "other"; message: unknown }
  | { kind: "rejected"; response: RpcResponse };

/** Gathers the bytes of one message in bounded memory. Both transports read through it. */
export function frameReader(): { add(bytes: Uint8Array): void; take(): Frame | undefined } {
  let chunks: Uint8Array[] = [];
  let size = 0;
  const joined = (): Uint8Array => Buffer.concat(chunks);
  return {
    add(bytes): void {
      chunks.push(bytes);
      size += bytes.length;
      if (size <= MAX_FRAME_BYTES) return;
      const all = joined();
      chunks = [all.subarray(0, EDGE_BYTES), all.subarray(-EDGE_BYTES)];
    },
    take(): Frame | undefined {
      const [bytes, total] = [joined(), size];
      [chunks, size] = [[], 0];
      return total > MAX_FRAME_BYTES ? oversized(bytes, total) : parseFrame(bytes);
    },
  };
}

function parseFrame(bytes: Uint8Array): Frame | undefined {
  let text: string, value: unknown;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (text.trim() === "") return undefined;
    value = JSON.parse(text);
  } catch {
    return rejected(errorResponse(null, RPC_ERROR.parse, "The message is not JSON in UTF-8"));
  }
  const kind = kindOfMessage(value);
  if (kind === "other") return { kind, message: value };
  if (kind === "invalid") {
    const { id } = (value ?? {}) as { id?: unknown };
    const replyTo = typeof id === "string" || typeof id === "number" ? id : null;
    const cause = "This is not one JSON-RPC message";
    return rejected(errorResponse(replyTo, RPC_ERROR.invalidRequest, cause));
  }
  const message = value as RpcRequest;
  try {
    // `JSON.parse` has kept the last of two equal keys, and the agent may have meant the first.
    if (message.method === "tools/call") parseJson(text, "call");
    return { kind, message };
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    const cause = error.message.replace("call: value.params.arguments.", "");
    return rejected(refusal(message.id, new RepriseError(error.code, cause)));
  }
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
  if (id === null || !text.includes('"tools/call"')) {
    return rejected(errorResponse(id, RPC_ERROR.invalidRequest, message));
  }
  const hint = "commit large data to the Work's branch, and pass only its path";
  return rejected(refusal(id, new RepriseError("input_too_large", message, hint)));
}

function rejected(response: RpcResponse): Frame {
  return { kind: "rejected", response };
}
