/**
 * The commands that keep a queue going on runners: they write the workflows, take in an event,
 * settle what has ended, and start what is due.
 *
 * @module
 */

import { join, resolve } from "node:path";
import type { CompileOptions } from "../../../actions/compiler/compile.ts";
import { RepriseError } from "../../../protocol/errors.ts";
import { type CommandSpec, integer, option } from "../../command.ts";
import { actionsOption, grantLines, runnerFor } from "./runner.ts";

/** An event holds an Issue and a comment, each of at most 65,536 characters, and their repository. */
const MAX_EVENT_BYTES = 2 ** 21;

export const receive: CommandSpec<{ actions?: boolean }, [string]> = {
  usage: "receive <event>",
  summary: "Act on a label or a comment on an Issue",
  details: "The file is the JSON of an issues or issue_comment event. The config's triggers say " +
    "what is acted on, and only for a sender with write access.",
  options: [actionsOption()],
  async run(cli, options, path) {
    const { receive } = await import("../../../api/triggers.ts");
    const { parseJson } = await import("../../../protocol/parse.ts");
    const { readText } = await import("../../../workers/text.ts");
    const event = parseJson(readText(resolve(cli.dir, path), path, MAX_EVENT_BYTES), path);
    if (typeof event !== "object" || event === null || Array.isArray(event)) {
      throw new RepriseError("input_invalid", `${path} must hold an event, which is an object`);
    }
    await using runner = await runnerFor(cli, options);
    const { project, runtime: { ledger, clock } } = runner;
    const received = await receive(
      { project, ledger, clock, functions: [], runWarners: new Set() },
      event,
    );
    cli.print(received, () => [`${received.message}.`]);
  },
};

export const reconcile: CommandSpec<{ actions?: boolean }, []> = {
  usage: "reconcile",
  summary: "Recover, sweep and settle, without granting",
  details: "It acts on timeouts, releases dispatches whose runs have ended, settles what they " +
    "left, reads the Issues and pull requests that Work waits for, and updates backing Issues.",
  options: [actionsOption()],
  async run(cli, options) {
    const { reconcileStage } = await import("../../../actions/runner/reconcile.ts");
    await using runner = await runnerFor(cli, options);
    const result = await reconcileStage(runner);
    const list = (ids: string[]): string => ids.join(", ") || "none";
    cli.print(result, () => [
      `Released: ${list(result.released)}`,
      `Settled: ${list(result.settled)}`,
      `In flight: ${list(result.live)}`,
      ...result.unwanted ? [`Cancelled, and to be stopped: ${list(result.unwanted)}`] : [],
    ]);
  },
};

interface Options {
  pool?: string;
  maxClaims?: number;
  maxDispatches?: number;
  out?: string;
  actions?: boolean;
}

export const dispatch: CommandSpec<Options, []> = {
  usage: "dispatch",
  summary: "Grant Claims, and hand out their assignments",
  details: "Each assignment is yours to run, once. With --actions, a workflow run is started for " +
    "each. A grant that nobody runs is recovered after its deadline.",
  options: [
    option("--pool <name>", "grant only from this pool"),
    option("--max-claims <n>", "grant at most this many Claims", integer(1)),
    option("--max-dispatches <n>", "hand out at most this many assignments", integer(1)),
    option("--out <dir>", "also write each assignment to a file in this new directory")
      .conflicts("actions"),
    actionsOption(),
  ],
  async run(cli, options) {
    const { assertLaunched, dispatchStage } = await import("../../../actions/runner/dispatch.ts");
    const { makeEmptyDirectory, writeLines } = await import("../../../actions/runner/files.ts");
    const out = options.out && resolve(cli.dir, options.out);
    if (out) makeEmptyDirectory(out);
    await using runner = await runnerFor(cli, options);
    const dispatched = await dispatchStage(runner, {
      pools: options.pool ? [options.pool] : undefined,
      max_claims: options.maxClaims,
      max_dispatches: options.maxDispatches,
    });
    const { assignments, launches } = dispatched;
    // An assignment that went nowhere else must not be lost.
    const unsent = out || launches ? [] : assignments.map((one) => JSON.stringify(one));
    cli.print(dispatched, () => [...grantLines(dispatched), ...unsent]);
    for (const one of out ? assignments : []) {
      writeLines(join(out!, `${one.dispatch_id}.json`), [one]);
    }
    assertLaunched(launches);
  },
};

export const compile: CommandSpec<CompileOptions & { check?: boolean }, []> = {
  usage: "compile",
  summary: "Write the workflows that run the workers on GitHub Actions",
  details: "The options are recorded in the dispatcher's workflow, and hold until they are given " +
    "again. An empty value withdraws one.",
  options: [
    option("--check", "write nothing, and exit with 1 if a workflow is missing, edited or stale"),
    option("--binary <url>", "where runners download Reprise"),
    option("--sha256 <digest>", "the checksum that the download must have"),
    option("--source <url#commit>", "the Git commit that runners build Reprise from instead")
      .conflicts(["binary", "sha256"]),
    option("--bundle [file]", "or copy a bundle into the repository (default: this program)")
      .conflicts(["binary", "sha256", "source"]),
    option("--schedule <cron>", "when the dispatcher sweeps (default: hourly)"),
    option("--uses <action@commit,...>", "other commits of the actions that the workflows use"),
  ],
  async run(cli, { check = false, ...settings }) {
    const { assertCurrent, compile } = await import("../../../actions/compiler/compile.ts");
    const { locateRepository } = await import("../../../git/locate.ts");
    const { workTree, gitDir } = locateRepository(cli.dir);
    const { bundle } = settings;
    if (bundle && bundle !== true) settings.bundle = resolve(cli.dir, bundle);
    const compiled = compile(workTree ?? gitDir, settings, check ? "check" : "write");
    const verbs = check
      ? { current: "current", missing: "missing", changed: "differs", stale: "stale  " }
      : { current: "current", missing: "created", changed: "updated", stale: "removed" };
    cli.print(compiled, () => compiled.files.map(({ path, was }) => `${verbs[was]} ${path}`));
    cli.stderr.lines(compiled.warnings.map((warning) => `warning: ${warning}`));
    if (check) return assertCurrent(compiled);
    cli.stderr.lines([
      `The schedule starts ${compiled.sweeps_per_month} jobs a month, even with no Work. A private repository is billed`,
      "at least a minute for each. In a public one, GitHub stops the schedule after 60 idle days.",
    ]);
    if (compiled.pinned) return;
    cli.stderr.lines([
      "Runners need Reprise: compile with --bundle, --binary and --sha256, or --source, or set the",
      "repository variables REPRISE_BINARY_URL and REPRISE_BINARY_SHA256, or REPRISE_SOURCE.",
    ]);
  },
};
