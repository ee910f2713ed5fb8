import { printParseErrorCode, visit } from "jsonc-parser";
import { assertStrictJson } from "./canonical.ts";
import { RepriseError } from "./errors.ts";
import { MAX_RECORD_DEPTH_LEVELS } from "./limits.ts";
import type { Json } from "./types/mod.ts";

/** Where the text comes from, and what it may hold. */
export interface ParseOptions {
  /** The line of its file on which the text starts. */
  firstLine?: number;
  /** Allows comments and trailing commas. */
  jsonc?: boolean;
}

/**
 * Parses JSON that a person or an agent wrote. `JSON.parse` would keep the last of two equal keys
 * in silence, and gives no line for a fault.
 */
export function parseJson(text: string, source: string, options: ParseOptions = {}): Json {
  const refuse = (line: number, column: number, cause: string): never => {
    const place = `${source}:${line + (options.firstLine ?? 1)}:${column + 1}`;
    throw new RepriseError("json_invalid", `${place}: ${cause}`);
  };
  const root: Json[] = [];
  const open: { members: Map<string, Json> | Json[]; key: string }[] = [{ members: root, key: "" }];
  const add = (value: Json): void => {
    const { members, key } = open.at(-1)!;
    if (Array.isArray(members)) members.push(value);
    else members.set(key, value);
  };
  const begin = (members: Map<string, Json> | Json[], line: number, column: number): void => {
    if (open.length > MAX_RECORD_DEPTH_LEVELS) refuse(line, column, "nested too deeply");
    open.push({ members, key: "" });
  };
  const end = (): void => {
    const { members } = open.pop()!;
    add(Array.isArray(members) ? members : Object.fromEntries(members));
  };
  visit(text, {
    onObjectBegin: (_offset, _length, line, column) => begin(new Map(), line, column),
    onArrayBegin: (_offset, _length, line, column) => begin([], line, column),
    onObjectEnd: end,
    onArrayEnd: end,
    onLiteralValue: add,
    onObjectProperty(key, _offset, _length, line, column): void {
      const object = open.at(-1)!;
      if (object.members instanceof Map && object.members.has(key)) {
        refuse(line, column, `the key ${JSON.stringify(key.slice(0, 64))} appears twice`);
      }
      object.key = key;
    },
    onError(code, _offset, _length, line, column): void {
      const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&").toLowerCase();
      refuse(line, column, `not valid JSON (${cause})`);
    },
  }, { disallowComments: !options.jsonc, allowTrailingComma: options.jsonc });
  const place = options.firstLine === undefined ? source : `${source}:${options.firstLine}`;
  assertStrictJson(root[0], `${place}: value`, MAX_RECORD_DEPTH_LEVELS);
  return root[0];
}
