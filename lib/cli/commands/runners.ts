/**
 * The commands that work a queue on runners: they write the workflows, run the stages of one
 * activation, settle what has ended, and take in an event.
 *
 * @module
 */

import { dirname, join } from "node:path";
import { RepriseError } from "../../protocol/errors.ts";
import { SNAPSHOT_FILE } from "../../protocol/names.ts";
import { durationText } from "../../protocol/time.ts";
import { addUsage } from "../../protocol/usage.ts";
import { readText } from "../../workers/text.ts";
import { type Cli, command, integer, jsonOf, option, required } from "../command.ts";
import { joined, usageText } from "../format.ts";
import { interruption } from "../signals.ts";
import { styled, table } from "../terminal.ts";
import { TOOLS } from "./tools.ts";

const ACTIONS = option("--actions", "workers run on GitHub Actions, as in the generated workflows");
/** An event holds an Issue and a comment, each of at most 65,536 characters, and their repository. */
const MAX_EVENT_BYTES = 2 ** 21;

/** A path on the command line, or `-` for standard input. */
function inputPath(cli: Cli, path: string): string {
  return path === "-" ? path : cli.path(path);
}

const compile = command("compile", {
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
  async run(cli, { check, ...settings }) {
    const { assertCurrent, compile } = await import("../../actions/compiler/compile.ts");
    const { workTree, gitDir } = (await import("../../git/locate.ts")).locateRepository(cli.dir);
    const { bundle } = settings;
    if (bundle && bundle !== true) settings.bundle = cli.path(bundle);
    const compiled = compile(workTree ?? gitDir, settings, check ? "check" : "write");
    const verbs = check
      ? { current: "current", missing: "missing", changed: "differs", stale: "stale  " }
      : { current: "current", missing: "created", changed: "updated", stale: "removed" };
    cli.print(compiled, compiled.files.map(({ path, was }) => `${verbs[was]} ${path}`));
    cli.stderr.lines(compiled.warnings.map((warning) => `warning: ${warning}`));
    if (check) return assertCurrent(compiled);
    cli.stderr.lines([
      `The schedule starts ${compiled.sweeps_per_month} jobs a month, even with no Work. A private repository is billed`,
      "at least a minute for each. In a public one, GitHub stops the schedule after 60 idle days.",
      !compiled.pinned && [
        "Runners need Reprise: compile with --bundle, --binary and --sha256, or --source, or set the",
        "repository variables REPRISE_BINARY_URL and REPRISE_BINARY_SHA256, or REPRISE_SOURCE.",
      ],
    ]);
  },
});

const dispatch = command("dispatch", {
  summary: "Grant Claims, and hand out their assignments",
  details: "Each assignment is yours to run, once. With --actions, a workflow run is started for " +
    "each. A grant that nobody runs is recovered after its deadline.",
  options: [
    option("--pool <name>", "grant only from this pool"),
    option("--max-claims <n>", "grant at most this many Claims", integer(1)),
    option("--max-dispatches <n>", "hand out at most this many assignments", integer(1)),
    option("--out <dir>", "also write each assignment to a file in this new directory")
      .conflicts("actions"),
    ACTIONS,
  ],
  async run(cli, { pool, maxClaims: max_claims, maxDispatches: max_dispatches, out, actions }) {
    const stages = await import("../runner.ts");
    if (out) stages.makeEmptyDirectory(cli.path(out));
    await using runner = await stages.open(cli, actions);
    const pools = pool ? [pool] : undefined;
    const dispatched = await stages.dispatchStage(runner, { pools, max_claims, max_dispatches });
    const { assignments, launches } = dispatched;
    // An assignment that went nowhere else must not be lost.
    const unsent = !out && !launches && assignments.map((one) => JSON.stringify(one));
    cli.print(dispatched, stages.grantLines(dispatched), unsent);
    for (const one of assignments) {
      if (out) stages.writeLines(join(cli.path(out), `${one.dispatch_id}.json`), [one]);
    }
    stages.assertLaunched(launches);
  },
});

