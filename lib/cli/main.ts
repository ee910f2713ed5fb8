import { resolve } from "node:path";
import { Command, CommanderError, type Option } from "commander";
import type { QueueContext } from "../api/context.ts";
import { queueOn } from "../api/queue.ts";
import { nameSystemError } from "../git/faults.ts";
import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { VERSION } from "../protocol/version.ts";
import { type Cli, type CommandSpec, option, usageError } from "./command.ts";
import { COMMAND_GROUPS } from "./commands/mod.ts";
import { problemLines, warningLines } from "./format.ts";
import { endWithLauncher } from "./signals.ts";
import { type Lines, progressBar, Stream, styled } from "./terminal.ts";

const EXIT = { success: 0, failure: 1, usage: 2 };

/** An argument of these commands may well begin with "-V". */
const TAKE_FREE_TEXT = ["tell", "answer"];

type SharedOptions = { C?: string; json?: boolean };

/** The whole command line. `invoke` is called with the command that was chosen. */
export function buildProgram(
  invoke: (spec: CommandSpec, command: Command) => Promise<void>,
): Command {
  const program = new Command("reprise")
    .description("Durable coroutines for AI agents, on nothing but Git.")
    .version(VERSION)
    // Otherwise a note such as "-Very slow" would be taken for the program's own -V.
    .enablePositionalOptions()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .exitOverride();
  for (const shared of sharedOptions(program)) program.addOption(shared);
  for (const [group, specs] of Object.entries(COMMAND_GROUPS)) {
    for (const spec of specs) {
      const command = program.command(spec.usage).helpGroup(`${group}:`).summary(spec.summary)
        .description([`${spec.summary}.`, spec.details].join(" ").trim());
      if (spec.alias !== undefined) command.alias(spec.alias);
      const flags = TAKE_FREE_TEXT.includes(command.name()) ? "--version" : "-V, --version";
      command.version(VERSION, flags).options[0]!.hideHelp();
      for (const shared of sharedOptions(program)) command.addOption(shared.hideHelp());
      for (const own of spec.options ?? []) command.addOption(own);
      command.action(() => invoke(spec, command));
    }
  }
  return program.helpCommand(false);
}

/** The options that may stand before or after a command's name. Each -C starts from the last. */
function sharedOptions(program: Command): Option[] {
  const enter = (dir: string, before?: string): string =>
    resolve(before ?? program.opts<SharedOptions>().C ?? ".", dir);
  return [
    option("-C <dir>", "run as if started in this directory", enter),
    option("--json", "print only JSON on standard output"),
  ];
}

/** Runs a command line and returns its exit status. */
export async function main(args: string[]): Promise<number> {
  const [stdout, stderr] = [new Stream(Deno.stdout), new Stream(Deno.stderr)];
  // The MCP server gives up its environment, so this is read first.
  const debug = Boolean(Deno.env.get("REPRISE_DEBUG"));
  endWithLauncher();
  const program = buildProgram(async (spec, command) => {
    const { C: dir = ".", json = false, ...options }: SharedOptions = {
      ...program.opts(),
      ...command.opts(),
    };
    let opening: Promise<QueueContext> | undefined;
    const context = (): Promise<QueueContext> => opening ??= open();
    const open = async (): Promise<QueueContext> => {
      const context = await (await import("../api/context.ts")).openContext({
        dir,
        onProgress: progressBar(stderr, "verifying the ledger"),
        onWarning: (problem) => stderr.lines(warningLines(problem)),
      });
      // The doctor reports it among its findings.
      const unused = command.name() !== "doctor" &&
        (await import("../project/sharing.ts")).unusedQueue(context.project);
      if (unused) stderr.lines(warningLines(unused));
      return context;
    };
    const cli: Cli = {
      dir: resolve(dir),
      json,
      stdout,
      stderr,
      queue: queueOn(context),
      context,
      path: (given) => resolve(dir, given),
      print: (value, ...lines) => json ? stdout.json(value) : stdout.lines(lines),
    };
    try {
      await spec.run(cli, ...[...command.processedArgs, options] as never);
    } finally {
      stderr.status();
      await opening?.then(({ ledger }) => ledger.close(), () => {});
    }
  });
  try {
    await program.parseAsync(args, { from: "user" });
    return Deno.exitCode;
  } catch (thrown) {
    if (thrown instanceof CommanderError && thrown.exitCode === 0) return EXIT.success;
    const error = thrown instanceof CommanderError ? fromCommander(thrown) : thrown;
    stderr.lines(describe(error, debug));
    return isRepriseError(error, "usage") ? EXIT.usage : EXIT.failure;
  }
}

function fromCommander(error: CommanderError): Error {
  const message = error.code === "commander.help" ? "no command was given" : error.message;
  const hint = error.code === "commander.unknownOption"
    ? "see `reprise --help`; if it is a text or an id, put it last, after `--`"
    : "reprise --help";
  return usageError(message.replace(/^error: /, "").replaceAll("\n", " "), hint);
}

/** What Deno says when it cannot fetch a library on its first use. Its next line has the cause. */
const FAILED_DOWNLOAD = /^Failed caching npm package '(.*)'(?:\s+0: (.*))?/;

function nameFailedDownload(error: unknown): unknown {
  const [, library, cause = "no answer"] = FAILED_DOWNLOAD.exec(messageOf(error)) ?? [];
  if (library === undefined) return error;
  const hint = "Reprise runs from its source, and needs the npm registry";
  return new RepriseError("machine_fault", `Cannot download ${library}: ${cause}`, hint);
}

function describe(thrown: unknown, debug: boolean): Lines {
  const error = nameSystemError(nameFailedDownload(thrown));
  if (error instanceof AggregateError) return error.errors.map((one) => describe(one, debug));
  const { code, hint } = isRepriseError(error)
    ? error
    : { code: "internal", hint: "this is a bug in Reprise; REPRISE_DEBUG=1 shows where" };
  return [
    problemLines(styled("red", `error[${code}]`), { message: messageOf(error), hint }),
    debug && error instanceof Error && error.stack?.split("\n"),
  ];
}
