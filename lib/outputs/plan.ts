/** The result of a planner: jobs for a person to read, edit and submit. @module */

import { RepriseError } from "../protocol/errors.ts";
import { MAX_WORK_EDGES } from "../protocol/limits.ts";
import type { AllowKind, JsonObject, Snapshot } from "../protocol/types/mod.ts";
import { defineWork, inEdgeOrder } from "../protocol/work.ts";
import { closed } from "./schema.ts";

export type PlannedJob = {
  id: string;
  task: string;
  done_when: string;
  after?: string[];
  allow?: AllowKind[];
  approval?: boolean;
};

/** What a planner returns. */
export type Plan = { summary: string; jobs: PlannedJob[] };

/** An id of this form is also the end of a branch's name, and needs no quotes in a shell. */
const PLAIN_ID = /^[a-z\d][a-z\d_-]{0,59}$/;

/** When a job needs each kind of `allow`. */
const ALLOW_KINDS: Record<AllowKind, string> = {
  tests_changed: "it changes behaviour that existing tests assert, or changes the checks",
  no_change: "it may rightly change nothing",
  secrets: "it commits text that looks like a credential",
  red_target: "it mends checks that fail today",
};

const text = (description: string): JsonObject => ({ type: "string", minLength: 1, description });

/** The result schema of every planner. */
export const PLAN_SCHEMA: JsonObject = closed({
  summary: text("For the person who reads the plan: the approach, and what you assumed."),
  jobs: {
    type: "array",
    items: closed({
      id: text("A few lower-case words with dashes, such as retry-uploads."),
      task: text("A title line, an empty line, and then all that its agent must know."),
      done_when: text("How to tell that it is done."),
      after: {
        type: "array",
        maxItems: MAX_WORK_EDGES,
        items: { type: "string" },
        description: "The ids of the jobs that must land first.",
      },
      allow: {
        type: "array",
        maxItems: Object.keys(ALLOW_KINDS).length,
        items: { type: "string", enum: Object.keys(ALLOW_KINDS) },
        description: `Only if the job cannot do without. ${
          Object.entries(ALLOW_KINDS).map(([kind, when]) => `${kind}: ${when}.`).join(" ")
        }`,
      },
      approval: { type: "boolean", description: "True if a person should look before it lands." },
    }, ["id", "task", "done_when"]),
  },
}, ["summary", "jobs"]);

/** Refuses a plan that could not be submitted, while its agent can still mend it. */
export function assertPlan({ jobs }: Plan, snapshot: Snapshot): void {
  const queued = new Set(snapshot.queue.work.map(({ id }) => id));
  const ids = jobs.map(({ id }) => id);
  for (const [index, { id, after = [] }] of jobs.entries()) {
    const refusal = (cause: string, hint: string): RepriseError =>
      new RepriseError("result_invalid", `result.jobs[${index}].${cause}`, hint);
    if (!PLAIN_ID.test(id)) {
      throw refusal("id is malformed", "use up to 60 lower-case letters, digits and dashes");
    }
    if (ids.indexOf(id) !== index || queued.has(id)) {
      throw refusal("id belongs to another job, in the plan or the queue", "choose another id");
    }
    const missing = after.findIndex((edge) => !ids.includes(edge) && !queued.has(edge));
    if (missing !== -1) {
      throw refusal(`after[${missing}] names no job`, "add that job, or correct the id");
    }
  }
  const { worker } = snapshot.assignment;
  inEdgeOrder(jobs.map(({ id, after }) => defineWork({ worker, id, after })));
}
