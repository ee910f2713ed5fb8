import { extname } from "node:path";
import { visit } from "jsonc-parser";
import { assertStrictJson } from "../protocol/canonical.ts";
import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { MAX_RECORD_DEPTH_LEVELS } from "../protocol/limits.ts";
import { parseJson } from "../protocol/parse.ts";
import { asShape } from "../protocol/shapes.ts";
import type { WorkInput } from "../protocol/types/mod.ts";
import { defineWork } from "../protocol/work.ts";
import { atPlace, lineAt } from "./place.ts";
import type { Entry, SubmissionFile } from "./submission_file.ts";
import { withLineFeeds } from "./text.ts";

/** A YAML list is parsed in parts, as its syntax tree is hundreds of times the size of its text. */
const YAML_PART_CHARS = 32_768;
const MAX_YAML_PART_CHARS = 262_144;

/** More would hide the first, and finding a line takes a pass over the file. */
const MAX_WARNINGS = 10;

/** How to read a file of Work. */
export interface SubmissionOptions {
  /** The fields of each Work that does not give them itself. */
  defaults?: Partial<WorkInput>;
  onWarning?(message: string): void;
}

type Format = (file: SubmissionFile) => Iterable<Entry> | Promise<Iterable<Entry>>;

const FORMATS = new Map<string, Format>([
  [".json", jsonArray],
  [".jsonc", jsonArray],
  [".yaml", yamlList],
  [".yml", yamlList],
  [".csv", table],
  [".tsv", table],
]);

/** Reads and checks Work to submit. The extension of `path` decides; the default is JSON Lines. */
export async function parseSubmissions(
  saved: string,
  path: string,
  { defaults = {}, onWarning }: SubmissionOptions = {},
): Promise<WorkInput[]> {
  const text = withLineFeeds(saved);
  const source = path === "-" ? "<stdin>" : path;
  let warnings = 0;
  const warn = (offset: number, message: string): void => {
    if (++warnings <= MAX_WARNINGS) onWarning?.(`${source}:${lineAt(text, offset)}: ${message}`);
  };
  const given = Object.fromEntries(
    Object.entries(defaults).filter(([, value]) => value !== undefined),
  );
  const work = Array.from(
    await formatOf(path)({ text, source, worker: defaults.worker, warn }),
    ([value, line]) => atPlace(() => `${source}:${line()}`, () => checked(value, given)),
  );
  if (warnings > MAX_WARNINGS) onWarning?.(`${source}: ${warnings - MAX_WARNINGS} more like these`);
  return work;
}

function formatOf(path: string): Format {
  return FORMATS.get(extname(path).toLowerCase()) ?? jsonLines;
}

async function table(file: SubmissionFile): Promise<Entry[]> {
  return (await import("./table.ts")).tableRows(file);
}

function checked(value: unknown, defaults: object): WorkInput {
  assertStrictJson(value, "work", MAX_RECORD_DEPTH_LEVELS);
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  const input = asShape("work", isObject ? { ...defaults, ...value } : value, "work");
  defineWork(input);
  return input;
}

function* jsonLines({ text, source }: SubmissionFile): Iterable<Entry> {
  for (const [index, line] of text.split("\n").entries()) {
    if (line.trim() === "") continue;
    if (line.trimStart().startsWith("[")) {
      throw new RepriseError(
        "input_invalid",
        `${source}:${index + 1}: JSON Lines has one object on each line, and this is an array`,
        "put an array in a file whose name ends in .json",
      );
    }
    try {
      yield [parseJson(line, source, { firstLine: index + 1 }), () => index + 1];
    } catch (error) {
      if (!isRepriseError(error, "json_invalid") || line.includes("{")) throw error;
      const hint = "a file is read as JSON Lines unless it ends in .json, .yaml, .csv or .tsv";
      throw new RepriseError(error.code, error.message, hint);
    }
  }
}

function jsonArray({ text, source }: SubmissionFile): Entry[] {
  if (text.trim() === "") return [];
  try {
    const list = parseJson(text, source, { jsonc: source.toLowerCase().endsWith(".jsonc") });
    if (!Array.isArray(list)) throw notList(source, 1);
    return list.map((value, index) => [value, () => lineOfItem(text, index)]);
  } catch (error) {
    // A value with no canonical form is reported by its path, and people look for a line.
    const [, index, rest] = /^: value\[(\d+)\](.*)/s.exec(messageOf(error).slice(source.length)) ??
      [];
    if (index === undefined) throw error;
    throw new RepriseError("json_invalid", `${source}:${lineOfItem(text, +index)}: work${rest}`);
  }
}

function lineOfItem(text: string, index: number): number {
  const lines: number[] = [];
  let depth = 0;
  const begin = (_offset: number, _length: number, line: number): void => {
    if (depth++ === 1) lines.push(line);
  };
  const end = (): void => void depth--;
  visit(text, {
    onObjectBegin: begin,
    onArrayBegin: begin,
    onObjectEnd: end,
    onArrayEnd: end,
    onLiteralValue: (_value, _offset, _length, line) => void (depth === 1 && lines.push(line)),
  });
  return lines[index]! + 1;
}

async function yamlList({ text, source, warn }: SubmissionFile): Promise<Entry[]> {
  const { yamlReader } = await import("./yaml.ts");
  const read = yamlReader(text, source, "input_invalid", warn);
  const entries: Entry[] = [];
  for (const [start, end] of listParts(text)) {
    if (end - start > MAX_YAML_PART_CHARS) {
      throw new RepriseError(
        "input_too_large",
        `${source}:${
          lineAt(text, start)
        }: an item from here on passes ${MAX_YAML_PART_CHARS} characters`,
        'start each Work on a line of its own with "- ", or use JSON Lines',
      );
    }
    const offsets: number[] = [];
    const list = read(start, end, (path, offset) => /^\[\d+\]$/.test(path) && offsets.push(offset));
    if (list === null) continue;
    if (!Array.isArray(list)) throw notList(source, lineAt(text, start));
    list.forEach((value, index) => entries.push([value, () => lineAt(text, offsets[index]!)]));
  }
  return entries;
}

/** Cuts a block list between items: a dash as far left as the first can only start one. */
function* listParts(text: string): Iterable<[start: number, end: number]> {
  let start = 0;
  const first = /^ *-(?=\s)/m.exec(text);
  for (const item of first ? text.matchAll(new RegExp(`(?<=\\n)${first[0]}\\s`, "g")) : []) {
    if (item.index - Math.max(start, first!.index) < YAML_PART_CHARS) continue;
    yield [start, item.index];
    start = item.index;
  }
  yield [start, text.length];
}

function notList(source: string, line: number): RepriseError {
  return new RepriseError("input_invalid", `${source}:${line}: the file must hold a list of Work`);
}
