import { stepsOf } from "../agents/steps.ts";
import type { RunOptions } from "../api/types.ts";
import { linesOf, logPath, readPage } from "../host/logs.ts";
import type { Project } from "../project/project.ts";
import { startOf } from "../protocol/cut.ts";
import type { Notice } from "../protocol/notice.ts";
import { shellWord, shortId } from "../protocol/text.ts";
import type { RunEvent } from "../run/events.ts";
import type { AskPerson } from "../run/supervisor/chores.ts";
import { AgentsBoard } from "./agents_board.ts";
import type { Cli } from "./command.ts";
import { joinedLines, warningLines } from "./format.ts";
import { interruption } from "./signals.ts";
import { wholeText } from "./steps.ts";
import { type Line, type Style, styled } from "./terminal.ts";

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
const INDENT = " ".repeat(VERB_CHARS + 1);

/** Starts a run, shows what happens in it, puts its questions to the person, and heeds Ctrl-C. */
export async function withProgress<T>(
  cli: Cli,
  { ask = true, events = false }: { ask?: boolean; events?: boolean },
  start: (options: RunOptions) => Promise<T>,
): Promise<T> {
  const { stdout, stderr } = cli;
  const { project, ledger } = await cli.context();
  using interrupt = interruption(() =>
    stderr.lines(["Stopping the agents; Ctrl-C again leaves that to the next run."])
  );
  /** Work whose notice has said that its target is checked out, which its Claim need not repeat. */
  const obstructed = new Set<string>();
  const board = new AgentsBoard();
  const asks = ask && !cli.json && stderr.isTerminal && Deno.stdin.isTerminal();
  /** What happens while a question is on the screen is told after it. */
  let held: Line[] | undefined;
  const askHere: AskPerson = async (gate, signal) => {
    const { askOnTerminal } = await import("./ask.ts");
    held = [];
    const option = await askOnTerminal(stderr, gate, signal);
    stderr.lines(held);
    held = undefined;
    return option;
  };
  const tell = (lines: Line[]): void =>
    held === undefined ? stderr.lines(lines) : void held.push(...lines);
  using _listening = ledger.notices.listen((notice) => {
    if (events) stdout.jsonLine(notice);
    if (notice.type === "parked" && notice.reason.code === "branch_checked_out") {
      obstructed.add(notice.work_id);
    }
    tell(noticeLines(notice));
  });
  const draw = (): void => {
    if (held === undefined && stderr.isTerminal) stderr.status(board.lines());
  };
  const redrawing = setInterval(draw, REDRAW_MS);
  const result = await start({
    signal: interrupt.signal,
    ask: asks ? askHere : undefined,
    onEvent(event): void {
      // A failed delivery is also a notice of this name, and a name must have one shape.
      if (events && event.type !== "failed") stdout.jsonLine({ ...event, at: new Date() });
      if (event.type === "started") board.add(event);
      const isTold = event.type === "cancelled" && obstructed.delete(event.work_id);
      if (!isTold) tell(eventLines(project, event));
      draw();
    },
    onActivity: stderr.isTerminal ? (activity) => board.onActivity(activity) : undefined,
  }).finally(() => clearInterval(redrawing));
  stderr.status("");
  return result;
}

