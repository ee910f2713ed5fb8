/**
 * Reads a backlog: a file of Work in Reprise's own format, or what another tool has saved. The
 * extension says how to parse the file, and the shape of its entries says whose it is.
 *
 * @module
 */
import { extname } from "node:path";
import { assertStrictJson, isObject } from "../protocol/canonical.ts";
import { MAX_RECORD_DEPTH_LEVELS } from "../protocol/limits.ts";
import { definePolicy } from "../protocol/policy.ts";
import { asShape } from "../protocol/shapes.ts";
import type { WorkInput } from "../protocol/types/mod.ts";
import { defineWork } from "../protocol/work.ts";
import { atPlace } from "../workers/place.ts";
import { withLineFeeds } from "../workers/text.ts";
import { type BacklogFile, type Entry, invalid, noWorker, type Parsed } from "./file.ts";
import { type LeftOut, workOfJobs } from "./jobs.ts";
import { jsonDocument, jsonLines, yamlList } from "./lists.ts";
import { jobsOfJson } from "./trackers.ts";

/** The name of the format in which an entry has the fields of Work. */
export const OWN_FORMAT = "Reprise";

/** What a file holds. */
export interface Backlog {
  /** What the file was taken for, such as "Task Master". */
  format: string;
  work: WorkInput[];
  left_out: LeftOut[];
  warnings: string[];
}

export interface BacklogOptions {
  /** The fields of each Work that does not give them itself. */
  defaults?: Partial<WorkInput>;
  /** The file's name from whichever directory it is read. Ids are made from it. */
  origin?: string;
  maxEntries?: number;
}

/** The extensions that say how to parse a file. */
const EXTENSIONS = [".json", ".jsonc", ".yaml", ".yml", ".csv", ".tsv", ".md", ".markdown"];

/** Reads and checks the Work of a file. The path `-` stands for standard input. */
export async function readBacklog(
  saved: string,
  path: string,
  options: BacklogOptions = {},
): Promise<Backlog> {
  const source = path === "-" ? "<stdin>" : path;
  const { origin = source, maxEntries = definePolicy().limits.unfinished_work } = options;
  const defaults = Object.fromEntries(
    Object.entries(options.defaults ?? {}).filter(([, value]) => value !== undefined),
  );
  const needsWorker = defaults.worker === undefined;
  const parsed = await parse({ text: withLineFeeds(saved), source, maxEntries, needsWorker });
  const warnings = parsed.warning === undefined ? [] : [parsed.warning];
  if ("entries" in parsed) {
    const work = parsed.entries.map(({ value, place }) =>
      atPlace(place, () => checked(value, defaults))
    );
    return { format: OWN_FORMAT, work, left_out: [], warnings };
  }
  const { format } = parsed;
  if (needsWorker) throw noWorker(`${source}: a file in the format ${format} names no worker`);
  return atPlace(() => source, () => {
    const { work, left_out } = workOfJobs(parsed, origin);
    const inputs = work.map((value) => checked(value, defaults, `${value.id}`));
    return { format, work: inputs, left_out, warnings };
  });
}

function checked(value: unknown, defaults: object, name = "work"): WorkInput {
  assertStrictJson(value, name, MAX_RECORD_DEPTH_LEVELS);
  const input = asShape("work", isObject(value) ? { ...defaults, ...value } : value, name);
  defineWork(input);
  return input;
}

/** The libraries behind the readers are slow to load, so each is loaded only for a file of its own. */
async function parse(file: BacklogFile): Promise<Parsed> {
  const named = extname(file.source).toLowerCase();
  const extension = EXTENSIONS.includes(named) ? named : extensionByStart(file.text.trimStart());
  const is = (...extensions: string[]): boolean => extensions.includes(extension);
  if (is(".yaml", ".yml")) return { entries: await yamlList(file) };
  if (is(".csv", ".tsv")) return (await import("./table.ts")).readTable(file);
  if (is(".md", ".markdown")) return (await import("./checklist.ts")).readChecklist(file);
  const read = is(".jsonl") ? jsonLines(file) : jsonDocument(file);
  const entries: Entry[] = [read].flat();
  const jobs = atPlace(() => file.source, () => jobsOfJson(entries.map(({ value }) => value)));
  if (jobs !== undefined || Array.isArray(read)) return jobs ?? { entries };
  throw invalid(
    `${read.place()}: the file must hold a list of Work`,
    "Ralph's prd.json and Task Master's tasks.json are read too, and this is neither",
  );
}

/** Standard input, and a file whose name says nothing, is told by how it starts. */
function extensionByStart(start: string): string {
  if (/^(\[|\{[ \t]*\n)/.test(start)) return ".json";
  return !start.startsWith("{") && /^[ \t]*[-*+] \[[ xX]\] /m.test(start) ? ".md" : ".jsonl";
}
