/**
 * Has an agent turn a goal into a backlog. The planner is an ordinary worker, and its plan is the
 * result of an ordinary Work, so it is sandboxed, counted and resumed like any other.
 *
 * @module
 */

import { join } from "node:path";
import { Document, parse, stringify, visit } from "yaml";
import { onDiskNow } from "../git/files.ts";
import type { Plan } from "../outputs/plan.ts";
import { taskOf, titleOf } from "../protocol/task.ts";
import { plainLine } from "../protocol/text.ts";
import type { JsonObject, WorkerFile, WorkInput, WorkSummary } from "../protocol/types/mod.ts";
import { readableId } from "../protocol/work.ts";
import * as tables from "../queue/state/tables.ts";
import { storyOf } from "../queue/views/story.ts";
import { summaryOf } from "../queue/views/summary.ts";
import { originsDefault } from "../repo/own.ts";
import {
  type FileWorker,
  loadWorker,
  splitFrontMatter,
  workerNames,
  WORKERS_DIR,
} from "../workers/file.ts";
import { readText, withLineFeeds } from "../workers/text.ts";
import { invalidWorker } from "../workers/worker.ts";
import { type Method, type QueueContext, view } from "./context.ts";
import type { Planned } from "./replies.ts";
import { run } from "./run.ts";
import { submit } from "./submit.ts";

const PLANNER = "plan";
const DEFAULT_WORKER = "task";
/** What a planner takes over from the jobs' worker: how its agent starts, and what confines it. */
const COPIED_KEYS: (keyof WorkerFile)[] = [
  "engine",
  "sandbox",
  "checkout",
  "setup",
  "local-files",
  "timeout-minutes",
  "max-activations",
  "max-tokens",
  "max-cost",
  "runs-on",
  "permissions",
];

/** Plans a goal. The same goal is the same Work, so a second call goes on where the first ended. */
export const plan: Method<"plan"> = async (context, goal, options = {}) => {
  const { root } = context.project;
  const worker = jobsWorker(root, options.worker);
  const id = planId(goal, worker.name);
  const written = workerNames(root).includes(PLANNER) ? undefined : writePlanner(root, worker);
  const { contract, pool } = loadWorker(root, PLANNER).deployment;
  if (!contract.result?.plan) {
    throw invalidWorker(`The worker ${PLANNER} is no planner`, "rename its file, and plan again");
  }
  const standing = (): Promise<WorkSummary & { result?: JsonObject }> =>
    view(context, (state, now) => {
      const work = tables.currentWork(state, id);
      return { ...summaryOf(state, work, now), result: storyOf(state, work.id, now, 1).result };
    });

  if (await view(context, (state) => tables.positions.get(state, id) === undefined)) {
    const checks = Object.fromEntries(worker.checks.map(({ name, command }) => [name, command]));
    const outputs = [{ type: "result", min: 1 } as const];
    await submit(context, { worker: PLANNER, id, task: goal, payload: { checks }, outputs });
  }
  const earlier = (await standing()).state === "done";
  // In a pool of its own, the planner runs without starting the rest of the queue.
  if (!earlier && options.run !== false) await run(context, { ...options.run, pool });
  const { result, ...summary } = await standing();
  const done = summary.state === "done" ? backlogOf(result as Plan, goal, worker.name) : undefined;
  const usual_target = await originsDefault(context.project).catch(() => undefined);
  return { ...summary, written, earlier, usual_target, plan: done };
};

/** The plan that a planner's Work has made. Undefined until it is done, and for any other Work. */
export async function draftedPlan(context: QueueContext, id: string): Promise<Planned["plan"]> {
  const drafted = await view(context, (state, now) => {
    const work = tables.currentWork(state, id);
    const isPlanner = tables.contracts.get(state, work.contract)?.result?.plan;
    return isPlanner && work.phase.kind === "done" ? storyOf(state, work.id, now, 1) : undefined;
  });
  if (drafted === undefined) return undefined;
  const { root } = context.project;
  const goal = taskOf(drafted.payload) ?? "";
  // Only the id records which worker the plan was made for.
  const named = workerNames(root).find((name) => id.startsWith(planId(goal, name)));
  return backlogOf(drafted.result as Plan, goal, jobsWorker(root, named).name);
}