const activate = command("activate <assignment>", {
  summary: "Check an assignment, bind its run and take a snapshot",
  details: "It writes snapshot.json for the agent, and activation.json for publication, which " +
    "the agent must not be able to change. If an earlier Claim has finished the work, it also " +
    "writes the directory finished, which must stay beside the snapshot. The file - is standard input.",
  options: [
    required("--out <dir>", "a new directory for the two files"),
    option("--worker <name>", "refuse an assignment for any other worker"),
    option("--earlier <dir>", "the outcome of the Work's last run, whose agent may have finished"),
    ACTIONS,
  ],
  async run(cli, path, { out, worker, earlier, actions }) {
    const stages = await import("../runner.ts");
    const { activateStage } = await import("../../actions/runner/stages.ts");
    const assignment = await stages.readInput("assignment", inputPath(cli, path));
    await using runner = await stages.open(cli, actions);
    const dir = cli.path(out);
    const how = { worker, earlier: earlier && cli.path(earlier) };
    const { worker_agent_id, deadline } = await activateStage(runner, assignment, dir, how);
    const { dispatch_id } = assignment;
    const snapshot = join(dir, SNAPSHOT_FILE);
    const activation = join(dir, stages.ACTIVATION_FILE);
    const outcome = `Activated ${dispatch_id} as ${worker_agent_id}, until ${deadline}.`;
    cli.print({ dispatch_id, worker_agent_id, deadline, snapshot, activation }, outcome);
  },
});

const agent = command("agent <snapshot>", {
  summary: "Run a worker's agent on a snapshot",
  details: "It makes the checkout, runs the engine and leaves the outcome for publication, even " +
    "if the agent fails. It never reads the ledger, and needs no token that can write.",
  options: [
    required("--out <dir>", "a new directory for the outcome"),
    option("--resume <dir>", "the handover in the outcome of the run in which the worker stopped"),
    option("--undelivered <dir>", "the commits in the outcome of the Work's last run, to offer"),
    ACTIONS,
  ],
  async run(cli, path, { out, resume, undelivered, actions }) {
    const stages = await import("../runner.ts");
    const { agentStage } = await import("../../actions/runner/stages.ts");
    const snapshot = await stages.readInput("snapshot", inputPath(cli, path));
    await using runner = await stages.open(cli, actions, "agent");
    using interrupt = interruption();
    const ended = new AbortController();
    const copied = stages.copyToJobLog(cli.stderr, runner, snapshot, ended.signal);
    const report = await agentStage(runner, snapshot, cli.path(out), interrupt.signal, {
      resume: resume && cli.path(resume),
      undelivered: undelivered && cli.path(undelivered),
      finished: path === "-" ? undefined : cli.path(join(dirname(path), stages.FINISHED_DIR)),
    }).finally(() => {
      ended.abort();
      return copied;
    });
    const { failure, used } = report;
    const figures = used && [durationText(used.run_ms!), usageText(addUsage(...used.claims))];
    cli.print(report, [
      failure ? `The agent failed (${failure.cause}): ${failure.detail}` : "The agent has ended.",
      figures && `It used ${joined(", ", ...figures)}.`,
    ]);
  },
});

const judge = command("judge <activation> <outcome>", {
  summary: "Run a worker's checks on an agent's outcome",
  details: "It writes the verdicts for publication, and succeeds even if a check fails. It runs " +
    "the agent's code, so give it only tokens that read, on a machine that the agent never had.",
  options: [required("--out <file>", "where to write the verdicts"), ACTIONS],
  async run(cli, path, outcome, { out, actions }) {
    const stages = await import("../runner.ts");
    const { judgeStage } = await import("../../actions/runner/stages.ts");
    const activation = await stages.readInput("activation", inputPath(cli, path));
    await using runner = await stages.open(cli, actions);
    using interrupt = interruption();
    const judged = await judgeStage(runner, activation, cli.path(outcome), interrupt.signal);
    stages.writeLines(cli.path(out), [judged]);
    const lines = Object.entries(judged.checked).map(([claim, { verdicts, rejection }]) => [
      verdicts.map(({ name, passed, output }) => [
        `Check ${name} ${passed ? "passed" : "failed"} for ${claim}.`,
        output?.split("\n").map((line) => `| ${line}`),
      ]),
      rejection && `${claim} will not be delivered: ${rejection.detail}`,
    ]);
    cli.print(judged, lines);
  },
});

