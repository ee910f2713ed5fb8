/** The shapes of JSON-RPC 2.0, as MCP narrows them. @module */

import { isObject } from "../lib/protocol/canonical.ts";

/** The codes of JSON-RPC's own errors. */
export const RPC_ERROR = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
} as const;

/** A message that must be answered. */
export interface RpcRequest {
  id: string | number;
  method: string;
  params?: Record<string, unknown>;
}

/** The answer to a request. The id is null if the request's could not be read. */
export type RpcResponse =
  & { jsonrpc: "2.0"; id: string | number | null }
  & ({ result: object } | { error: { code: number; message: string } });

/** What a value is as a message. A notification or a response needs no answer, and is `other`. */
export function kindOfMessage(value: unknown): "request" | "other" | "invalid" {
  if (!isObject(value) || value.jsonrpc !== "2.0") return "invalid";
  const { id, method, params = {}, result, error } = value;
  if (id !== undefined && typeof id !== "string" && !Number.isSafeInteger(id)) return "invalid";
  if (method === undefined) return isObject(result ?? error) ? "other" : "invalid";
  if (typeof method !== "string" || !isObject(params)) return "invalid";
  return id === undefined ? "other" : "request";
}

/** The answer to a request that was understood. */
export function resultResponse(id: RpcResponse["id"], result: object): RpcResponse {
  return { jsonrpc: "2.0", id, result };
}

/** The answer to a message that breaks the protocol. No model gets to read it. */
export function errorResponse(id: RpcResponse["id"], code: number, message: string): RpcResponse {
  return { jsonrpc: "2.0", id, error: { code, message } };
}
