/**
 * All that the command line prints passes through here, so that text from an agent or a file can
 * never act as an escape sequence or pose as a line of Reprise's own.
 *
 * @module
 */

import { startOf } from "../protocol/cut.ts";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

/** A colour or weight. */
export type Style = keyof typeof STYLES;
/** A piece of text, with or without a style. */
export type Span = string | { text: string; style: Style };
/** One line of output. */
export type Line = Span | Span[];

/** Control characters, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const UNSAFE_IN_JSON = /[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
const CLEAR_LINE = "\r\x1b[K";
const encoder = new TextEncoder();

/** Gives text a style. */
export function styled(style: Style, text: string): Span {
  return { text, style };
}

/** Standard output or standard error. */
export class Stream {
  readonly isTerminal: boolean;
  readonly #file: typeof Deno.stdout;
  readonly #colour: boolean;
  #status = "";

  constructor(file: typeof Deno.stdout) {
    this.#file = file;
    this.isTerminal = file.isTerminal();
    this.#colour = this.isTerminal && !Deno.noColor;
  }

  /** Prints lines, above the status line if there is one. */
  lines(lines: Line[]): void {
    const text = lines.map((line) => `${this.#render(line)}\n`).join("");
    this.#write(this.#status === "" ? text : CLEAR_LINE + text + this.#status);
  }

  /** Prints a value as JSON: indented for a person, on one line for a program. */
  json(value: unknown): void {
    const text = JSON.stringify(value, null, this.isTerminal ? 2 : undefined);
    this.#write(`${text.replace(UNSAFE_IN_JSON, escape)}\n`);
  }

  /** Keeps one line up to date at the bottom of a terminal. An empty one removes it. */
  status(text: string): void {
    if (!this.isTerminal || text === "" && this.#status === "") return;
    const width = Deno.consoleSize().columns - 1;
    this.#status = text && this.#render(styled("dim", width > 0 ? startOf(text, width) : text));
    this.#write(CLEAR_LINE + this.#status);
  }

  #render(line: Line): string {
    return [line].flat().map((span) => {
      const text = textOf(span);
      return typeof span === "string" || !this.#colour
        ? text
        : `\x1b[${STYLES[span.style]}m${text}\x1b[0m`;
    }).join("").trimEnd();
  }

  #write(text: string): void {
    const bytes = encoder.encode(text);
    for (let written = 0; written < bytes.length;) {
      try {
        written += this.#file.writeSync(bytes.subarray(written));
      } catch (error) {
        // A reader such as `head` has seen enough, which must not stop a run halfway.
        if (error instanceof Deno.errors.BrokenPipe) return;
        if (!(error instanceof Deno.errors.WouldBlock)) throw error;
      }
    }
  }
}

/** Lines with their cells in columns. */
export function table(rows: Span[][], indent = ""): Line[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) =>
      widths[column] = Math.max(widths[column] ?? 0, textOf(cell).length)
    );
  }
  return rows.map((row) => [
    indent,
    ...row.flatMap((cell, column) => [cell, " ".repeat(widths[column]! - textOf(cell).length + 2)]),
  ]);
}

function textOf(span: Span): string {
  return (typeof span === "string" ? span : span.text).replace(UNSAFE, escape);
}

function escape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