const publish = command("publish <activation> <outcome>", {
  summary: "Publish an agent's outcome, read it back and settle it",
  details: "Nothing in the outcome directory is trusted. With --actions, the next Work is " +
    "granted and launched too. It exits with 1 if a delivery failed or a Work ran out of attempts.",
  options: [
    option("--agent-result <result>", "how the agent's job ended, which may have left no outcome")
      .choices(["success", "failure", "cancelled", "skipped"]),
    option("--verdicts <file>", "what `reprise judge` wrote, for a worker with checks"),
    option("--pool <name>", "with --actions, grant only from this pool unless the worker asks"),
    ACTIONS,
  ],
  async run(cli, path, outcome, { agentResult, verdicts: file, pool, actions }) {
    const stages = await import("../runner.ts");
    const activation = await stages.readInput("activation", inputPath(cli, path));
    const verdicts = file ? await stages.readInput("verdicts", cli.path(file)) : undefined;
    await using runner = await stages.open(cli, actions);
    const how = { agentResult, verdicts, pool: pool || undefined };
    const published = await stages.publishStage(runner, activation, cli.path(outcome), how);
    const states = published.claims.map(({ work_id, state }) => `${work_id} is ${state}.`);
    cli.print(published, states, published.next.map(stages.grantLines));
    stages.assertDelivered(published);
    stages.assertLaunched(published.next.flatMap(({ launches = [] }) => launches));
  },
});

const verify = command("verify [id...]", {
  summary: "Read deliveries back from their destinations",
  details: "It takes Claims or Work, and by default every pending delivery, which it also " +
    "settles. It exits with 1 unless all are verified.",
  async run(cli, ids) {
    const claims = await cli.queue.verify(ids.length === 0 ? undefined : ids);
    const rows = claims.map((
      { claim_id, work_id, verdict, detail = "" },
    ) => [claim_id, work_id, styled(verdict === "verified" ? "green" : "red", verdict), detail]);
    cli.print({ claims }, claims.length > 0 ? table(rows) : "No delivery is pending.");
    const doubted = claims.filter((one) => one.verdict !== "verified").map((one) => one.claim_id);
    if (doubted.length === 0) return;
    const message = `Readback does not prove the delivery of ${doubted.join(", ")}`;
    throw new RepriseError("delivery_unverified", message);
  },
});

const reconcile = command("reconcile", {
  summary: "Recover, sweep and settle, without granting",
  details: "It acts on timeouts, releases dispatches whose runs have ended, settles what they " +
    "left, reads the Issues and pull requests that Work waits for, and updates backing Issues.",
  options: [ACTIONS],
  async run(cli, { actions }) {
    const stages = await import("../runner.ts");
    await using runner = await stages.open(cli, actions);
    const result = await stages.reconcileStage(runner);
    const list = (ids: string[]): string => ids.join(", ") || "none";
    cli.print(result, [
      `Released: ${list(result.released)}`,
      `Settled: ${list(result.settled)}`,
      `In flight: ${list(result.live)}`,
      result.unwanted && `Cancelled, and to be stopped: ${list(result.unwanted)}`,
    ]);
  },
});

const receive = command("receive <event>", {
  summary: "Act on a label or a comment on an Issue",
  details: "The file is the JSON of an issues or issue_comment event. The config's triggers say " +
    "what is acted on, and only for a sender with write access.",
  options: [ACTIONS],
  async run(cli, path, { actions }) {
    const { receive } = await import("../../api/triggers.ts");
    const event = await jsonOf(readText(cli.path(path), path, MAX_EVENT_BYTES), path);
    if (typeof event !== "object" || event === null || Array.isArray(event)) {
      throw new RepriseError("input_invalid", `${path} must hold an event, which is an object`);
    }
    await using runner = await (await import("../runner.ts")).open(cli, actions);
    const { project, runtime: { ledger, clock } } = runner;
    const context = { project, ledger, clock, functions: [], runWarners: new Set<never>() };
    const received = await receive(context, event);
    cli.print(received, `${received.message}.`);
  },
});

const STAGES = [dispatch, activate, agent, ...TOOLS, judge, publish, verify];
export const FOR_RUNNERS = [compile, ...STAGES, reconcile, receive];
