/**
 * Reads Work from a table, as a spreadsheet saves it. A column that is named like a field of Work is
 * that field. The other columns form the payload, and stay text, so that a postcode keeps its zero.
 *
 * @module
 */
import { CsvError, parse } from "csv-parse/sync";
import work from "../../schemas/work.json" with { type: "json" };
import { RepriseError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/parse.ts";
import { atPlace, lineAt, quoted } from "./place.ts";
import type { Entry, SubmissionFile } from "./submission_file.ts";

/** The first row with a cell that says "worker" is the header. Spreadsheets put titles above it. */
const WORKER_CELL = /(?<=^|[,;\t|]) *"?worker"? *(?=[,;\t|]|$)/im;
/** The first row that is not blank, nor Excel's note of the separator. */
const FIRST_ROW = /^(?!sep=.$).*[^\s,;|"]/m;
const SEPARATORS = [",", ";", "\t", "|"];
/** 1.000 and 1,000 mean different numbers in different countries, so neither is read. */
const PLAIN_NUMBER = /^(\d+(\.\d\d?)?|0\.\d+)$/;

interface FieldSchema {
  type?: string;
  $ref?: string;
}

const FIELDS = new Map<string, FieldSchema>(Object.entries(work.properties));
const DEFINITIONS = new Map<string, object>(Object.entries(work.definitions));

/** A column's name as it was typed, and the field that it names, if any. */
interface Column {
  name: string;
  field?: string;
}

/** The rows of a CSV or TSV file. */
export function tableRows(file: SubmissionFile): Entry[] {
  const { text, source } = file;
  if (!FIRST_ROW.test(text)) return [];
  const start = headerOffset(file);
  const entries: Entry[] = [];
  let columns: Column[] | undefined;
  const headerLine = lineAt(text, start);
  let line = headerLine;
  const readRow = (cells: string[], { lines }: { lines: number }): null => {
    const first = line;
    line = headerLine + lines;
    atPlace(() => `${source}:${first}`, () => {
      if (columns === undefined) columns = columnsOf(cells);
      else if (cells.some((cell) => cell !== "")) {
        entries.push([workOf(columns, cells), () => first]);
      }
    });
    return null;
  };
  try {
    parse(text.slice(start), {
      delimiter: separatorOf(file, start),
      record_delimiter: "\n",
      trim: true,
      relax_quotes: true,
      relax_column_count: true,
      on_record: readRow,
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new RepriseError(
      "input_invalid",
      `${source}:${line}: a cell starts with a quote, and does not end with one`,
      'put the whole cell in quotes, and write each quote inside it as ""',
    );
  }
  return entries;
}

function headerOffset({ text, source, worker, warn }: SubmissionFile): number {
  const first = FIRST_ROW.exec(text)!.index;
  if (worker !== undefined) return first;
  const cell = WORKER_CELL.exec(text);
  if (cell === null) {
    throw new RepriseError(
      "input_invalid",
      `${source}:${lineAt(text, first)}: no column is named "worker"`,
      "add one, or name the worker of every row: reprise submit WORKER --file FILE",
    );
  }
  const start = text.lastIndexOf("\n", cell.index) + 1;
  if (first < start) warn(start, "this is the header, and the lines above it are left out");
  return start;
}

/** A spreadsheet separates by semicolons where the comma is the decimal sign. The header tells. */
function separatorOf({ text, source }: SubmissionFile, start: number): string {
  const header = /.*/.exec(text.slice(start))![0].replace(/"[^"]*"/g, "");
  const count = (separator: string): number => header.split(separator).length;
  const usual = source.toLowerCase().endsWith(".tsv") ? "\t" : ",";
  return SEPARATORS.reduce((best, other) => count(other) > count(best) ? other : best, usual);
}

function columnsOf(cells: string[]): Column[] {
  const seen = new Set<string>();
  return cells.map((cell) => {
    const name = cell.trim();
    const plain = name.toLowerCase().replace(/[\s-]+/g, "_");
    const field = FIELDS.has(plain) ? plain : undefined;
    if (name !== "" && seen.has(field ?? name)) {
      throw invalid(`two columns are named ${quoted(name)}`);
    }
    seen.add(field ?? name);
    return { name, field };
  });
}

function workOf(columns: Column[], cells: string[]): Record<string, unknown> {
  const stray = cells.findIndex((cell, index) => cell !== "" && !columns[index]?.name);
  if (stray !== -1) {
    throw invalid(
      `${quoted(cells[stray]!)} is in column ${stray + 1}, which has no name in the header`,
      "name the column, or put quotes around a cell that holds the separator",
    );
  }
  const fields: Record<string, unknown> = {};
  const others: [string, string][] = [];
  for (const [index, { name, field }] of columns.entries()) {
    const cell = cells[index] ?? "";
    if (field === undefined) {
      if (name !== "") others.push([name, cell]);
    } else if (cell.trim() !== "") fields[field] = valueOf(field, cell.trim());
  }
  if (others.length > 0) fields.payload = withColumns(fields.payload ?? {}, others);
  return fields;
}

function valueOf(field: string, cell: string): unknown {
  const { $ref, ...own } = FIELDS.get(field)!;
  const { type }: FieldSchema = $ref === undefined ? own : DEFINITIONS.get($ref.split("/")[2]!)!;
  if (type === "string") return cell;
  if (type === "integer" || type === "number") {
    if (PLAIN_NUMBER.test(cell)) return Number(cell);
    throw invalid(
      `${field} is ${quoted(cell)}, which is not a plain number such as 2`,
      "if the column is meant for the payload, give it another name",
    );
  }
  if (/^[[{]/.test(cell)) return parseJson(cell, field);
  return type === "array" ? cell.split(/[,;\n]/).map((item) => item.trim()).filter(Boolean) : cell;
}

function withColumns(payload: unknown, others: [string, string][]): object {
  if (typeof payload !== "object" || payload === null || Array.isArray(payload)) {
    throw invalid(
      `payload must be a JSON object, as the column ${quoted(others[0]![0])} is added to it`,
      "if it is plain text, give its column another name",
    );
  }
  const twice = others.find(([name]) => Object.hasOwn(payload, name));
  if (twice !== undefined) throw invalid(`${quoted(twice[0])} is both a column and in payload`);
  return { ...payload, ...Object.fromEntries(others) };
}

function invalid(message: string, hint?: string): RepriseError {
  return new RepriseError("input_invalid", message, hint);
}