function planId(goal: string, worker: string): string {
  return `plan-${readableId(goal, [worker, goal])}`;
}

function jobsWorker(root: string, name: string | undefined): FileWorker {
  const names = workerNames(root).filter((name) => name !== PLANNER);
  if (name !== undefined || names.length === 0 || names.includes(DEFAULT_WORKER)) {
    return loadWorker(root, name ?? DEFAULT_WORKER);
  }
  const workers = names.map((name) => loadWorker(root, name));
  const pusher = workers.find((it) => it.deployment.contract.outputs.push_to_pull_request_branch);
  return pusher ?? workers[0]!;
}

function writePlanner(root: string, { file, name, engines }: FileWorker): string {
  const text = withLineFeeds(readText(file));
  const { start, end } = splitFrontMatter(text, file);
  const given = parse(text.slice(start, end), { merge: true });
  const settings = {
    ...Object.fromEntries(COPIED_KEYS.map((key) => [key, given[key]])),
    planner: true,
    pool: PLANNER,
  };
  const path = `${WORKERS_DIR}/${PLANNER}.md`;
  const planner = `---
# yaml-language-server: $schema=../schemas/worker.json
# \`reprise plan\` runs this worker. Its settings were copied from ${name}.md.
${stringify(settings)}---

${PROMPT}${engines.some(({ protocol }) => protocol === "exit") ? FROM_A_SHELL : ""}`;
  onDiskNow(path, () => Deno.writeTextFileSync(join(root, path), planner, { createNew: true }));
  return path;
}

const PROMPT =
  `Your task is a goal. Do not carry it out, and change no file. Read the repository, divide the goal
into jobs, and save them as your result. A person reads and edits your plan before any job starts.

Another agent does each job, in one sitting. It sees only the repository and the job's own text, so
name the files, the interfaces and the decisions that it needs.

- Each job lands by itself, and must then pass the checks that the payload lists. So a test goes
  into the same job as the code that makes it pass.
- Jobs run side by side. Use \`after\` when one needs another's code, or rewrites the same lines.
- Make a job what one would review as one pull request. A small goal is a single job.
- Under \`done_when\`, give something that can be run or seen.
- If the goal leaves a choice open that would change the plan, ask. Otherwise say in the summary
  what you assumed, and why a job needs its \`allow\`.
`;

const FROM_A_SHELL = `
To save the plan, pipe JSON of this form into \`reprise call set_work_queue_result -\`:
{"result": {"summary": "…", "jobs": [{"id": "a", "task": "…", "done_when": "…", "after": []}]}}
`;

function backlogOf({ summary, jobs }: Plan, goal: string, worker: string): Planned["plan"] {
  const work = jobs.map(({ id, task, done_when, after = [], allow = [], approval }): WorkInput => ({
    id,
    worker,
    ...after.length > 0 && { after },
    ...allow.length > 0 && { allow },
    ...approval && { approval },
    task: `${task.trim()}\n\nDone when: ${done_when.trim()}`,
  }));
  const document = new Document(work);
  // An agent wrote the summary, and no character of it may end the comment.
  document.commentBefore = [`A plan for: ${titleOf(goal)}`, "", ...summary.trim().split("\n")]
    .map((line) => ` ${plainLine(line)}`).join("\n");
  visit(document, {
    Map: (index, job) => void (job.spaceBefore = index !== 0),
    Seq: (key, list) => void (list.flow = key === "value"),
  });
  const yaml = document.toString({ blockQuote: "literal", flowCollectionPadding: false });
  return { summary, work, yaml };
}
