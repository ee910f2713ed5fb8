/** Reads the entries of JSON, JSON Lines and YAML, whatever those entries mean. @module */

import { type JSONPath, visit } from "jsonc-parser";
import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/parse.ts";
import { assertCount, type BacklogFile, type Entry, invalid, placeAt } from "./file.ts";

/** A YAML list is parsed in parts, as its syntax tree is hundreds of times the size of its text. */
const YAML_PART_CHARS = 32_768;
const MAX_YAML_PART_CHARS = 524_288;

/** The values of a YAML entry that can only be text, so that `id: 007` keeps its zeros. */
const TEXT_PATH = /^\[\d+\]\.(worker|id|key|task|branch|base|land|after\[\d+\]|payload\.task)$/;
/** The values in which a `#`, a comma or a leading zero may well be meant. */
const FREE_PATH = /^\[\d+\]\.(id|key|task|after|payload)\b/;

/** One entry for each line that is not blank. */
export function jsonLines(file: BacklogFile): Entry[] {
  const { text, source } = file;
  const entries: Entry[] = [];
  for (let start = 0, line = 1; start < text.length; line++) {
    const found = text.indexOf("\n", start);
    const end = found === -1 ? text.length : found;
    const json = text.slice(start, end);
    start = end + 1;
    if (json.trim() === "") continue;
    try {
      const value = parseJson(json, source, { firstLine: line });
      entries.push({ value, place: () => `${source}:${line}` });
    } catch (error) {
      if (!isRepriseError(error, "json_invalid") || json.includes("{")) throw error;
      const hint = "a file is read as JSON unless it ends in .md, .yaml, .csv or .tsv";
      throw new RepriseError(error.code, error.message, hint);
    }
    assertCount(file, entries.length);
  }
  return entries;
}

/** One entry for each item of an array. Any other value is given as it is. */
export function jsonDocument(file: BacklogFile): Entry[] | Entry {
  const { text, source } = file;
  if (text.trim() === "") return [];
  try {
    const value = parseJson(text, source, { jsonc: source.toLowerCase().endsWith(".jsonc") });
    if (!Array.isArray(value)) return { value, place: () => placeAt(file, text.search(/\S/)) };
    assertCount(file, value.length);
    return value.map((value, index) => ({ value, place: () => placeOfItem(file, index) }));
  } catch (error) {
    // A value with no canonical form is reported by its path, and people look for a line.
    const [, index, rest] = /^: value\[(\d+)\](.*)/s.exec(messageOf(error).slice(source.length)) ??
      [];
    if (index === undefined) throw error;
    throw new RepriseError("json_invalid", `${placeOfItem(file, +index)}: work${rest}`);
  }
}

function placeOfItem({ text, source }: BacklogFile, index: number): string {
  const lines: number[] = [];
  const note = (line: number, path: () => JSONPath): void => {
    if (path().length === 1) lines.push(line);
  };
  visit(text, {
    onObjectBegin: (_offset, _length, line, _column, path) => note(line, path),
    onArrayBegin: (_offset, _length, line, _column, path) => note(line, path),
    onLiteralValue: (_value, _offset, _length, line, _column, path) => note(line, path),
  });
  return `${source}:${lines[index]! + 1}`;
}

/** One entry for each item of a list. Work cannot be edited, so none may lose what was typed. */
export async function yamlList(file: BacklogFile): Promise<Entry[]> {
  const { text, source } = file;
  const { yamlReader } = await import("../workers/yaml.ts");
  const read = yamlReader(text, source, "input_invalid", { text: TEXT_PATH, exact: FREE_PATH });
  const entries: Entry[] = [];
  for (const [start, end] of listParts(file)) {
    const place = (): string => placeAt(file, start);
    if (end - start > MAX_YAML_PART_CHARS) {
      throw new RepriseError(
        "input_too_large",
        `${place()}: an item from here on passes ${MAX_YAML_PART_CHARS} characters`,
        'start each Work on a line of its own with "- ", or use JSON Lines',
      );
    }
    const offsets: number[] = [];
    const list = read(start, end, (path, offset) => /^\[\d+\]$/.test(path) && offsets.push(offset));
    if (list === null) continue;
    if (!Array.isArray(list)) throw invalid(`${place()}: the file must hold a list of Work`);
    list.forEach((value, i) => entries.push({ value, place: () => placeAt(file, offsets[i]!) }));
    assertCount(file, entries.length);
  }
  return entries;
}

/** Cuts a block list between items: a dash as far left as the first can only start one. */
function listParts(file: BacklogFile): [start: number, end: number][] {
  const { text } = file;
  const starts = [0];
  const first = /^ *-(?=\s)/m.exec(text);
  let items = 0;
  for (const item of first ? text.matchAll(new RegExp(`(?<=\\n)${first[0]}\\s`, "g")) : []) {
    assertCount(file, ++items);
    const partChars = item.index - Math.max(starts.at(-1)!, first!.index);
    if (partChars >= YAML_PART_CHARS) starts.push(item.index);
  }
  return starts.map((start, index) => [start, starts[index + 1] ?? text.length]);
}
