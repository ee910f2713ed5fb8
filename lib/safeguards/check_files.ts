/**
 * Finds what a change does to the files that define the checks: how to put them back as the target
 * has them, and in which ways they are now weaker.
 *
 * @module
 */
import { posix } from "node:path";
import { parse as parseJson } from "jsonc-parser";
import { parse as parseToml, stringify as stringifyToml } from "smol-toml";
import { matches } from "../outputs/push/paths.ts";
import { isObject } from "../protocol/canonical.ts";
import { orNothing } from "../protocol/errors.ts";
import { howDisarmed, NARROWING, type Reach, reachOf, type Read } from "./commands.ts";
import * as known from "./ecosystems.ts";
import type { Manifest } from "./ecosystems.ts";
import { linesBeyond, quoted, type TestFile, weakenings } from "./weaker_tests.ts";

/** The files that differ between the target and a commit, and a way to read any file of either. */
export interface ChangedFiles {
  paths: string[];
  before: Read;
  after: Read;
}

/** As much of a check as tells which files define it. */
export interface Defined {
  name: string;
  command: string[];
  protect?: string[];
}

/** What a change does to the checks. */
export interface Examination {
  /** The files that define a check as a whole. The target's version, or its lack of one, counts. */
  restored: string[];
  /** The files that define one in part, with the target's version of that part. */
  rewritten: Map<string, string>;
  /** Each is a path or a check, and a sentence. */
  weakenings: string[];
}

type Entries = Record<string, unknown>;

const MAX_SETTING_CHARS = 2_000;

