import { resolve } from "node:path";
import type { Submitted, SubmittedFile } from "../../api/replies.ts";
import { taskOf, titleOf } from "../../protocol/task.ts";
import type { Edge, WorkInput } from "../../protocol/types/mod.ts";
import {
  type Cli,
  type CommandSpec,
  dollarAmount,
  integer,
  option,
  repeated,
  usageError,
} from "../command.ts";
import { warningLines } from "../format.ts";
import { type Line, styled } from "../terminal.ts";
import { viaOption } from "./land.ts";

/** Each option that is not named here is a field of the Work, as `--max-cost` is `max_cost`. */
interface Options {
  file?: string;
  dryRun?: boolean;
  payload?: string;
  after?: string[];
  afterIssue?: number[];
  afterPullRequest?: number[];
}

const FOR_ONE_WORK = {
  task: "A task",
  id: "--id",
  payload: "--payload",
  pullRequest: "--pull-request",
  issue: "--issue",
};

const numbers = (
  text: string,
  previous: number[] = [],
): number[] => [...previous, integer(1)(text)];

export const submit: CommandSpec<Options, [string | undefined, string | undefined]> = {
  usage: "submit [worker] [task]",
  summary: "Hand over one task, or a whole backlog from a file",
  details: "A file is admitted whole or not at all. Submitting it again adds only what is new. " +
    "With a file, the worker and the other options apply to each Work that does not give its own.",
  options: [
    option(
      "--file <file>",
      "Work as YAML, JSON or CSV, a Markdown checklist, or a file of spec-kit, Ralph, " +
        "Task Master, beads, gh, Jira or Linear; - is standard input",
    ),
    option("--dry-run", "show the Work, its edges and what is left out, and write nothing"),
    option("--id <id>", "the Work's id (default: derived from the task or the payload)"),
    option("--payload <json>", "the Work's input"),
    option("--after <id>", "wait for this Work to return; can be repeated", repeated),
    option("--after-issue <n>", "wait for this Issue to be completed; can be repeated", numbers),
    option(
      "--after-pull-request <n>",
      "wait for this pull request to be merged; can be repeated",
      numbers,
    ),
    option("--priority <n>", "1 (most urgent) to 5 (default: 3)", integer(1, 5)),
    option("--key <key>", "the fairness key"),
    option("--branch <name>", "the branch that the Work delivers to"),
    option("--base <ref>", "where the checkout starts while there is no such branch"),
    option(
      "--land <branch>",
      "the Work is done only once it is merged into this branch, such as origin/main",
    ),
    option("--approval", "the Work lands only once a person has approved it"),
    option(
      "--allow <kind>",
      "the Work is meant to do what would otherwise stop it: " +
        "tests_changed, no_change, secrets or red_target; can be repeated",
      repeated,
    ),
    viaOption(),
    option("--pull-request <n>", "deliver to the head branch of this pull request", integer(1)),
    option("--issue <n>", "mirror the Work in this Issue", integer(1)),
    option("--max-activations <n>", "the Work's budget, in place of its worker's", integer(1)),
    option("--max-tokens <n>", "its budget of tokens, likewise", integer(1)),
    option("--max-cost <dollars>", "its budget in US dollars, likewise", dollarAmount),
    option("--max-idle-yields <n>", "how many yields in a row may change nothing", integer(1)),
    option("--expires-at <time>", "cancel the Work if it is unfinished at this ISO 8601 time"),
  ],
  async run(cli, { file, dryRun, ...options }, worker, task) {
    const given = { ...options, ...task !== undefined && { task } };
    const [, single] = Object.entries(FOR_ONE_WORK).find(([key]) => key in given) ?? [];
    if (file !== undefined && single !== undefined) {
      throw usageError(
        `${single} is for one Work, and cannot go with --file`,
        "put it in the file",
      );
    }
    if (file === undefined && worker === undefined) {
      throw usageError("name a worker, or a file with --file", "reprise submit --help");
    }
    const queue = await cli.queue();
    const fields = { ...await fromOptions(options), task };
    if (file === undefined) {
      const one = await queue.submit({ ...fields, worker: worker! }, { dryRun });
      const line = `${one.created ? "Submitted" : "Already submitted:"} ${one.id}`;
      cli.print({ ...one, work: [one] }, () => dryRun ? dryRunLines([one], []) : [line]);
      return await warnOfTargets(cli, [fields]);
    }
    const { readStream, readText } = await import("../../workers/text.ts");
    const text = file === "-"
      ? await readStream(Deno.stdin.readable, "standard input")
      : readText(resolve(cli.dir, file), file);
    const defaults = { ...fields, worker };
    const { warnings, targets, ...result } = await queue.submitFile(file, {
      text,
      dir: cli.dir,
      defaults,
      dryRun,
    });
    cli.stderr.lines(warnings.flatMap((message) => warningLines({ message })));
    cli.print(result, () => fileLines(result, dryRun));
    await warnOfTargets(cli, targets);
  },
};

