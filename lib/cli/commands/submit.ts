/** The commands that hand Work over: a task, a backlog, or a goal to make a backlog of. @module */

import { resolve } from "node:path";
import { workflowFile, WORKFLOWS_DIR } from "../../actions/names.ts";
import type { Planned, Submitted, SubmittedFile } from "../../api/replies.ts";
import { exists, onDiskNow } from "../../git/files.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { taskOf, titleOf } from "../../protocol/task.ts";
import { commandLine, shellWord } from "../../protocol/text.ts";
import type { Edge, WorkInput } from "../../protocol/types/mod.ts";
import { readStream, readText, withLineFeeds } from "../../workers/text.ts";
import {
  command,
  dollarAmount,
  integer,
  jsonOf,
  option,
  repeated,
  required,
  usageError,
} from "../command.ts";
import { joinedLines, plural, warningLines } from "../format.ts";
import { bold, dim, line, type Lines, styled } from "../terminal.ts";

/** The option with which `land` and `submit` choose how Work reaches its target. */
export const VIA = option("--via <route>", "land through a pull request on the forge", [
  "pull-request",
]);

const FOR_ONE_WORK = {
  task: "A task",
  id: "--id",
  payload: "--payload",
  pullRequest: "--pull-request",
  issue: "--issue",
};

const texts = repeated(String);
const numbers = repeated(integer(1));

export const submit = command("submit [worker] [task]", {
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
    option("--after <id>", "wait for this Work to return; can be repeated", texts),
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
      texts,
    ),
    VIA,
    option("--pull-request <n>", "deliver to the head branch of this pull request", integer(1)),
    option("--issue <n>", "mirror the Work in this Issue", integer(1)),
    option("--max-activations <n>", "the Work's budget, in place of its worker's", integer(1)),
    option("--max-tokens <n>", "its budget of tokens, likewise", integer(1)),
    option("--max-cost <dollars>", "its budget in US dollars, likewise", dollarAmount),
    option("--max-idle-yields <n>", "how many yields in a row may change nothing", integer(1)),
    option("--expires-at <time>", "cancel the Work if it is unfinished at this ISO 8601 time"),
  ],
  async run(cli, worker, task, { file, dryRun, ...options }) {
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
    const { project } = await cli.context();
    const { payload, after = [], afterIssue = [], afterPullRequest = [], ...plain } = options;
    const edges: Edge[] = [
      ...after,
      ...afterIssue.map((number): Edge => ({ kind: "issue", number })),
      ...afterPullRequest.map((number): Edge => ({ kind: "pull_request", number })),
    ];
    const fields: Partial<WorkInput> = {
      // Each other option is a field of the Work, as `--max-cost` is `max_cost`.
      ...Object.fromEntries(Object.entries(plain).map(([name, value]) => [snakeCase(name), value])),
      payload: await jsonOf(payload, "--payload"),
      after: edges.length === 0 ? undefined : edges,
      task,
      worker,
    };
    let routes = [fields];
    if (file === undefined) {
      const one = await cli.queue.submit(fields as WorkInput, { dryRun });
      const outcome = `${one.created ? "Submitted" : "Already submitted:"} ${one.id}`;
      cli.print({ ...one, work: [one] }, dryRun ? dryRunLines([one], []) : outcome);
    } else {
      const text = file === "-"
        ? await readStream(Deno.stdin.readable, "standard input")
        : readText(cli.path(file), file);
      const how = { text, dir: cli.dir, defaults: fields, dryRun };
      const { format, work, left_out, warnings, targets } = await cli.queue.submitFile(file, how);
      cli.stderr.lines(warnings.map(warningLines));
      const reasons = [...Map.groupBy(left_out, ({ reason }) => reason)]
        .map(([reason, entries]) => `${entries.length} ${reason}`).join(", ");
      cli.print({ format, work, left_out }, [
        `Format: ${format}.${reasons && ` Left out: ${reasons}.`}`,
        dryRun ? dryRunLines(work, left_out) : `Submitted ${countText(work)}.`,
      ]);
      routes = targets;
    }
    // Otherwise the user would learn of it only in the morning, when nothing has landed.
    const { targetWarnings } = await import("../../api/targets.ts");
    const warnings = await targetWarnings(project, routes.filter(({ land }) => land));
    cli.stderr.lines(warnings.map(warningLines));
  },
});

function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, "_$&").toLowerCase();
}

function countText(work: Submitted[]): string {
  const old = work.filter(({ created }) => !created).length;
  return `${work.length - old} Work${old === 0 ? "" : `; ${old} were there already`}`;
}

