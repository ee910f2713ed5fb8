/**
 * Reads a table, as a spreadsheet saves it. A column that is named like a field of Work is that
 * field. The other columns form the payload, and stay text, so that a postcode keeps its zero.
 *
 * @module
 */
import { CsvError, parse } from "csv-parse/sync";
import work from "../../schemas/work.json" with { type: "json" };
import { isObject } from "../protocol/canonical.ts";
import { RepriseError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/parse.ts";
import { atPlace, lineAt, quoted } from "../workers/place.ts";
import {
  assertCount,
  type BacklogFile,
  type Entry,
  invalid,
  noWorker,
  type Parsed,
  placeAt,
  PRIORITY_WORDS,
} from "./file.ts";
import { type Cells, jobsOfTable } from "./trackers.ts";

/** The cells of a row under each name of the header. Some exports repeat a name for each value. */
type Row = Map<string, string[]>;

const SEPARATORS = [",", ";", "\t", "|"];
const FILLED = /[^\s,;|"]/g;
const MAX_TITLE_ROWS = 50;
/** No spreadsheet has more. */
const MAX_COLUMNS = 16_384;
const MAX_ROW_CHARS = 2 ** 20;
/** 1.000 and 1,000 mean different numbers in different countries, so neither is read. */
const PLAIN_NUMBER = /^(\d+(\.\d\d?)?|0\.\d+)$/;

type Schemas = Record<string, { type?: string; $ref?: string }>;
const { task: _task, ...properties } = work.properties as Schemas;

/** The type of each field. A task goes into the payload like any other column, where it may be empty. */
const FIELDS = new Map(
  Object.entries(properties).map(([name, { type, $ref }]) => [
    name,
    $ref === undefined ? type : (work.definitions as Schemas)[$ref.split("/")[2]!]!.type,
  ]),
);
/** A row with one of these in a cell may be the header. */
const HEADINGS = new Set([...FIELDS.keys(), "task", "title", "summary", "description"]);

/** Reads a CSV or TSV file, which is a tracker's export or else has Work in each row. */
export function readTable(file: BacklogFile): Parsed {
  const top = topRows(file);
  if (top.length === 0) return { entries: [] };
  const header = headerAmong(top, file.needsWorker);
  const { columns, rows } = rowsFrom(file, header);
  const belowTitle = header === top[0] ? undefined : placeAt(file, header.start);
  const warning = belowTitle &&
    `${belowTitle}: this is the header, and the lines above it are left out`;
  const names = new Map(columns.map((name) => [plainName(name), name]));
  if (!names.has("worker")) {
    const cells = rows.map(({ value }): Cells => (column) =>
      value.get(names.get(column) ?? "")?.filter(Boolean) ?? []
    );
    const jobs = jobsOfTable([...names.keys()], cells);
    if (jobs !== undefined) return { ...jobs, warning };
    if (file.needsWorker && columns.length > 0) {
      throw noWorker(`${belowTitle ?? `${file.source}:1`}: no column is named "worker"`);
    }
  }
  const entries = rows.map(({ value, place }) => (
    { value: atPlace(place, () => workOfRow(value)), place }
  ));
  return { entries, warning };
}

/** The names of the header's columns, each once, and the rows below it that are not empty. */
function rowsFrom(file: BacklogFile, header: TopRow): { columns: string[]; rows: Entry<Row>[] } {
  const { text, source } = file;
  const headerLine = lineAt(text, header.start);
  const rows: Entry<Row>[] = [];
  let names: string[] | undefined;
  let [lastLine, lastBlanks, count] = [headerLine - 1, 0, 0];
  const nextLine = (blanks: number): number => lastLine + 1 + blanks - lastBlanks;
  const readRow = (cells: string[], seen: { lines: number; empty_lines: number }): null => {
    const line = nextLine(seen.empty_lines);
    [lastLine, lastBlanks] = [headerLine - 1 + seen.lines, seen.empty_lines];
    assertCount(file, count++);
    const place = (): string => `${source}:${line}`;
    atPlace(place, () => {
      if (names === undefined) names = columnNames(cells);
      else if (cells.some(Boolean)) rows.push({ value: rowOf(names, cells), place });
    });
    return null;
  };
  try {
    parse(text.slice(header.start, endOfRows(text)), {
      delimiter: header.separator,
      record_delimiter: "\n",
      trim: true,
      skip_empty_lines: true,
      relax_quotes: true,
      relax_column_count: true,
      ignore_last_delimiters: MAX_COLUMNS,
      max_record_size: MAX_ROW_CHARS,
      on_record: readRow,
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const place = `${source}:${nextLine(Number(error.empty_lines))}`;
    if (error.code === "CSV_MAX_RECORD_SIZE") throw rowTooLong(place);
    throw invalid(
      `${place}: a cell starts with a quote, and does not end with one`,
      'put the whole cell in quotes, and write each quote inside it as ""',
    );
  }
  return { columns: [...new Set(names)].filter(Boolean), rows };
}

/** A line near the top of the file, roughly cut into its cells that are not empty. */
interface TopRow {
  start: number;
  separator: string;
  cells: string[];
}

function topRows(file: BacklogFile): TopRow[] {
  const rows: TopRow[] = [];
  for (const { 0: line, index: start } of file.text.matchAll(/[^\n]+/g)) {
    if (line.length > MAX_ROW_CHARS) throw rowTooLong(placeAt(file, start));
    if (rows.length > MAX_TITLE_ROWS) continue;
    if (rows.length === 0 && line.startsWith("```")) {
      throw invalid(`${placeAt(file, start)}: remove the lines of \`\`\` around the table`);
    }
    // Excel puts a note of the separator first.
    if (line.search(FILLED) === -1 || /^sep=.$/.test(line)) continue;
    const separator = separatorOf(line, file.source);
    const cells = line.replace(/"[^"]*"/g, (cell) => cell.replaceAll(separator, " "))
      .split(separator).map((cell) => plainName(cell.replaceAll('"', ""))).filter(Boolean);
    rows.push({ start, separator, cells });
  }
  return rows;
}

/** Spreadsheets put titles above the header. A title is narrower, and names no column. */
function headerAmong(top: TopRow[], needsWorker: boolean): TopRow {
  const withWorker = needsWorker ? top.find(({ cells }) => cells.includes("worker")) : undefined;
  const named = top.find(({ cells }, index) =>
    cells.some((cell) => HEADINGS.has(cell)) &&
    top.slice(0, index).every((title) =>
      title.cells.length < cells.length || title.cells.length === 1 && cells[0] === "task"
    )
  );
  return withWorker ?? named ?? top[0]!;
}

/** A spreadsheet separates by semicolons where the comma is the decimal sign. The header tells. */
function separatorOf(line: string, source: string): string {
  const unquoted = line.replace(/"[^"]*"/g, "");
  const count = (separator: string): number => unquoted.split(separator).length;
  const usual = source.toLowerCase().endsWith(".tsv") ? "\t" : ",";
  return SEPARATORS.reduce((best, other) => count(other) > count(best) ? other : best, usual);
}

/** A spreadsheet can save a million empty rows below its last one. */
function endOfRows(text: string): number {
  let end = text.length;
  while (end > 0 && " \t\n,;|".includes(text[end - 1]!)) end--;
  const lineEnd = text.indexOf("\n", end);
  return lineEnd === -1 ? text.length : lineEnd;
}

function rowTooLong(place: string): RepriseError {
  return new RepriseError("input_too_large", `${place}: a row passes ${MAX_ROW_CHARS} characters`);
}

/** A column's name, however its case and spaces were typed. */
function plainName(name: string): string {
  return name.normalize("NFKC").trim().toLowerCase().replace(/[\s-]+/g, "_");
}

function columnNames(cells: string[]): string[] {
  const seen = new Set<string>();
  for (const name of cells) {
    const field = plainName(name);
    if (seen.has(field) && FIELDS.has(field) && FIELDS.get(field) !== "array") {
      throw invalid(`two columns are named ${quoted(name)}`);
    }
    seen.add(field);
  }
  return cells.map((cell) => cell.trim());
}

function rowOf(names: string[], cells: string[]): Row {
  const stray = cells.findIndex((cell, index) => cell !== "" && !names[index]);
  if (stray !== -1) {
    throw invalid(
      `${quoted(cells[stray]!)} is in column ${stray + 1}, which has no name in the header`,
      "name the column, remove any title above the header, or put quotes around a cell that " +
        "holds the separator",
    );
  }
  const row: Row = new Map();
  for (const [index, name] of names.entries()) {
    if (name !== "") row.set(name, [...row.get(name) ?? [], cells[index] ?? ""]);
  }
  return row;
}

/** The Work that a row of Reprise's own table describes. */
function workOfRow(row: Row): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  const others: [string, string | string[]][] = [];
  for (const [name, cells] of row) {
    const field = plainName(name);
    if (!FIELDS.has(field)) {
      others.push([name, cells.length === 1 ? cells[0]! : cells.filter(Boolean)]);
      continue;
    }
    for (const cell of cells.filter((cell) => cell.trim() !== "")) {
      const value = valueOf(field, cell.trim());
      fields[field] = field in fields ? [fields[field], value].flat() : value;
    }
  }
  if (others.length > 0) fields.payload = withColumns(fields.payload ?? {}, others);
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

function valueOf(field: string, cell: string): unknown {
  const type = FIELDS.get(field);
  if (type === "string") return cell;
  if (field === "priority" && PRIORITY_WORDS.has(cell.toLowerCase())) {
    return PRIORITY_WORDS.get(cell.toLowerCase());
  }
  if (type === "integer" || type === "number") {
    if (PLAIN_NUMBER.test(cell)) return Number(cell);
    const words = field === "priority" ? ", or a word such as High" : "";
    throw invalid(
      `${field} is ${quoted(cell)}, which is not a plain number such as 2${words}`,
      "if the column is meant for the payload, give it another name",
    );
  }
  if (type === "boolean" && /^(true|yes|false|no)$/i.test(cell)) return /^[ty]/i.test(cell);
  if (/^[[{]/.test(cell)) return parseJson(cell, field);
  return type === "array" ? cell.split(/[,;\n]/).map((item) => item.trim()).filter(Boolean) : cell;
}

function withColumns(payload: unknown, others: [string, unknown][]): object {
  if (!isObject(payload)) {
    throw invalid(
      `payload must be a JSON object, as the column ${quoted(others[0]![0])} is added to it`,
      "if it is plain text, give its column another name",
    );
  }
  const twice = others.find(([name]) => Object.hasOwn(payload, name));
  if (twice !== undefined) throw invalid(`${quoted(twice[0])} is both a column and in payload`);
  return { ...payload, ...Object.fromEntries(others) };
}
