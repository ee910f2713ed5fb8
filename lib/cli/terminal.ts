/**
 * All that the command line prints passes through here, so that text from an agent or a file can
 * never act as an escape sequence or a workflow command, or pose as a line of Reprise's own.
 *
 * @module
 */

import { nameSystemError } from "../git/faults.ts";
import { startOf } from "../protocol/cut.ts";
import { escape, plainLine, plainText } from "../protocol/text.ts";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

/** A colour or weight. */
export type Style = keyof typeof STYLES;
/** One line of output, or a part of one. */
export type Line = string | { parts: Line[]; style?: Style };
/** Lines in lists of any depth. What is false or undefined is left out. */
export type Lines = Line | false | undefined | Lines[];

const UNSAFE_IN_JSON = /[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
/** What the runner of GitHub Actions obeys: `::` at the start of a line, and `##[` anywhere in it. */
const COMMAND_START = /:(?=:)(?<=^\s*:)/;
const COMMAND_BRACKET = /(?<=##)\[/g;
const CLEAR_LINE = "\r\x1b[K";
const CLEAR_LINE_ABOVE = "\x1b[A\x1b[K";
/** Wide characters must not wrap a status line, or it could not be cleared. */
const [NO_WRAP, WRAP] = ["\x1b[?7l", "\x1b[?7h"];
const COLUMN_GAP_CHARS = 2;
const BAR_CHARS = 24;
/** Most catching up is over before anyone could read a bar. */
const BAR_DELAY_MS = 300;
const BAR_INTERVAL_MS = 100;
const encoder = new TextEncoder();

/** Gives text a style. */
export function styled(style: Style | undefined, text: string): Line {
  return { parts: [text], style };
}

export const bold = (text: string): Line => styled("bold", text);
export const dim = (text: string): Line => styled("dim", text);

/** The tag of a template that has styled parts. */
export function line(texts: TemplateStringsArray, ...parts: Line[]): Line {
  return { parts: texts.flatMap((text, index) => [text, parts[index] ?? ""]) };
}

/** The lines as one list. */
export function flattened(lines: Lines): Line[] {
  if (Array.isArray(lines)) return lines.flatMap(flattened);
  return lines === false || lines === undefined ? [] : [lines];
}

/** Standard output or standard error. */
export class Stream {
  readonly isTerminal: boolean;
  readonly #file: typeof Deno.stdout;
  readonly #colour: boolean;
  #status: string[] = [];

  constructor(file: typeof Deno.stdout) {
    this.#file = file;
    this.isTerminal = file.isTerminal();
    this.#colour = this.isTerminal && !Deno.noColor;
  }

  /** Prints lines, above the status if there is one. */
  lines(...lines: Lines[]): void {
    const text = flattened(lines).map((line) => `${this.#render(line)}\n`).join("");
    this.#write(this.#statusCleared() + text + this.#statusDrawn());
  }

  /** Prints bytes as they are for a program, and as lines of text on a terminal. */
  bytes(bytes: Uint8Array): void {
    if (!this.isTerminal) return this.#write(bytes);
    this.lines(new TextDecoder().decode(bytes).replace(/\n$/, "").split(/\r?\n/));
  }

  /** Prints text for a program, such as a patch, with its tabs and line ends as they are. */
  text(text: string): void {
    const plain = plainText(text);
    // A line of code may well start with "::", and only a runner would take it for a command.
    if (Deno.env.get("GITHUB_ACTIONS") === undefined) return this.#write(plain);
    this.#write(plain.split("\n").map(withoutCommands).join("\n"));
  }

  /** Prints a value as JSON: indented for a person, on one line for a program. */
  json(value: unknown, indented: boolean = this.isTerminal): void {
    const text = JSON.stringify(value, null, indented ? 2 : undefined);
    this.#write(`${text.replace(UNSAFE_IN_JSON, escape).replace(COMMAND_BRACKET, escape)}\n`);
  }

  /** Keeps these lines at the bottom of a terminal, in place of the last ones. */
  status(...lines: string[]): void {
    if (!this.isTerminal || lines.length + this.#status.length === 0) return;
    const { columns, rows } = Deno.consoleSize();
    const cleared = this.#statusCleared();
    this.#status = lines.slice(0, rows > 1 ? rows - 1 : undefined).map((line) =>
      this.#render(dim(columns > 1 ? startOf(line, columns - 1) : line))
    );
    this.#write(cleared + this.#statusDrawn());
  }

  #statusCleared(): string {
    const { length } = this.#status;
    return length === 0 ? "" : CLEAR_LINE + CLEAR_LINE_ABOVE.repeat(length - 1);
  }

  #statusDrawn(): string {
    return this.#status.length === 0 ? "" : NO_WRAP + this.#status.join("\n") + WRAP;
  }

  #render(line: Line): string {
    return withoutCommands(textOf(line, this.#colour).trimEnd());
  }

  #write(data: string | Uint8Array): void {
    const bytes = typeof data === "string" ? encoder.encode(data) : data;
    for (let written = 0; written < bytes.length;) {
      try {
        written += this.#file.writeSync(bytes.subarray(written));
      } catch (error) {
        // A reader such as `head` has seen enough, which must not stop a run halfway.
        if (error instanceof Deno.errors.BrokenPipe) return;
        if (error instanceof Deno.errors.WouldBlock) continue;
        // Nor must a log on a full disk, and there would be nowhere to report that.
        if (this.#file === Deno.stderr) return;
        throw nameSystemError(error, "standard output");
      }
    }
  }
}

/** Lines with their cells in columns. */
export function table(rows: (Line[] | false)[], indent = ""): Line[] {
  const widths: number[] = [];
  const measured = rows.filter((row) => row !== false).map((row) =>
    row.map((cell, column) => {
      const { length } = textOf(cell);
      widths[column] = Math.max(widths[column] ?? 0, length);
      return { cell, length };
    })
  );
  return measured.map((row) => {
    const parts: Line[] = [indent];
    row.forEach(({ cell, length }, column) =>
      parts.push(cell, " ".repeat(widths[column]! - length + COLUMN_GAP_CHARS))
    );
    return { parts };
  });
}

/** Returns a callback that draws a bar on a terminal, once the work has proved to take a while. */
export function progressBar(stream: Stream, label: string): (done: number, total: number) => void {
  let nextMs = 0;
  return (done, total) => {
    const now = performance.now();
    if (done === 1) nextMs = now + BAR_DELAY_MS;
    if (done === total) return void (total > 1 && stream.status());
    if (now < nextMs) return;
    nextMs = now + BAR_INTERVAL_MS;
    const bar = "#".repeat(BAR_CHARS * done / total).padEnd(BAR_CHARS, "-");
    stream.status(`${label} [${bar}] ${done}/${total}`);
  };
}

function withoutCommands(line: string): string {
  return line.replace(COMMAND_START, escape).replace(COMMAND_BRACKET, escape);
}

function textOf(line: Line, colour = false): string {
  if (typeof line === "string") return plainLine(line);
  const text = line.parts.map((part) => textOf(part, colour)).join("");
  return colour && line.style ? `\x1b[${STYLES[line.style]}m${text}\x1b[0m` : text;
}
