/** What the command line shows while a run goes on. @module */

import { stepsOf } from "../agents/steps.ts";
import type { RunOptions } from "../api/types.ts";
import { linesOf, logPath, readPage } from "../host/logs.ts";
import type { Project } from "../project/project.ts";
import { startOf } from "../protocol/cut.ts";
import type { Notice } from "../protocol/notice.ts";
import { shellWord, shortId } from "../protocol/text.ts";
import { durationText } from "../protocol/time.ts";
import type { ClaimEvent, RunEvent } from "../run/events.ts";
import type { Activity } from "../run/meter.ts";
import type { Cli } from "./command.ts";
import { joined, joinedLines, stepSummary, stepText, usageText, warningLines } from "./format.ts";
import { interruption } from "./signals.ts";
import { dim, type Line, line, type Lines, type Style, styled } from "./terminal.ts";

const REDRAW_MS = 500;
const VERB_CHARS = 9;
const TAIL_LINES = 6;
const TAIL_BYTES = 16_384;
/** A frame of a stack trace, of which there are often enough to push the error out of sight. */
const STACK_FRAME = /^\s+at \S/;
const TAIL_LINE_CHARS = 160;
/** A whole commit id as a word of its own, and not as a part of a name or a path. */
const COMMIT_ID = /(?<= )[0-9a-f]{40}(?:[0-9a-f]{24})?(?=[,.:;]?(?: |$))/g;
const AGENT_FAULTS = ["engine_failed", "check_failed", "missing_finish", "timeout"];

/** Starts a run, shows what happens in it, puts its questions to the person, and heeds Ctrl-C. */
export async function withProgress<T>(
  cli: Cli,
  { ask = true, events = false }: { ask?: boolean; events?: boolean },
  start: (options: RunOptions) => Promise<T>,
): Promise<T> {
  const { stdout, stderr } = cli;
  const { project, ledger } = await cli.context();
  using interrupt = interruption(() =>
    stderr.lines("Stopping the agents; Ctrl-C again leaves that to the next run.")
  );
  /** Work whose notice has said that its target is checked out, which its Claim need not repeat. */
  const obstructed = new Set<string>();
  const board = new AgentsBoard();
  /** What happens while a question is on the screen is told after it. */
  let held: Lines[] | undefined;
  const askHere: RunOptions["ask"] = async (gate, signal) => {
    const { askOnTerminal } = await import("./ask.ts");
    held = [];
    const option = await askOnTerminal(stderr, gate, signal);
    stderr.lines(held);
    held = undefined;
    return option;
  };
  const tell = (lines: Lines): void => held ? void held.push(lines) : stderr.lines(lines);
  using _listening = ledger.notices.listen((notice) => {
    if (events) stdout.json(notice, false);
    if (notice.type === "parked" && notice.reason.code === "branch_checked_out") {
      obstructed.add(notice.work_id);
    }
    tell(noticeLines(notice));
  });
  const draw = (): void => {
    if (held === undefined && stderr.isTerminal) stderr.status(...board.lines());
  };
  const redrawing = setInterval(draw, REDRAW_MS);
  const result = await start({
    signal: interrupt.signal,
    ask: ask && !cli.json && stderr.isTerminal && Deno.stdin.isTerminal() ? askHere : undefined,
    onEvent(event): void {
      // A failed delivery is also a notice of this name, and a name must have one shape.
      if (events && event.type !== "failed") stdout.json({ ...event, at: new Date() }, false);
      if (event.type === "started") board.add(event);
      const isTold = event.type === "cancelled" && obstructed.delete(event.work_id);
      if (!isTold) tell(eventLines(project, event));
      draw();
    },
    onActivity: stderr.isTerminal ? board.onActivity : undefined,
  }).finally(() => clearInterval(redrawing));
  stderr.status();
  return result;
}

/** The agents that are running, each with its time, its usage and its latest step. */
export class AgentsBoard {
  readonly #rows = new Map<
    string,
    { id: string; startedMs: number; used?: string; step?: string }
  >();

  /** Adds an agent that starts now. */
  add({ claim_id, work_id }: ClaimEvent): void {
    this.#rows.set(claim_id, { id: work_id, startedMs: performance.now() });
  }

  /** What a tool returned says less than the call that it answers, so the call stays. */
  readonly onActivity = ({ claim_id, usage, step, ended }: Activity): void => {
    if (ended) this.#rows.delete(claim_id);
    const row = this.#rows.get(claim_id);
    if (row === undefined) return;
    row.used = usageText(usage);
    if (step !== undefined && step.kind !== "result") row.step = stepSummary(step) || row.step;
  };

  /** A line for each agent. */
  lines(): string[] {
    return Array.from(this.#rows.values(), ({ id, startedMs, used, step = "" }) => {
      const figures = joined(", ", durationText(performance.now() - startedMs), used);
      return `  running ${id} (${figures}) ${step}`;
    });
  }
}

