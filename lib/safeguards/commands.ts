/** Follows a check's command into the scripts that it runs, and sees whether it has been disarmed. @module */

import { posix } from "node:path";
import { beyond } from "./weaker_tests.ts";

/** Reads a file of one commit. Undefined if it is not there. */
export type Read = (path: string) => Promise<string | undefined>;

/** All that a command comes to run, as far as its words tell. */
export interface Reach {
  /** The lines of shell, the command's own first. */
  lines: string[];
  /** The files of the repository that it runs. */
  files: Set<string>;
  /** The names of a manifest's scripts that it runs. */
  scripts: Set<string>;
}

/** A package manager runs these when `setup` installs. */
const INSTALL_SCRIPTS = ["install", "prepare"];
const MAKEFILES = ["GNUmakefile", "makefile", "Makefile"];
const MAX_FOLLOWED_LINES = 2_000;
const MAX_LINE_CHARS = 2_000;

/** The word after one of these is a file that is run, where any other may be the code under test. */
const RUNS_NEXT =
  /^((ba|z|da)?sh|source|\.|node|tsx|ts-node|bun|run|python[\d.]*|-r|--(require|import|config|preload))$/;
const SHELL_SCRIPT = /^#!.*\b(ba|z|da)?sh\b/;

/** Follows a command through `scripts`, which are a manifest's, and through the files of a commit. */
export async function reachOf(
  command: string[],
  scripts: Record<string, unknown>,
  read: Read,
): Promise<Reach> {
  const reach: Reach = { lines: [command.join(" ")], files: new Set(), scripts: new Set() };
  const followScript = (word: string): void => {
    const prefix = word.endsWith("*") ? word.replace(/\*+$/, "") : undefined;
    for (const [name, script] of Object.entries(scripts)) {
      const isNamed = withHooks(word).includes(name) || prefix && name.startsWith(prefix);
      if (!isNamed || reach.scripts.has(name)) continue;
      reach.scripts.add(name);
      reach.lines.push(typeof script === "string" ? script : String(Object(script).command ?? ""));
    }
  };
  const made = new Set<string>();
  for (const line of reach.lines) {
    if (reach.lines.length > MAX_FOLLOWED_LINES) break;
    for (const words of stepsOf(line)) {
      for (const [index, word] of words.entries()) {
        if (index > 0) followScript(word.replace(/^npm:/, ""));
        const before = words.slice(0, index).findLast((w) => RUNS_NEXT.test(w) || w[0] !== "-");
        if (before !== undefined && !RUNS_NEXT.test(before)) continue;
        // A program with a bare name comes from the PATH.
        if (!/[./]/.test(word) && !before?.endsWith("sh")) continue;
        const path = posix.normalize(word);
        const text = reach.files.has(path) || /^(-|\/|\.\.)/.test(path)
          ? undefined
          : await read(path);
        if (text === undefined) continue;
        reach.files.add(path);
        if (path.endsWith(".sh") || SHELL_SCRIPT.test(text)) reach.lines.push(...linesOf(text));
      }
      if (!/^(make|\$\(MAKE\))$/.test(words[0]!)) continue;
      for (const name of MAKEFILES) {
        reach.files.add(name);
        reach.lines.push(...recipesOf(await read(name) ?? "", words.slice(1), made));
      }
    }
  }
  for (const name of INSTALL_SCRIPTS.flatMap(withHooks)) reach.scripts.add(name);
  return reach;
}

function withHooks(script: string): string[] {
  return [script, `pre${script}`, `post${script}`];
}