/** How a run tells of an event. */
export function eventLines(project: Project, event: RunEvent): Line[] {
  if (event.type === "warning") return warningLines(event);
  if (event.type === "pull_request") {
    const verb = styled("cyan", "proposed".padStart(VERB_CHARS));
    return [[verb, ` ${event.work_id} `, styled("dim", event.url), ` ${event.detail}`]];
  }
  const line = (style: Style, verb: string, rest: string): Line => [
    styled(style, verb.padStart(VERB_CHARS)),
    ` ${event.work_id} `,
    styled("dim", event.claim_id),
    ` ${rest}`,
  ];
  switch (event.type) {
    case "started":
      return [
        line("cyan", event.resumed ? "resumed" : "started", `activation ${event.activation}`),
      ];
    case "redelivering":
      return [line("cyan", "continued", `with what ${event.finished_in} finished, and no agent`)];
    case "checked":
      if (event.yields) {
        return [line("cyan", "not done", `by check ${event.name}: ${event.detail}`)];
      }
      if (event.target_red) {
        return [line("yellow", "unproven", `check ${event.name} fails on its target too`)];
      }
      return [
        event.passed
          ? line("green", "passed", `check ${event.name}${event.flaky ? ", which is flaky" : ""}`)
          : line("yellow", "rejected", `by check ${event.name}: ${event.detail}`),
      ];
    case "verified":
      return [line("green", event.outcome, "verified")];
    case "landing":
      return [line("cyan", "landing", `on ${event.branch}`)];
    case "landed":
      return [line("green", "landed", `on ${event.branch} as ${shortId(event.commit)}`)];
    case "failed":
      return [line("red", "failed", event.detail.replace(COMMIT_ID, shortId))];
    case "suspended":
      return [line("yellow", "waits", [event.cause, event.detail].filter(Boolean).join(": "))];
    case "asked":
      return [
        line(
          "yellow",
          "asks",
          `gate ${event.gate_id}: ${joinedLines(event.question)} (${
            event.options.map(shellWord).join(", ") || "in your own words"
          })`,
        ),
      ];
    case "cancelled": {
      // The notice says why, and what to do.
      if (event.parked) return [];
      if (event.retry_at !== undefined) {
        const again = `no attempt was spent, and it tries again at ${event.retry_at}`;
        if (event.cause !== "setup_failed") {
          return [line("yellow", "waits", `${event.detail}; ${again}`)];
        }
        const hint = "`reprise doctor --checks` looks for what it lacks";
        return [
          line("yellow", "waits", `its setup failed: ${event.detail}; ${again}; ${hint}`),
          ...tail(logPath(project, event.claim_id), undefined),
        ];
      }
      if (event.cause === "target_red") return [line("yellow", "waits", "for its target to pass")];
      if (event.cause === "merge_conflict") return [line("yellow", "conflict", event.detail ?? "")];
      const detail = event.detail?.replace(COMMIT_ID, shortId);
      const isSaid = event.cause === "branch_checked_out" && detail;
      const why = isSaid ? detail : [event.cause, detail].filter(Boolean).join(": ");
      return [
        line(
          event.exhausted ? "red" : "yellow",
          "cancelled",
          event.exhausted ? `${why}; no attempt is left` : why,
        ),
        ...AGENT_FAULTS.includes(event.cause)
          ? tail(logPath(project, event.claim_id), event.output)
          : [],
      ];
    }
  }
}

/** How a run tells of a notice, unless the steps of a Claim tell of it already. */
export function noticeLines(notice: Notice): Line[] {
  const { type, message } = notice;
  if (type === "gate" || type === "done" || type === "failed") return [];
  const verb = styled(type === "fired" ? "cyan" : "yellow", type.padStart(VERB_CHARS));
  return [
    [verb, ` ${message}`],
    ...type === "paused" && notice.output ? indented(lastLines([notice.output])) : [],
  ];
}

/**
 * The last words of an agent usually say why it failed. After a failed check the log ends with
 * another run of it, on the starting commit, so the check's own `output` is shown in its place.
 */
function tail(path: string, output: string | undefined): Line[] {
  const page = readPage(path, -TAIL_BYTES, false);
  const said = (page ? linesOf(page) : []).flatMap(stepsOf).map(wholeText);
  const lines = lastLines(output === undefined ? said : [output]);
  return lines.length === 0 ? [] : indented([...lines, `all output: ${path}`]);
}

function lastLines(texts: string[]): string[] {
  return texts.flatMap((text) => text.replaceAll("\t", "  ").split(/[\r\n]/))
    .filter((line) => line.trim() !== "" && !STACK_FRAME.test(line))
    .slice(-TAIL_LINES)
    .map((line) => `| ${startOf(line, TAIL_LINE_CHARS)}`);
}

function indented(lines: string[]): Line[] {
  return lines.map((line) => styled("dim", INDENT + line));
}
