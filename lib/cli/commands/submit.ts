import { resolve } from "node:path";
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

interface Options {
  file?: string;
  id?: string;
  payload?: string;
  after?: string[];
  afterIssue?: number[];
  afterPullRequest?: number[];
  priority?: number;
  key?: string;
  branch?: string;
  base?: string;
  land?: string;
  pullRequest?: number;
  issue?: number;
  maxActivations?: number;
  maxTokens?: number;
  maxCost?: number;
  maxIdleYields?: number;
  expiresAt?: string;
}

const FOR_ONE_WORK = {
  id: "--id",
  payload: "--payload",
  pullRequest: "--pull-request",
  issue: "--issue",
};

const numbers = (
  text: string,
  previous: number[] = [],
): number[] => [...previous, integer(1)(text)];

export const submit: CommandSpec<Options, [string | undefined]> = {
  usage: "submit [worker]",
  summary: "Admit one Work, or many from a file",
  details:
    "A file is admitted whole or not at all. Submitting the same Work again changes nothing. " +
    "With a file, the worker and the other options apply to each Work that does not give its own.",
  options: [
    option(
      "--file <file>",
      "JSON Lines, a JSON array, YAML, CSV or TSV, by extension; - is JSON Lines on standard input",
    ),
    option("--id <id>", "the Work's id (default: derived from worker and payload)"),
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
    option("--land <branch>", "the Work is done only once its commits are merged into this branch"),
    option("--pull-request <n>", "deliver to the head branch of this pull request", integer(1)),
    option("--issue <n>", "mirror the Work in this Issue", integer(1)),
    option("--max-activations <n>", "the Work's budget, in place of its worker's", integer(1)),
    option("--max-tokens <n>", "its budget of tokens, likewise", integer(1)),
    option("--max-cost <dollars>", "its budget in US dollars, likewise", dollarAmount),
    option("--max-idle-yields <n>", "how many yields in a row may change nothing", integer(1)),
    option("--expires-at <time>", "cancel the Work if it is unfinished at this ISO 8601 time"),
  ],
  async run(cli, { file, ...options }, worker) {
    const [, single] = Object.entries(FOR_ONE_WORK).find(([key]) => key in options) ?? [];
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
    const fields = await fromOptions(options);
    const inputs = file === undefined
      ? [{ ...fields, worker: worker! }]
      : await fromFile(cli, file, { ...fields, worker });
    const work = await queue.submitAll(inputs);
    const created = work.filter(({ created }) => created).length;
    const [one] = file === undefined ? work : [];
    cli.print({ ...one, work }, () => [
      one === undefined
        ? `Submitted ${created} Work${
          created === work.length ? "" : `; ${work.length - created} were there already`
        }.`
        : `${one.created ? "Submitted" : "Already submitted:"} ${one.id}`,
    ]);
    await warnOfTargetsInUse(cli, inputs);
  },
};

/** Otherwise the user would learn of it only in the morning, when nothing has landed. */
async function warnOfTargetsInUse(cli: Cli, inputs: WorkInput[]): Promise<void> {
  const targets = new Set(inputs.flatMap(({ land }) => land ?? []));
  if (targets.size === 0) return;
  const { targetsInUse } = await import("../../api/land.ts");
  cli.stderr.lines((await targetsInUse(await cli.context(), targets)).flatMap(warningLines));
}

async function fromOptions(options: Options): Promise<Omit<WorkInput, "worker">> {
  const { parseJson } = await import("../../protocol/parse.ts");
  const { id, payload, priority, key, branch, base, issue } = options;
  const after: Edge[] = [
    ...options.after ?? [],
    ...options.afterIssue?.map((number) => ({ kind: "issue", number } as const)) ?? [],
    ...options.afterPullRequest?.map((number) => ({ kind: "pull_request", number } as const)) ?? [],
  ];
  return {
    id,
    payload: payload === undefined ? undefined : parseJson(payload, "--payload"),
    after: after.length === 0 ? undefined : after,
    priority,
    key,
    branch,
    base,
    land: options.land,
    issue,
    pull_request: options.pullRequest,
    max_activations: options.maxActivations,
    max_tokens: options.maxTokens,
    max_cost: options.maxCost,
    max_idle_yields: options.maxIdleYields,
    expires_at: options.expiresAt,
  };
}

async function fromFile(
  cli: Cli,
  file: string,
  defaults: Partial<WorkInput>,
): Promise<WorkInput[]> {
  const { parseSubmissions } = await import("../../workers/submissions.ts");
  const { readStream, readText } = await import("../../workers/text.ts");
  const text = file === "-"
    ? await readStream(Deno.stdin.readable, "standard input")
    : readText(resolve(cli.dir, file), file);
  const onWarning = (message: string): void => cli.stderr.lines(warningLines({ message }));
  return parseSubmissions(text, file, { defaults, onWarning });
}
