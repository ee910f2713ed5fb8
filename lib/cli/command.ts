/** How a command is declared. The types of its arguments and options are read off its help. @module */

import { InvalidArgumentError, Option } from "commander";
import type { QueueContext } from "../api/context.ts";
import type { Queue } from "../api/types.ts";
import { messageOf, RepriseError } from "../protocol/errors.ts";
import type { Json } from "../protocol/types/mod.ts";
import type { Lines, Stream } from "./terminal.ts";

/** What a command works with. */
export interface Cli {
  /** The directory that `-C` names. */
  dir: string;
  json: boolean;
  stdout: Stream;
  /** For progress and warnings, which are not the command's result. */
  stderr: Stream;
  /** The queue of the repository. It is opened on first use, and closed when the command ends. */
  queue: Queue;
  context(): Promise<QueueContext>;
  /** Where a path on the command line leads. */
  path(given: string): string;
  /** Prints the result: the value with `--json`, and otherwise the lines. */
  print(value: unknown, ...lines: Lines[]): void;
}

/** A subcommand. Its module loads nothing heavy before `run`, because `--help` loads them all. */
export interface CommandSpec<Given extends unknown[] = never, Flags = Option[]> {
  /** Its name and arguments, such as `show <id>`. */
  usage: string;
  /** Another name for it. */
  alias?: string;
  summary: string;
  /** What its own help says beyond the summary. */
  details?: string;
  options?: Flags;
  /** Is given the arguments, and then the options. */
  run(cli: Cli, ...given: Given): Promise<void>;
}

/** The arguments of a usage, such as `[string, string[]]` for `land <into> <id...>`. */
type ArgumentsOf<Usage> = Usage extends `${string} ${infer Rest}`
  ? [ArgumentOf<FirstWord<Rest>>, ...ArgumentsOf<Rest>]
  : [];
type ArgumentOf<Word> = Word extends `${string}...${string}` ? string[]
  : Word extends `<${string}` ? string
  : string | undefined;
type FirstWord<Text> = Text extends `${infer Word} ${string}` ? Word : Text;

/** An option, with the name and the type under which Commander gives its value. */
type Flag<Name = string, Value = unknown> = Option & { gives: { name: Name; value: Value } };
type OptionsOf<Flags extends Flag[]> = {
  [One in Flags[number] as One["gives"]["name"]]: One["gives"]["value"];
};
/** Commander's name for an option: `dryRun` for `--dry-run`, and `ask` for `--no-ask`. */
type NameOf<Flags> = Flags extends `--no-${infer Name}` ? Name
  : Flags extends `${string}--${infer Rest}` ? CamelCase<FirstWord<Rest>>
  : never;
type CamelCase<Text> = Text extends `${infer Head}-${infer Tail}`
  ? `${Head}${Capitalize<CamelCase<Tail>>}`
  : Text;
type ValueOf<Flags, Value> = Flags extends `${string},...>` ? Value
  : Flags extends `${string}...>` ? Value[]
  : Flags extends `${string}>` ? Value
  : Flags extends `${string}]` ? Value | true
  : boolean;

/** Declares a subcommand. */
export function command<Usage extends string, Flags extends Flag[] = []>(
  usage: Usage,
  spec: Omit<CommandSpec<[...ArgumentsOf<Usage>, OptionsOf<Flags>], Flags>, "usage">,
): CommandSpec {
  return { usage, ...spec };
}

/** An option. Its value is text, or else one of a list, or what a function makes of the text. */
export function option<Flags extends string, const Value = string>(
  flags: Flags,
  description: string,
  reader?: readonly (Value & string)[] | ((text: string, previous: Value) => Value),
): Flag<NameOf<Flags>, ValueOf<Flags, NoInfer<Value>> | undefined> {
  const built = new Option(flags, description);
  if (typeof reader === "function") built.argParser(reader);
  else if (reader !== undefined) built.choices(reader);
  return built as never;
}

/** An option that must be given, unless it has a default. */
export function required<Flags extends string>(
  flags: Flags,
  description: string,
): Flag<NameOf<Flags>, string> {
  return new Option(flags, description).makeOptionMandatory() as never;
}

/** Reads a whole number within bounds. */
export function integer(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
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

/** Gathers the values of an option that can be repeated. */
export function repeated<T>(parse: (text: string) => T): (text: string, previous?: T[]) => T[] {
  return (text, previous = []) => [...previous, parse(text)];
}

/** Reads a positional argument, whose name Commander does not put into the error. */
export function argument<T>(name: string, text: string, parse: (text: string) => T): T {
  try {
    return parse(text);
  } catch (error) {
    throw usageError(`${name} ${JSON.stringify(text)} is invalid. ${messageOf(error)}`);
  }
}

/** Reads JSON, if any was given. */
export async function jsonOf(text: string | undefined, name: string): Promise<Json | undefined> {
  if (text !== undefined) return (await import("../protocol/parse.ts")).parseJson(text, name);
}

/** The error for a command line that makes no sense. */
export function usageError(message: string, hint?: string): RepriseError {
  return new RepriseError("usage", message, hint);
}
