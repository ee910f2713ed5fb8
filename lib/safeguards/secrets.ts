/**
 * Finds credentials in text. A **given** secret is a value that Reprise itself handed to the agent,
 * and is found exactly, in any of its usual encodings. A **likely** one is whatever secretlint takes
 * for a key.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { parseEnv } from "node:util";

export interface Secret {
  /** What it is, in words that do not reveal it. */
  name: string;
  value: string;
  line: number;
}

/** What takes a given secret's place. It is no longer than any of them, so a text stays in its bounds. */
const MASK = "[secret]";
const SECRET_NAME = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|LOGIN|HEADERS/i;
/** Variables such as `GOOGLE_APPLICATION_CREDENTIALS` and `MAX_TOKENS` hold a path or a number. */
const PLAIN_VALUE = /^([~.]?\/|\d{1,10}$)/;
const TOKEN = /[\w.~+/=-]{32,}/g;
/** A long word with a digit in it is a key, whatever its variable is called. */
const LIKELY_KEY = /(?<![\w+-])(?=[\w+-]*\d)[\w+-]{20,}/g;
const URL_PASSWORD = /^\w[\w+.-]*:\/\/[^/:@]*:([^/@]+)@/;
/** Encoders break their output into lines, and JSON writes a line's end as an escape. */
const LINE_END = /\r?\n|(?:\\r)?\\n/g;
const PIECE_BYTES = 2 ** 22;
const OVERLAP_BYTES = 2 ** 16;

/** Each way to write a given secret, without line ends, and the variable or file that holds it. */
export type GivenSecrets = ReadonlyMap<string, string>;

export function secretsAmong(env: Record<string, string | undefined>): Map<string, string> {
  return new Map(
    Object.entries(env).flatMap(([name, text = ""]) => spelled(credentialsIn(name, text), name)),
  );
}

/** What files of a user's settings must not pass on: each as a whole, and the keys in it. */
export function secretsInFiles(texts: Map<string, string>): Map<string, string> {
  return new Map([...texts].flatMap(([path, text]) => {
    const named = Object.entries(parseEnv(text))
      .flatMap(([name, value = ""]) => credentialsIn(name, value));
    return spelled([text.trim(), ...named, ...text.match(LIKELY_KEY) ?? []], path);
  }));
}