function fileLines(
  { format, work, left_out }: Pick<SubmittedFile, "format" | "work" | "left_out">,
  dryRun = false,
): Line[] {
  const reasons = [...Map.groupBy(left_out, ({ reason }) => reason)]
    .map(([reason, entries]) => `${entries.length} ${reason}`);
  return [
    `Format: ${format}.${reasons.length > 0 ? ` Left out: ${reasons.join(", ")}.` : ""}`,
    ...dryRun ? dryRunLines(work, left_out) : [`Submitted ${countText(work)}.`],
  ];
}

function countText(work: Submitted[]): string {
  const old = work.filter(({ created }) => !created).length;
  return `${work.length - old} Work${old === 0 ? "" : `; ${old} were there already`}`;
}

/** A Work that is not submitted yet, with its edges and what it may do below it. */
export function workLines(
  { id, created, payload = {}, after = [], land, allow = [], approval }: Submitted,
  task: string = taskOf(payload) ?? JSON.stringify(payload),
): Line[] {
  const edgeText = (edge: Edge): string =>
    typeof edge === "string" ? edge : `${edge.kind} ${edge.repository ?? ""}#${edge.number}`;
  return [
    [
      styled("bold", id),
      `  ${titleOf(task)}`,
      styled("dim", !created ? "  (there already)" : land ? `  (lands on ${land})` : ""),
    ],
    ...after.length > 0 ? [`    after ${after.map(edgeText).join(", ")}`] : [],
    ...allow.length > 0 ? [styled("yellow", `    allow ${allow.join(", ")}`)] : [],
    ...approval ? ["    needs your approval"] : [],
  ];
}

function dryRunLines(work: Submitted[], leftOut: SubmittedFile["left_out"]): Line[] {
  return [
    ...work.flatMap((one) => workLines(one)),
    ...leftOut.map(({ task, reason }) => styled("dim", `left out, ${reason}: ${task}`)),
    `Would submit ${countText(work)}. Nothing was written.`,
  ];
}

/** Otherwise the user would learn of it only in the morning, when nothing has landed. */
async function warnOfTargets(cli: Cli, routes: Pick<WorkInput, "land" | "via">[]): Promise<void> {
  if (routes.every(({ land }) => land === undefined)) return;
  const { targetWarnings } = await import("../../api/targets.ts");
  const warnings = await targetWarnings((await cli.context()).project, routes);
  cli.stderr.lines(warnings.flatMap(warningLines));
}

async function fromOptions(options: Options): Promise<Omit<WorkInput, "worker">> {
  const { parseJson } = await import("../../protocol/parse.ts");
  const { payload, after = [], afterIssue = [], afterPullRequest = [], ...fields } = options;
  const edges: Edge[] = [
    ...after,
    ...afterIssue.map((number) => ({ kind: "issue", number } as const)),
    ...afterPullRequest.map((number) => ({ kind: "pull_request", number } as const)),
  ];
  const fieldName = (name: string): string => name.replace(/[A-Z]/g, "_$&").toLowerCase();
  return {
    ...Object.fromEntries(Object.entries(fields).map(([name, value]) => [fieldName(name), value])),
    payload: payload === undefined ? undefined : parseJson(payload, "--payload"),
    after: edges.length === 0 ? undefined : edges,
  };
}