/** A Work that is not submitted yet, with its edges and what it may do below it. */
function workLines(
  { id, created, payload = {}, after = [], land, allow = [], approval }: Submitted,
  task: string = taskOf(payload) ?? JSON.stringify(payload),
): Lines {
  const edgeText = (edge: Edge): string =>
    typeof edge === "string" ? edge : `${edge.kind} ${edge.repository ?? ""}#${edge.number}`;
  const remark = !created ? "  (there already)" : land ? `  (lands on ${land})` : "";
  return [
    line`${bold(id)}  ${titleOf(task)}${dim(remark)}`,
    after.length > 0 && `    after ${after.map(edgeText).join(", ")}`,
    allow.length > 0 && styled("yellow", `    allow ${allow.join(", ")}`),
    approval && "    needs your approval",
  ];
}

function dryRunLines(work: Submitted[], leftOut: SubmittedFile["left_out"]): Lines {
  return [
    work.map((one) => workLines(one)),
    leftOut.map(({ task, reason }) => dim(`left out, ${reason}: ${task}`)),
    `Would submit ${countText(work)}. Nothing was written.`,
  ];
}

export const plan = command("plan [goal]", {
  summary: "Have an agent turn a goal into a backlog file",
  details: "Nothing of the plan starts until you submit the file. If the planner is interrupted " +
    "or waits for an answer, the same command goes on with it.",
  options: [
    option("--file <spec>", "a text that describes the goal"),
    required("--out <file>", "where to write the backlog, as .yaml or .json").default("plan.yaml"),
    option("--worker <name>", "the worker that will do the jobs (default: task)"),
    option(
      "--actions",
      "leave the planner to GitHub Actions; repeat the command to fetch its plan",
    ),
  ],
  async run(cli, words, { file, out, worker, actions }) {
    if (file === undefined && words === undefined) {
      throw usageError("give a goal, or a spec with --file", 'reprise plan "Add a dark theme"');
    }
    if (!/\.(ya?ml|json)$/i.test(out)) throw usageError("--out must end in .yaml or .json");
    const path = cli.path(out);
    if (exists(path)) {
      throw usageError(`${out} exists, and may hold your edits`, "remove it, or use --out FILE");
    }
    const spec = file === undefined ? [] : [withLineFeeds(readText(cli.path(file), file))];
    if (spec[0]?.trim() === "") throw usageError(`${file} is empty`);
    const goal = [words ?? `Build what ${file} describes`, ...spec].join("\n\n");

    const { project } = await cli.context();
    if (actions && project.url === undefined) {
      throw usageError("--actions needs a shared queue", 'set "remote" in .reprise/config.jsonc');
    }
    const { withProgress } = await import("../progress.ts");
    const planned = actions
      ? await cli.queue.plan(goal, { worker, run: false })
      : await withProgress(cli, {}, (run) => cli.queue.plan(goal, { worker, run }));
    const { id, state, reason, written, earlier, usual_target = "BRANCH", plan } = planned;
    if (written !== undefined) cli.stderr.lines(`Wrote the planner's worker, ${written}`);
    if (plan === undefined) {
      const next = actions && state === "queued"
        ? startOnActions(project.root, planned)
        : "`reprise report` says what it needs";
      const message = `There is no plan yet: ${reason?.message ?? `${id} is ${state}`}`;
      throw new RepriseError("plan_unfinished", message, `${next}; then repeat this command`);
    }
    const text = /json$/i.test(out) ? `${JSON.stringify(plan.work, null, 2)}\n` : plan.yaml;
    onDiskNow(path, () => Deno.writeTextFileSync(path, text, { createNew: true }));
    cli.print({ ...planned, out }, [
      joinedLines(plan.summary),
      "",
      plan.work.map((job) => workLines({ ...job, id: job.id!, created: true }, job.task)),
      "",
      `Wrote ${plural(plan.work.length, "job")} to ${out}${earlier ? ", as planned earlier" : ""}.`,
      `To start them:  reprise submit --file ${shellWord(out)} --land ${shellWord(usual_target)}`,
      `To plan again:  ${commandLine("reopen", id)} --note TEXT`,
    ]);
  },
});

/** What makes the planner start. A push to the default branch starts a sweep. */
function startOnActions(root: string, { worker, pool }: Planned): string {
  const workflow = `${WORKFLOWS_DIR}/${workflowFile(worker)}`;
  return exists(resolve(root, workflow))
    ? `wait for the next sweep, or run \`reprise dispatch --actions --pool ${shellWord(pool)}\``
    : `run \`reprise compile\`, and push the planner and ${workflow} to the default branch`;
}
