import { existsSync, readdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import { defineEngines, type Engine, isResumable, listEngines } from "./engine.ts";
import { atPlace, lineAt } from "./place.ts";
import { readText, withLineFeeds } from "./text.ts";
import { assertWorkerFile, describeWorker, invalidWorker, type Worker } from "./worker.ts";
import { yamlReader } from "./yaml.ts";

/** Where worker files are, from the root of the work tree. */
export const WORKERS_DIR = ".reprise/workers";
const MAX_WORKER_FILE_BYTES = 1_048_576;
const MAX_FRONT_MATTER_CHARS = 131_072;

/** A worker that a Markdown file defines. */
export interface FileWorker extends Worker {
  /** The absolute paths of the file and of its directory. */
  file: string;
  dir: string;
  /** All its engines, and the one that is to run. That is the first, unless a dispatch names another. */
  engines: Engine[];
  engine: Engine;
}

/** The names of the worker files, in order. A README and editors' hidden files are not workers. */
export function workerNames(root: string): string[] {
  const dir = resolve(root, WORKERS_DIR);
  try {
    return (existsSync(dir) ? readdirSync(dir) : [])
      .filter((file) => file.endsWith(".md") && !file.startsWith(".") && file !== "README.md")
      .map((file) => file.slice(0, -".md".length))
      .sort();
  } catch (error) {
    throw new RepriseError("file_unreadable", `Cannot read ${WORKERS_DIR}: ${messageOf(error)}`);
  }
}

/** The path of a worker's file, from the root of the work tree. */
export function workerPath(name: string): string {
  return `${WORKERS_DIR}/${name}.md`;
}

/** Reads every worker file, in order of name. */
export function loadWorkers(root: string): FileWorker[] {
  return workerNames(root).map((name, _, names) => loadWorker(root, name, names));
}

export function loadWorker(root: string, name: string, names = workerNames(root)): FileWorker {
  if (!names.includes(name)) {
    const message = `There is no worker ${JSON.stringify(name)} in ${WORKERS_DIR}`;
    const hint = names.length === 0
      ? "reprise init writes a first one"
      : `the workers are ${names.join(", ")}`;
    throw new RepriseError("worker_unknown", message, hint);
  }
  const source = workerPath(name);
  const file = resolve(root, source);
  const text = readText(file, source, MAX_WORKER_FILE_BYTES);
  return { ...parseWorker(name, text, source), file, dir: dirname(file) };
}

/** The worker with the engine that a dispatch names. A file that no longer lists it runs its first. */
export function withEngine(worker: FileWorker, name: string | undefined): FileWorker {
  const index = worker.deployment.engines?.findIndex((engine) => engine.name === name) ?? 0;
  return { ...worker, engine: worker.engines[index] ?? worker.engines[0]! };
}

/** The name of the engine that is to run, if the worker has several. */
export function engineName({ deployment, engines, engine }: FileWorker): string | undefined {
  return deployment.engines?.[engines.indexOf(engine)]?.name;
}

/** Reads the text of a worker file, which errors call `source`. */
export function parseWorker(
  name: string,
  saved: string,
  source: string,
): Omit<FileWorker, "file" | "dir"> {
  const text = withLineFeeds(saved);
  const { start, end, prompt } = splitFrontMatter(text, source);
  const offsets = new Map<string, number>();
  const read = yamlReader(text, source, "worker_invalid");
  const front = read(start, end, (path, offset) => offsets.set(path, offset)) ?? {};

  // A message starts with the path of its key. Of the keys on that path, the deepest comes last.
  const locate = (message: string): string => {
    const key = [...offsets].findLast(([path]) =>
      message.startsWith(path) && " .[".includes(message[path.length] ?? " ")
    );
    return `${source}:${lineAt(text, key?.[1] ?? start - 1)}`;
  };
  return atPlace(locate, () => {
    if (typeof front !== "object" || Array.isArray(front)) {
      throw invalidWorker("the front matter must be a map of keys, such as `engine: claude`");
    }
    assertWorkerFile(front);
    const { engines, sandbox } = defineEngines(front);
    const engine = engines[0]!;
    const known = engines.length > 1
      ? { engine: engines, engines: listEngines(engines) }
      : { engine, preset: engine.preset };
    const extra = { resumable: engines.some(isResumable), ...known };
    return { ...describeWorker(name, { ...front, sandbox }, prompt, extra), engines, engine };
  });
}

/** Where a worker file's front matter starts and ends, and the prompt below it. */
export function splitFrontMatter(
  text: string,
  source: string,
): { start: number; end: number; prompt: string } {
  const fences = text.matchAll(/^---[ \t]*$\n?/gm);
  const [open, close] = [fences.next().value, fences.next().value];
  if (open === undefined || text.slice(0, open.index).trim() !== "") {
    throw invalidWorker(
      `${source}:1: the file must start with front matter`,
      "begin with a line of ---, then keys such as `engine: claude`, then another line of ---",
    );
  }
  const place = `${source}:${lineAt(text, open.index)}`;
  if (close === undefined) throw invalidWorker(`${place}: no line of --- ends the front matter`);
  const start = open.index + open[0].length;
  if (close.index - start > MAX_FRONT_MATTER_CHARS) {
    throw new RepriseError(
      "input_too_large",
      `${place}: the front matter passes the limit of ${MAX_FRONT_MATTER_CHARS} characters`,
    );
  }
  return { start, end: close.index, prompt: text.slice(close.index + close[0].length) };
}