function credentialsIn(name: string, text: string): string[] {
  const isSecret = SECRET_NAME.test(name) && !PLAIN_VALUE.test(text);
  const value = URL_PASSWORD.exec(text)?.[1] ?? (isSecret ? text.trim() : "");
  // A header or a login in JSON holds its token among other words.
  return [value, .../[\s"]/.test(value) ? value.match(TOKEN) ?? [] : []];
}

function spelled(values: string[], name: string): [spelling: string, name: string][] {
  return values.filter((value) => value.length >= MASK.length).flatMap(encodingsOf)
    .map((encoded) => encoded.replace(LINE_END, ""))
    .filter((spelling) => spelling.length >= MASK.length)
    .map((spelling) => [spelling, name]);
}

/** A value as it is, in a JSON string, in a URL, in hexadecimal and in base64. */
function encodingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const inUrls = [
    encodeURIComponent(value.toWellFormed()),
    new URLSearchParams({ "": value }).toString().slice(1),
  ];
  // Base64 takes three bytes at a time. Wherever the value starts, these groups depend on it alone.
  const groups = [0, 1, 2].map((at) => bytes.subarray(at, bytes.length - (bytes.length - at) % 3));
  return [
    value,
    JSON.stringify(value).slice(1, -1),
    ...inUrls.flatMap((text) => [text, text.replace(/%\w\w/g, (code) => code.toLowerCase())]),
    bytes.toString("hex"),
    bytes.toString("hex").toUpperCase(),
    ...groups.flatMap((group) => [group.toString("base64"), group.toString("base64url")]),
  ];
}

interface Place {
  name: string;
  start: number;
  end: number;
}

/** The places of given secrets, in order, and at most so many for each spelling. They may overlap. */
function placesIn(text: string, given: GivenSecrets, most = Infinity): Place[] {
  const joined = given.size === 0 ? "" : text.replace(LINE_END, "");
  /** The place in the text of a character of `joined`. */
  const inText = (at: number): number => {
    for (const { index, 0: lineEnd } of text.matchAll(LINE_END)) {
      if (index > at) break;
      at += lineEnd.length;
    }
    return at;
  };
  const places: Place[] = [];
  for (const [spelling, name] of given) {
    let at = joined.indexOf(spelling);
    for (let count = 0; at >= 0 && count < most; count++) {
      places.push({ name, start: inText(at), end: inText(at + spelling.length - 1) + 1 });
      at = joined.indexOf(spelling, at + spelling.length);
    }
  }
  return places.sort((a, b) => a.start - b.start);
}

/** A text, or JSON with its keys, with each given secret masked. */
export function redacted<T>(data: T, given: GivenSecrets | undefined): T {
  if (given === undefined || given.size === 0) return data;
  const mask = (item: unknown): unknown => {
    if (typeof item === "string") return masked(item, given);
    if (Array.isArray(item)) return item.map(mask);
    if (typeof item !== "object" || item === null) return item;
    return Object.fromEntries(Object.entries(item).map((entry) => entry.map(mask)));
  };
  return mask(data) as T;
}

function masked(text: string, given: GivenSecrets): string {
  let [kept, done] = ["", 0];
  for (const { start, end } of placesIn(text, given)) {
    if (start >= done) kept += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return kept + text.slice(done);
}

export function givenSecretsIn(text: string, given: GivenSecrets): Secret[] {
  return placesIn(text, given, 1).map(({ name, start, end }) => ({
    name: `the value of ${name}`,
    value: text.slice(start, end),
    line: text.slice(0, start).split("\n").length,
  }));
}

/** A file of any size, as texts that overlap, so that a secret lies whole in one of them. */
export function* piecesOf(path: string): Generator<string> {
  using file = Deno.openSync(path);
  const { size } = file.statSync();
  const piece = Buffer.alloc(Math.min(size, PIECE_BYTES + OVERLAP_BYTES));
  for (let at = 0; at < size; at += PIECE_BYTES) {
    file.seekSync(at, Deno.SeekMode.Start);
    yield piece.toString("utf8", 0, file.readSync(piece) ?? 0);
  }
}

/** The likely secrets in a file. Some rules go by its name. */
export async function likelySecretsIn(text: string, path: string): Promise<Secret[]> {
  const [{ lintSource }, { secretLintProfiler }, { rules }] = await Promise.all([
    import("@secretlint/core"),
    import("@secretlint/profiler"),
    import("@secretlint/secretlint-rule-preset-recommend"),
  ]);
  // It would keep a record of every run for as long as the process lives.
  secretLintProfiler.setEnabled(false);
  // An agent must not be able to turn the scan off with a comment.
  const scanners = rules.filter(({ meta }) => !meta.id.endsWith("filter-comments")).map((rule) => ({
    id: rule.meta.id,
    rule,
    options: { enableIDScanRule: true },
    allowMessageIds: rule.meta.id.endsWith("-aws") ? ["AWSAccountID"] : [],
  }));
  // For another extension, a rule would read the file of that name from this machine's disk.
  const ext = path.endsWith(".json") ? ".json" : "";
  const { messages } = await lintSource({
    source: { content: text, filePath: path, ext, contentType: "text" },
    options: { config: { rules: scanners }, noPhysicFilePath: true },
  });
  return messages.map(({ ruleId, range, loc }) => ({
    name: `a likely credential (${ruleId.replace("@secretlint/secretlint-rule-", "")})`,
    value: text.slice(...range),
    line: loc.start.line,
  }));
}
