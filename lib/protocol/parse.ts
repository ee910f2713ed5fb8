import { printParseErrorCode, visit } from "jsonc-parser";
import { assertStrictJson } from "./canonical.ts";
import { startOf } from "./cut.ts";
import { type ErrorCode, RepriseError } from "./errors.ts";
import { MAX_RECORD_DEPTH_LEVELS } from "./limits.ts";
import type { Json } from "./types/mod.ts";

/** A value takes far more memory than its text, so these are counted while the text is read. */
const MAX_RECORD_VALUES = 300_000;
const MAX_LIST_RECORDS = 1_000_000;

/** What other languages and tools leave in JSON. Any other text may be a secret, and is not quoted. */
const FOREIGN_TOKEN = /^(NaN|Infinity|undefined|True|False|None)$|^(```|')/;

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
  const refuse = (
    line: number,
    column: number,
    cause: string,
    code: ErrorCode = "json_invalid",
  ): never => {
    const place = `${source}:${line + (options.firstLine ?? 1)}:${column + 1}`;
    throw new RepriseError(code, `${place}: ${cause}`);
  };
  const root: Json[] = [];
  const open: { members: Map<string, Json> | Json[]; key: string }[] = [{ members: root, key: "" }];
  const add = (value: Json): void => {
    const { members, key } = open.at(-1)!;
    if (Array.isArray(members)) members.push(value);
    else members.set(key, value);
  };
  let values = 0;
  const count = (line: number, column: number): void => {
    // Each item of a list at the top is a record of its own.
    const records = open.length === 2 && Array.isArray(open[1]!.members)
      ? open[1]!.members.length
      : 0;
    values = records > 0 ? 1 : values + 1;
    if (values <= MAX_RECORD_VALUES && records < MAX_LIST_RECORDS) return;
    const limit = records > 0
      ? `${MAX_LIST_RECORDS} items`
      : `${MAX_RECORD_VALUES} values in one item`;
    refuse(line, column, `more than ${limit}`, "input_too_large");
  };
  const begin = (members: Map<string, Json> | Json[], line: number, column: number): void => {
    count(line, column);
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
    onLiteralValue(value, _offset, _length, line, column): void {
      count(line, column);
      add(value);
    },
    onObjectProperty(key, _offset, _length, line, column): void {
      const object = open.at(-1)!;
      if (object.members instanceof Map && object.members.has(key)) {
        refuse(line, column, `the key ${JSON.stringify(startOf(key, 64))} appears twice`);
      }
      object.key = key;
    },
    onError(code, offset, length, line, column): void {
      const habit = text.slice(offset, offset + length).match(FOREIGN_TOKEN)?.[0];
      const cause = habit === undefined
        ? printParseErrorCode(code).replace(/\B[A-Z]/g, " $&").toLowerCase()
        : `it has no ${habit === "'" ? "single quotes" : habit}`;
      refuse(line, column, `not valid JSON (${cause})`);
    },
  }, { disallowComments: !options.jsonc, allowTrailingComma: options.jsonc });
  const place = options.firstLine === undefined ? source : `${source}:${options.firstLine}`;
  assertStrictJson(root[0], `${place}: value`, MAX_RECORD_DEPTH_LEVELS);
  return root[0];
}