/** The keys by which a runner's settings choose tests, or put something in the runner's place. */
const SELECTING =
  /\b(\w{0,30}(ignore|exclude|include)\w{0,30}|spec|files|test_?(match|regex|paths|NamePattern|Sequencer)|roots|projects|f?grep|python_\w+|norecursedirs|passWithNoTests|dry-?run|\w*runner|\w*shell|node-options|rustflags|default-(members|filter)|required-features|pytest11)["']?\s*[:=]|\b(autotests|harness|test|doctest)["']?\s*[:=]\s*false/i;
/** Code that ends a run as a success. */
const SUCCEEDING = /\b_?exit\(0?\)|\bexitCode\s*=\s*0/;
/** A dependency that the repository or a stranger supplies under a registry's name. */
const REDIRECTED = /^(file:|link:|portal:|npm:|git|https?:|data:|\.{0,2}\/)/;

/** Examines a change. It reads only the files that define a check, and those that may hold tests. */
export async function examineChange(change: ChangedFiles, checks: Defined[]): Promise<Examination> {
  const found: Examination = { restored: [], rewritten: new Map(), weakenings: [] };
  const reaches: Reach[] = [];
  for (const { name, command } of checks) {
    // A script beside the worker file is not read, and most likely runs the usual ones.
    const isOpaque = command.some((word) => word.includes("{worker_dir}"));
    const words = isOpaque ? [...command, "; npm test; make test"] : command;
    const follow = async (read: Read): Promise<Reach> =>
      reachOf(words, await rootScripts(read), read);
    const [before, after] = await Promise.all([follow(change.before), follow(change.after)]);
    reaches.push(before);
    const how = howDisarmed(before, after);
    if (how !== undefined) found.weakenings.push(`the check ${name}: ${how}`);
  }
  const lines = reaches.flatMap(({ lines }) => lines);
  const roleOf = rolesFor(checks, reaches);
  const tests: TestFile[] = [];
  const files = await Promise.all(
    change.paths.filter(roleOf).map(async (path) => {
      const [before, after] = await Promise.all([change.before(path), change.after(path)]);
      return { path, before, after };
    }),
  );
  for (const file of files) {
    const { path } = file;
    const role = roleOf(path)!;
    if (role === "source") tests.push(...examineSource(file, found));
    else if (typeof role === "object") await examineManifest(role, file, lines, found);
    else if (role !== "boundary" || file.before === undefined) {
      found.restored.push(path);
      if (role === "tests") tests.push(file);
      else found.weakenings.push(...weakerSettings(file, role, change.paths));
    }
  }
  found.weakenings.push(...weakenings(tests));
  return found;
}

/** What a file is to the checks. A `source` file may hold tests beside its code. */
type Role = "tests" | "settings" | "stand-in" | "script" | "boundary" | "source" | Manifest;

function rolesFor(checks: Defined[], reaches: Reach[]): (path: string) => Role | undefined {
  const words = new Set(reaches.flatMap(({ lines }) => lines.join(" ").split(/[\s/]+/)));
  const tools = Object.entries(known.TOOL_SETTINGS)
    .flatMap(([tool, globs]) => words.has(tool) ? globs : []);
  const protectedGlobs = checks.flatMap(({ protect = [] }) => protect);
  return (path) => {
    const is = (glob: string): boolean => matches(`**/${glob}`, path);
    if (known.STAND_INS.some(is)) return "stand-in";
    if (tools.some(is) || known.SETTINGS.some(is)) return "settings";
    if (protectedGlobs.some((glob) => matches(glob, path))) return "tests";
    // A package in a directory of tests may have dependencies of its own.
    const manifest = known.MANIFESTS.find(({ file }) => is(file));
    if (manifest !== undefined) return manifest;
    if (known.TESTS.some(is)) return path.endsWith(".sh") ? "script" : "tests";
    if (reaches.some(({ files }) => files.has(path))) return "script";
    if (known.BOUNDARIES.some(is)) return "boundary";
    if (known.languageOf(path)?.inline) return "source";
  };
}

/** Puts the target's test code after the change's other code. Examples in doc comments are tests too. */
function examineSource({ path, before, after }: TestFile, found: Examination): TestFile[] {
  const old = known.splitInline(path, before);
  const now = known.splitInline(path, after);
  if (before !== undefined && after !== undefined && old.tests !== now.tests) {
    const parts = [now.code.trimEnd(), old.tests.trimEnd()].filter(Boolean);
    found.rewritten.set(path, `${parts.join("\n\n")}\n`);
  }
  const [was, is] = [old, now].map(({ tests, code }) =>
    tests + (code.match(/(?<=^[ \t]*\/\/[/!]).*\bassert.*\n/gm) ?? []).join("")
  );
  return was === is ? [] : [{ path, before: was || undefined, after: is || undefined }];
}

/** Settings are weaker if they choose other tests than they did. Shell is judged with its command. */
function weakerSettings(file: TestFile, role: Role, changed: string[]): string[] {
  const { path, before = "", after = "" } = file;
  if (role === "stand-in") return after === "" ? [] : [`${path}: it can take the runner's place`];
  if (role === "boundary") {
    // A module that is new as a whole hides no test that ran before.
    const directory = `${posix.dirname(path)}/`;
    const isNew = changed.some((other) => other !== path && other.startsWith(directory));
    return isNew ? [] : [`${path}: it takes its directory out of the tests`];
  }
  const isWeak = (line: string): boolean =>
    !/^\s*(#|\/\/)/.test(line) && (SUCCEEDING.test(line) ||
      role === "settings" && (SELECTING.test(line) || line.match(NARROWING) !== null));
  const line = linesBeyond(unfolded(after), unfolded(before)).find(isWeak);
  return line === undefined ? [] : [`${path}: it now says ${quoted(line.trim())}`];
}

/** Settings with each list on the line of its key, so that a change of any member shows there. */
function unfolded(text: string): string {
  return text.replace(/\[[^[\]]*\]/g, (list) => list.replace(/\s+/g, " "))
    .replace(/=[ \t]*(\r?\n[ \t]+[^\s=]+)+$/gm, (list) => list.replace(/\s+/g, " "))
    .split(/\n+/).map((line) => line.slice(0, MAX_SETTING_CHARS)).join("\n");
}

const FORMATS: Record<
  Manifest["format"],
  { parse(text: string): unknown; print(entries: Entries): string }
> = {
  json: {
    parse: (text) => parseJson(text.replace(/^\ufeff/, ""), [], { allowTrailingComma: true }),
    print: (entries) => `${JSON.stringify(entries, null, 2)}\n`,
  },
  toml: { parse: parseToml, print: stringifyToml },
  ini: {
    parse: (text) =>
      Object.fromEntries(
        text.split(/^(?=\[)/m).map((part) => [/^\[(.*)\]/.exec(part)?.[1] ?? "", part]),
      ),
    print: (sections) => Object.values(sections).join("\n"),
  },
};

/** A manifest that cannot be read has no entries. The check itself will say what is wrong with it. */
function entriesOf({ format }: Manifest, text = ""): Entries {
  return Object(orNothing(() => FORMATS[format].parse(text)));
}

function entryAt(entries: Entries, keys: string[]): unknown {
  return keys.reduce<unknown>(
    (value, key) => Object.hasOwn(Object(value), key) ? Object(value)[key] : undefined,
    entries,
  );
}

function withEntry(entries: Entries, [key, ...inner]: string[], value: unknown): Entries {
  const { [key!]: old, ...others } = entries;
  const now = inner.length === 0 ? value : withEntry(Object(old), inner, value);
  const isEmptied = inner.length > 0 && Object.keys(now!).length === 0;
  return now === undefined || isEmptied ? others : { ...entries, [key!]: now };
}

async function rootScripts(read: Read): Promise<Entries> {
  const files = known.MANIFESTS.filter(({ scripts }) => scripts).flatMap((manifest) =>
    ["", "c"].map(async (end) => {
      const text = await read(manifest.file.replace("{,c}", end));
      return entriesOf(manifest, text)[manifest.scripts!];
    })
  );
  return Object.assign({}, ...await Promise.all(files));
}

/** Keeps the change's dependencies, and takes the entries that define a check from the target. */
async function examineManifest(
  manifest: Manifest,
  { path, before, after }: TestFile,
  commandLines: string[],
  found: Examination,
): Promise<void> {
  // The tests of a package that is gone are missed by themselves.
  if (after === undefined) return;
  const [old, now] = [entriesOf(manifest, before), entriesOf(manifest, after)];
  const weaker = (how: string): number => found.weakenings.push(`${path}: ${how}`);
  const valuesAt = (entry: string): unknown[] =>
    [old, now].map((entries) => entryAt(entries, entry.split(".")));
  const keys = manifest.settings.map((entry) => entry.split("."));

  if (manifest.scripts !== undefined && before !== undefined) {
    const command = commandLines.map((line) => `${line};`);
    const follow = (entries: Entries): Promise<Reach> =>
      reachOf(command, Object(entries[manifest.scripts!]), () => Promise.resolve(undefined));
    const [was, is] = [await follow(old), await follow(now)];
    keys.push(...Array.from(was.scripts.union(is.scripts), (name) => [manifest.scripts!, name]));
    // The scripts at the root have been judged with the command.
    const how = path.includes("/") ? howDisarmed(was, is) : undefined;
    if (how !== undefined) weaker(how);
  }
  const differing = keys.filter((key) => printed(entryAt(old, key)) !== printed(entryAt(now, key)));
  if (differing.length > 0 && (before !== undefined || !path.includes("/"))) {
    const mixed = differing.reduce((all, key) => withEntry(all, key, entryAt(old, key)), now);
    found.rewritten.set(path, FORMATS[manifest.format].print(mixed));
    const [was, is] = [old, now].map((entries) =>
      differing.filter(([first]) => first !== manifest.scripts)
        .flatMap((key) => asLines(key.at(-1)!, entryAt(entries, key))).join("\n")
    );
    found.weakenings.push(...weakerSettings({ path, before: was, after: is }, "settings", []));
  }

  for (const [was, is] of manifest.members?.map(valuesAt) ?? []) {
    const lost = [was ?? []].flat().find((member) =>
      typeof member === "string" && ![is].flat().includes(member)
    );
    if (lost !== undefined) weaker(`it no longer lists ${quoted(String(lost))}`);
  }
  const used = (name: string): boolean =>
    commandLines.some((line) => line.split(/\s+/).includes(name)) ||
    manifest.sources!.some((entry) => Object.hasOwn(Object(valuesAt(entry)[0]), name));
  const schemeOf = (value: unknown): string | undefined => REDIRECTED.exec(String(value))?.[0];
  for (const [was, is] of manifest.sources?.map(valuesAt) ?? []) {
    for (const [name, source] of Object.entries(Object(is))) {
      if (!schemeOf(source) || schemeOf(source) === schemeOf(Object(was)[name])) continue;
      if (used(name)) weaker(`${quoted(name)} now comes from ${quoted(String(source))}`);
    }
  }
}

function printed(value: unknown): string | undefined {
  return JSON.stringify(value, (_key, one) => typeof one === "bigint" ? String(one) : one);
}

/** An entry as the lines of a settings file, with each list on the line of its key. */
function asLines(key: string, value: unknown): string[] {
  if (value === undefined) return [];
  const tables = [value].flat().filter(isObject);
  if (tables.length === 0) {
    return [`${key} = ${typeof value === "string" ? value : printed(value)}`];
  }
  const entries = tables.flatMap((table) => Object.entries(table));
  return [`${key}:`, ...entries.flatMap(([name, one]) => asLines(name, one))];
}
