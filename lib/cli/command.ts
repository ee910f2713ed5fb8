import { InvalidArgumentError, Option } from "commander";
import type { QueueContext } from "../api/context.ts";
import type { Queue } from "../api/types.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import type { Line, Stream } from "./terminal.ts";

/** What a command works with. */
export interface Cli {
  /** The directory that `-C` names. */
  dir: string;
  json: boolean;
  stdout: Stream;
  /** For progress and warnings, which are not the command's result. */
  stderr: Stream;
  /** The queue of the repository. It is opened on first use, and closed when the command ends. */
  queue(): Promise<Queue>;
  context(): Promise<QueueContext>;
  /** Prints the result: the value with `--json`, and otherwise the lines. */
  print(value: unknown, lines: () => Line[]): void;
}

/** A subcommand. Its module loads nothing heavy before `run`, because `--help` loads them all. */
export interface CommandSpec<Options = never, Arguments extends unknown[] = never> {
  /** Its name and arguments, such as `show <id>`. */
  usage: string;
  /** Another name for it. */
  alias?: string;
  summary: string;
  /** What its own help says beyond the summary. */
  details?: string;
  options?: Option[];
  run(cli: Cli, options: Options, ...args: Arguments): Promise<void>;
}

/** An option, whose value `parse` converts if it is given. */
export function option<T>(
  flags: string,
  description: string,
  parse?: (value: string, previous: T) => T,
): Option {
  const built = new Option(flags, description);
  return parse === undefined ? built : built.argParser(parse);
}

/** Reads a whole number within bounds. */
export function integer(
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    const range = max === Number.MAX_SAFE_INTEGER ? `${min} or more` : `from ${min} to ${max}`;
    throw new InvalidArgumentError(`It must be a whole number, ${range}.`);
  };
}

/** Reads an amount of US dollars. */
export function dollarAmount(text: string): number {
  const amount = Number(/^\$?(\d{1,9}(\.\d*)?|\.\d+)$/.exec(text)?.[1]);
  if (amount > 0) return amount;
  throw new InvalidArgumentError("It must be an amount of dollars above zero, such as 2.50.");
}

/** Reads a positional argument, whose name Commander does not put into the error. */
export function argument<T>(name: string, text: string, parse: (text: string) => T): T {
  try {
    return parse(text);
  } catch (error) {
    throw usageError(`${name} ${JSON.stringify(text)} is invalid. ${messageOf(error)}`);
  }
}

/** Gathers the values of an option that can be repeated. */
export function repeated(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

/** The error for a command line that makes no sense. */
export function usageError(message: string, hint?: string): RepriseError {
  return new RepriseError("usage", message, hint);
}