function linesOf(text: string): string[] {
  const lines = text.replaceAll(/\\\r?\n/g, " ").split(/\r?\n/);
  return lines.filter((line) => !/^\s*(#|$)/.test(line)).slice(0, MAX_FOLLOWED_LINES);
}

/** The recipes of some targets and of all that they depend on, with plain variables filled in. */
function recipesOf(makefile: string, targets: string[], made: Set<string>): string[] {
  const lines = linesOf(makefile);
  const values = new Map(lines.flatMap((line) => {
    const [, name, value] = /^(\w+)\s*[:?]?=\s*(.*)/.exec(line) ?? [];
    return name === undefined ? [] : [[name, value!] as const];
  }));
  const recipes = lines.filter((line) => /^(\.IGNORE|\.ONESHELL|SHELL|MAKEFLAGS)\b/.test(line));
  const wanted = new Set(targets);
  for (const target of wanted) {
    let isInRule = false;
    for (const line of made.has(target) ? [] : lines) {
      if (!line.startsWith("\t")) {
        const [, names = "", needs = ""] = /^([^:=]+):(?!=)([^#]*)/.exec(line) ?? [];
        isInRule = names.split(/\s+/).includes(target);
        if (isInRule) { for (const need of needs.split(/\s+/)) wanted.add(need); }
      } else if (isInRule) {
        const recipe = line.trim().replace(/^@/, "");
        recipes.push(recipe.replace(/\$[({](\w+)[)}]/g, (all, name) => values.get(name) ?? all));
      }
    }
    if (recipes.length > 0) made.add(target);
  }
  return recipes;
}

/** The simple commands of a line, as words without their quotes. */
function stepsOf(line: string): string[][] {
  return line.slice(0, MAX_LINE_CHARS).replace(/\d?>&\d/g, "").split(/[;&|\n]+/)
    .map((step) => step.replaceAll(/["']/g, "").split(/\s+/).filter(Boolean))
    .filter((words) => words.length > 0);
}

/** Ways for a line to succeed although a step of it fails, or to change what a later step finds. */
const ESCAPES =
  /\|\|?|;|(?<![&>])&(?![&>])|\bexit(\s+0)?\s*($|&)|\bset \+e|\btrap\b|(^|&\s*)(cd|mv|sed|git|exec|alias)\s|\brm\b.*\b(tests?|spec)\b|^(\.IGNORE|\.ONESHELL|SHELL|MAKEFLAGS)\b|\b(PATH|NODE_OPTIONS|PYTEST_ADDOPTS|GOFLAGS)=/g;

/** Options by which a runner runs fewer tests, or none. */
export const NARROWING =
  /(?<![\w-])(-[gfkt]|(?<!python[\d.]*["', ]+)-m|--?(run|skip|short|list)|--(f?grep|invert|filter|match|ignore[\w-]*|exclude[\w-]*|deselect|shard|changed|only\w*|test-(name-pattern|skip-pattern|only|shard)|test(Name|Path)\w+|pass-?[wW]ith\S*|if-present|collect-only|co|no-run|dry-run|listTests|help|version|lib|bins?|doc|u|update\S*))(?![\w-])/g;

/** Options without which a runner runs less, or accepts more. */
const DEMANDING =
  /(?<![\w-])(-race|-r(?= (run|test))|--(workspaces?|recursive|all[\w-]*|check-coverage|[\w-]*fail-under\S*|max-warnings\S*))(?![\w-])/g;

/** Options whose value is the next word, and says nothing of which tests run. */
const HARMLESS_WITH_VALUE = /^(-R|-n|-j|--?[\w-]*(timeout|reporter|concurrency|jobs|count|tb))$/;

/** Programs that only run the rest of their step. */
const WRAPPERS = /^(npx|c8|nyc|env|cross-env|time|\w+=.*)$/;

/** How a command is weaker than it was, if it is. Further steps and options take nothing away. */
export function howDisarmed(before: Reach, after: Reach): string | undefined {
  const added = [...new Set(after.lines).difference(new Set(before.lines))];
  const removed = [...new Set(before.lines).difference(new Set(after.lines))];
  if (added.some(({ length }) => length > MAX_LINE_CHARS)) return "it is now too long to follow";
  for (const pattern of [ESCAPES, NARROWING]) {
    const isNew = beyond(matchesIn(removed, pattern), String);
    const line = added.find((line) => line.match(pattern)?.some(isNew));
    if (line !== undefined) return `it now runs \`${line.trim()}\``;
  }
  const kept = new Set(matchesIn(after.lines, DEMANDING));
  const dropped = matchesIn(removed, DEMANDING).find((option) => !kept.has(option));
  if (dropped !== undefined) return `it no longer has \`${dropped}\``;
  const steps = after.lines.flatMap(stepsOf).map(subjectsOf);
  const lost = removed.flatMap(stepsOf).find((step) => {
    const old = subjectsOf(step);
    // A path narrows a runner that had none, and widens one that had some.
    const hadPaths = old.slice(1).some((word) => /[/.*]/.test(word));
    return old[0] !== "echo" &&
      !steps.some((now) =>
        now[0] === old[0] && old.every((word) => now.includes(word)) &&
        (hadPaths || now.length === old.length)
      );
  });
  return lost && `it no longer runs \`${lost.join(" ")}\``;
}

function matchesIn(lines: string[], pattern: RegExp): string[] {
  return lines.flatMap((line) => line.match(pattern) ?? []);
}

/** A step's program and what it is run on. */
function subjectsOf(words: string[]): string[] {
  const plain = words.filter((word, index) =>
    (index === 0 || !word.startsWith("-") || /^(--test|-e)$/.test(word)) &&
    !HARMLESS_WITH_VALUE.test(words[index - 1] ?? "")
  );
  return plain.slice(Math.max(0, plain.findIndex((word) => !WRAPPERS.test(word))));
}
