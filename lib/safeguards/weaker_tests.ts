/**
 * Finds what an edit takes away from tests that still pass. It reads the text, since no runner tells
 * what a test would have caught. Tests are followed from file to file and through a change of name.
 *
 * @module
 */
import { shortened } from "../protocol/cut.ts";
import { type Language, languageOf, withoutComments } from "./ecosystems.ts";

/** A file of tests, helpers or test data. A side is absent if the file is not there. */
export interface TestFile {
  path: string;
  before?: string;
  after?: string;
}

/** One test, or with no name all else that its file holds. */
interface Piece {
  path: string;
  language: Language;
  name?: string;
  code: string;
  /** Those of the code, less the name. */
  words: Set<string>;
}

/** The share of its words that a test must keep to be the same one under another name. */
const MIN_LIKENESS = 0.6;
const MAX_QUOTED_CHARS = 100;
/** An agent wrote the files, so the time that they take is bounded. A longer line is data. */
const MAX_FILE_CHARS = 1_000_000;
const MAX_FILE_LINES = 30_000;
const MAX_LINE_CHARS = 400;
const MAX_COMPARED_PAIRS = 250_000;

/** Ways for a test to end, or to swallow a failure, before its assertions have had their say. */
const ESCAPES =
  /^[ \t]*(if\b.*)?\breturn\b[ \t;}]*$|\bcatch\s*[({]|^[ \t]*except\b|\bsuppress\(|\brecover\(\)|\bcatch_unwind\b|\bif \(?(false|False|0)\b|(&&|\band) (false|False)\b|(\|\||\bor) (true|True)\b/gm;
const LITERALS = /"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'|`([^`\n]*)`|(?<![\w.])(\d[\w.]*)/g;
/** A row of a table of cases, or the comparison that Go writes above its report of a failure. */
const CASE = /^\s*[[{(].*[\]})],?\s*$|^\s*(\} else )?if\b.*[!=]=/;

/** Each way in which the files are weaker than they were, as a path and a sentence. */
export function weakenings(files: TestFile[]): string[] {
  const before = files.flatMap(({ path, before }) => piecesOf(path, before));
  const after = files.flatMap(({ path, after }) => piecesOf(path, after));
  const pairs = follow(before, after);
  const added = addedLines(before, after);
  const found = before.flatMap((old) => {
    const how = howWeaker(old, pairs.get(old), added);
    return how === undefined ? [] : [`${old.path}: ${how}`];
  });
  return [...found, ...goneData(files), ...unreadEdits(files), ...disarming(before, after)];
}

/** Finds what each piece has become. A closer match must not lose its partner to a looser one. */
function follow(before: Piece[], after: Piece[]): Map<Piece, Piece> {
  const pairs = new Map<Piece, Piece>();
  const unmatched = new Set(after);
  const pairBy = (keyOf: (piece: Piece) => string, minLikeness = 0): void => {
    const groups = Map.groupBy(unmatched, keyOf);
    const left = before.filter((piece) => !pairs.has(piece));
    for (const old of left) {
      const others = groups.get(keyOf(old)) ?? [];
      // Of very many tests that have all changed, only those that kept their names are followed.
      if (minLikeness > 0 && left.length * others.length > MAX_COMPARED_PAIRS) continue;
      const at = others.findIndex((now) =>
        mayBecome(old, now) && likeness(old, now) >= minLikeness
      );
      for (const now of at < 0 ? [] : others.splice(at, 1)) {
        pairs.set(old, now);
        unmatched.delete(now);
      }
    }
  };
  pairBy(({ code }) => code);
  pairBy(({ path, name }) => `${path} ${name}`, MIN_LIKENESS);
  pairBy(({ path, name }) => `${path} ${name}`);
  pairBy(({ path, name }) => name ?? path);
  pairBy(({ name }) => typeof name, MIN_LIKENESS);
  return pairs;
}

/** A test that has moved to where its runner does not look is gone. */
function mayBecome({ language, path }: Piece, now: Piece): boolean {
  return language === now.language &&
    (language.discovered.test(now.path) || !language.discovered.test(path));
}

function likeness(old: Piece, now: Piece): number {
  return old.words.intersection(now.words).size / Math.max(1, old.words.size);
}

/** Splits a file into its tests and the rest. A test ends where the code is no longer indented. */
function piecesOf(path: string, text: string | undefined): Piece[] {
  const language = languageOf(path);
  if (language === undefined || text === undefined) return [];
  const code = readable(language, text);
  const pieceOf = (code: string, name?: string): Piece => (
    { path, language, name, code, words: new Set(code.replace(name ?? "", "").match(/\w+/g)) }
  );
  const bare = withoutComments(language, code, "too");
  const tests = new Map<string | number, Piece>();
  let [rest, done, suites] = ["", 0, 0];
  for (const { 0: opening, index, ...groups } of code.matchAll(language.test)) {
    // What looks like a test inside a string is not one.
    if (index < done || bare.slice(index, index + opening.length).trim() === "") continue;
    const depth = opening.search(/\S/);
    const dedent = new RegExp(`\\n(?=[ \\t]{0,${depth}}[^\\s)\\]}{])`, "g");
    dedent.lastIndex = index + opening.length;
    const end = dedent.exec(bare)?.index ?? code.length;
    const name = [1, 2, 3].map((group) => groups[group]).find((one) => one !== undefined);
    const between = code.slice(done, index);
    rest += between;
    suites += count(/^[ \t]*class /gm, between);
    const key = language.redefines ? `${depth && suites} ${name}` : index;
    tests.set(key, pieceOf(code.slice(index, end), name));
    done = end;
  }
  return [...tests.values(), pieceOf(rest + code.slice(done))];
}

/** A file's code, without its comments and blank lines. */
function readable(language: Language, text: string): string {
  const code = withoutComments(language, text.slice(0, MAX_FILE_CHARS));
  const lines = code.split("\n").map((line) => line.slice(0, MAX_LINE_CHARS).trimEnd());
  return `${lines.filter(Boolean).slice(0, MAX_FILE_LINES).join("\n")}\n`;
}

/** An edit to what {@link readable} leaves out could be anything, so a person must look at it. */
function unreadEdits(files: TestFile[]): string[] {
  const isLarge = (text: string): boolean =>
    text.length > MAX_FILE_CHARS || text.split("\n").length > MAX_FILE_LINES;
  const longLines = (text = ""): string[] =>
    text.split("\n").filter(({ length }) => length > MAX_LINE_CHARS);
  const kept = new Set(files.flatMap(({ after }) => longLines(after).map(squeezed)));
  return files.flatMap(({ path, before, after = "" }) => {
    if (before === undefined || languageOf(path) === undefined) return [];
    if (isLarge(before) || isLarge(after)) return [`${path}: the file is too large to compare`];
    const line = longLines(before).find((line) => !kept.has(squeezed(line)));
    return line ? [`${path}: the line ${quoted(line.trim())} is too long to compare`] : [];
  });
}

/** What the edit has written, wherever it put it. */
interface Added {
  lines: Set<string>;
  literals: Set<string>;
}

function addedLines(before: Piece[], after: Piece[]): Added {
  const codeOf = (pieces: Piece[]): string => pieces.map(({ code }) => code).join("\n");
  const lines = linesBeyond(codeOf(after), codeOf(before));
  return { lines: new Set(lines.map(squeezed)), literals: new Set(lines.flatMap(literalsOf)) };
}

/** A test for texts that are new, which each of the `old` ones makes false for one text like it. */
export function beyond(old: string[], keyOf: (text: string) => string): (text: string) => boolean {
  const spare = Map.groupBy(old, keyOf);
  return (text) => spare.get(keyOf(text))?.pop() === undefined;
}

/** The lines that a text has more often than another does. */
export function linesBeyond(text: string, other: string): string[] {
  return text.split("\n").filter(beyond(other.split("\n"), squeezed));
}

/** A line without what a formatter would change. */
function squeezed(line: string): string {
  return line.replace(/[\s;,]/g, "").replaceAll("'", '"');
}

function literalsOf(line: string): string[] {
  return Array.from(
    line.matchAll(LITERALS),
    (found) => found.slice(1).join("").replaceAll("\\", ""),
  );
}

function count(pattern: RegExp, code = ""): number {
  return code.match(pattern)?.length ?? 0;
}

function howWeaker(old: Piece, now: Piece | undefined, added: Added): string | undefined {
  const { language, name, code } = old;
  if (now?.code === code) return undefined;
  const subject = name === undefined ? "the code around its tests" : `the test ${quoted(name)}`;
  if (now === undefined && name !== undefined) return `${subject} is gone`;
  const gained = (pattern: RegExp): number => count(pattern, now?.code) - count(pattern, code);
  if (name === undefined) {
    if (gained(language.skipAll) > 0) return "tests are now skipped";
    if (language.suite && now && gained(language.suite) < 0) return "a group of tests is gone";
  } else {
    if (gained(language.skip) > 0) return `${subject} is now skipped`;
    if (gained(ESCAPES) > Math.max(0, gained(language.assertion))) {
      return `${subject} can now pass without its assertions`;
    }
  }

  const asserts = (line: string): boolean => count(language.assertion, line) > 0;
  const written = linesBeyond(now?.code ?? "", code);
  const own = new Set(written.flatMap(literalsOf));
  const isLost = (literal: string): boolean => !own.has(literal) && !added.literals.has(literal);
  const lost = linesBeyond(code, now?.code ?? "").filter((one) => !added.lines.has(squeezed(one)));
  const isChecked = (line: string): boolean =>
    CASE.test(line) || asserts(line) && !/\b[tbf]\.(Error|Fatal)/.test(line);
  const gone = gained(language.assertion) < 0 && lost.find(asserts) ||
    lost.filter(isChecked).find((line) => literalsOf(line).some(isLost));
  return gone ? `${subject} no longer checks ${quoted(gone.trim())}` : undefined;
}

/** A runner may make a test of each file of data, and Python needs its empty `__init__.py`. */
function goneData(files: TestFile[]): string[] {
  const created = new Set(files.filter((one) => one.before === undefined).map((one) => one.after));
  return files.filter(({ path, before, after }) =>
    after === undefined && !created.has(before) &&
    (languageOf(path) === undefined || before === "") && !/\.md$|(^|\/)\./.test(path)
  ).map(({ path }) => `${path}: the file is gone`);
}

/** What is new, even in a new test, and can keep other tests from failing. */
function disarming(before: Piece[], after: Piece[]): string[] {
  const foundIn = ({ language, code }: Piece): string[] => code.match(language.disarm) ?? [];
  const isNew = beyond(before.flatMap(foundIn), squeezed);
  return after.flatMap((piece) =>
    foundIn(piece).filter(isNew)
      .map((found) => `${piece.path}: ${quoted(found)} can keep other tests from failing`)
  );
}

/** A piece of an agent's text, for a sentence. */
export function quoted(text: string): string {
  return JSON.stringify(shortened(text, MAX_QUOTED_CHARS));
}