/** How a run tells of an event. */
export function eventLines(project: Project, event: RunEvent): Lines {
  if (event.type === "warning") return warningLines(event);
  // The notice says why, and what to do.
  if (event.type === "cancelled" && event.parked) return [];
  const [style, verb, rest] = wordingOf(event);
  const place = event.type === "pull_request" ? event.url : event.claim_id;
  const hasOutput = event.type === "cancelled" &&
    (event.retry_at ? event.cause === "setup_failed" : AGENT_FAULTS.includes(event.cause));
  return [
    verbLine(style, verb, line`${event.work_id} ${dim(place)} ${rest}`),
    hasOutput && tail(logPath(project, event.claim_id), event.output),
  ];
}

type Wording = [style: Style, verb: string, rest: string];

function wordingOf(event: Exclude<RunEvent, { type: "warning" }>): Wording {
  switch (event.type) {
    case "started":
      return ["cyan", event.resumed ? "resumed" : "started", `activation ${event.activation}`];
    case "redelivering":
      return ["cyan", "continued", `with what ${event.finished_in} finished, and no agent`];
    case "checked": {
      const { name, passed, flaky, detail } = event;
      if (event.yields) return ["cyan", "not done", `by check ${name}: ${detail}`];
      if (event.target_red) return ["yellow", "unproven", `check ${name} fails on its target too`];
      if (!passed) return ["yellow", "rejected", `by check ${name}: ${detail}`];
      return ["green", "passed", `check ${name}${flaky ? ", which is flaky" : ""}`];
    }
    case "verified":
      return ["green", event.outcome, "verified"];
    case "landing":
      return ["cyan", "landing", `on ${event.branch}`];
    case "landed":
      return ["green", "landed", `on ${event.branch} as ${shortId(event.commit)}`];
    case "pull_request":
      return ["cyan", "proposed", event.detail];
    case "failed":
      return ["red", "failed", event.detail.replace(COMMIT_ID, shortId)];
    case "suspended":
      return ["yellow", "waits", joined(": ", event.cause, event.detail)];
    case "asked": {
      const options = event.options.map(shellWord).join(", ") || "in your own words";
      return [
        "yellow",
        "asks",
        `gate ${event.gate_id}: ${joinedLines(event.question)} (${options})`,
      ];
    }
    case "cancelled":
      return cancellationWording(event);
  }
}

function cancellationWording(event: RunEvent & { type: "cancelled" }): Wording {
  const { cause, detail, retry_at, exhausted } = event;
  if (retry_at !== undefined) {
    const waits = `${detail}; no attempt was spent, and it tries again at ${retry_at}`;
    if (cause !== "setup_failed") return ["yellow", "waits", waits];
    const hint = "`reprise doctor --checks` looks for what it lacks";
    return ["yellow", "waits", `its setup failed: ${waits}; ${hint}`];
  }
  if (cause === "target_red") return ["yellow", "waits", "for its target to pass"];
  if (cause === "merge_conflict") return ["yellow", "conflict", detail ?? ""];
  const short = detail?.replace(COMMIT_ID, shortId);
  const why = cause === "branch_checked_out" && short || joined(": ", cause, short);
  return [
    exhausted ? "red" : "yellow",
    "cancelled",
    exhausted ? `${why}; no attempt is left` : why,
  ];
}

/** How a run tells of a notice, unless the steps of a Claim tell of it already. */
export function noticeLines(notice: Notice): Lines {
  const { type, message } = notice;
  if (type === "gate" || type === "done" || type === "failed") return [];
  return [
    verbLine(type === "fired" ? "cyan" : "yellow", type, message),
    type === "paused" && lastLines([notice.output ?? ""]).map(aside),
  ];
}

/**
 * The last words of an agent usually say why it failed. After a failed check the log ends with
 * another run of it, on the starting commit, so the check's own `output` is shown in its place.
 */
function tail(path: string, output: string | undefined): Lines {
  const page = readPage(path, -TAIL_BYTES, false);
  const said = (page ? linesOf(page) : []).flatMap(stepsOf).map(stepText);
  const lines = lastLines(output === undefined ? said : [output]);
  return lines.length > 0 && [...lines, `all output: ${path}`].map(aside);
}

function lastLines(texts: string[]): string[] {
  return texts.flatMap((text) => text.replaceAll("\t", "  ").split(/[\r\n]/))
    .filter((text) => text.trim() !== "" && !STACK_FRAME.test(text))
    .slice(-TAIL_LINES)
    .map((text) => `| ${startOf(text, TAIL_LINE_CHARS)}`);
}

function verbLine(style: Style, verb: string, rest: Line): Line {
  return line`${styled(style, verb.padStart(VERB_CHARS))} ${rest}`;
}

function aside(text: string): Line {
  return dim(`${" ".repeat(VERB_CHARS)} ${text}`);
}
