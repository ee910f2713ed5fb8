import { openSession } from "../../lib/outputs/session.ts";
import type { SessionOptions } from "../../lib/outputs/tool.ts";
import { foldIntents } from "../../lib/outputs/staged.ts";
import { asShape } from "../../lib/protocol/shapes.ts";
import type { ClaimView, Snapshot } from "../../lib/protocol/types/mod.ts";
import { describeWorker, type Worker, type WorkerSettings } from "../../lib/workers/worker.ts";

export const DEADLINE = "2027-01-01T12:20:00.000Z";
const COMMIT_ID = "q1-0123456789abcdef";

/** A result schema that uses every supported keyword. */
export const RESULT_SCHEMA = {
  type: "object",
  additionalProperties: false,
  required: ["cursor"],
  properties: {
    cursor: { type: "string", description: "Where to go on." },
    done: { type: "integer", minimum: 0, maximum: 100 },
    mode: { enum: ["fast", "slow"] },
    files: {
      type: "array",
      minItems: 1,
      maxItems: 2,
      items: {
        type: "object",
        required: ["path"],
        properties: { path: { type: "string", minLength: 1, maxLength: 8 } },
      },
    },
  },
};

/** The settings of a worker with that result. */
export function withResult(more: { name?: string; "max-bytes"?: number } = {}): WorkerSettings {
  return { tools: { "work-queue": { result: { schema: RESULT_SCHEMA, ...more } } } };
}

/** The worker `audit`. */
export function testWorker(settings = withResult(), prompt = "Audit the links."): Worker {
  return describeWorker("audit", settings, prompt, { resumable: false });
}

/** A valid snapshot. Its Claims are h1, h2 and so on, of Work w1, w2 and so on. */
export function testSnapshot(
  { worker = testWorker(), claims = [{}], ...rest }:
    & { worker?: Worker; claims?: Partial<ClaimView>[] }
    & Partial<Omit<Snapshot, "claims">> = {},
): Snapshot {
  const views = claims.map((claim, index): ClaimView => ({
    claim_handle: `h${index + 1}`,
    claim_id: `c${index + 1}`,
    work_id: `w${index + 1}`,
    payload: { n: index + 1 },
    priority: 3,
    key: "default",
    activation: 1,
    max_activations: 200,
    result_refs: [],
    resume: { kind: "fresh" },
    answers: [],
    signals: [],
    ...claim,
  }));
  const work = views.map(({ work_id: id, priority, key }) => (
    { id, state: "running", worker: worker.name, pool: "default", priority, key, activations: 1 }
  ));
  return asShape("snapshot", {
    version: 4,
    assignment: {
      version: 4,
      queue_id: COMMIT_ID,
      grant_id: COMMIT_ID,
      dispatch_id: "d1",
      worker: worker.name,
      revision: worker.deployment.revision,
      contract: worker.contract,
      deadline: DEADLINE,
      claims: views.map(({ claim_handle, claim_id, work_id }) => (
        { claim_handle, claim_id, work_id, result_refs: [] }
      )),
    },
    worker_agent_id: "agent-1",
    epoch: 0,
    deadline: DEADLINE,
    contract: worker.deployment.contract,
    result_tool: worker.resultTool,
    claims: views,
    delivered: {},
    queue: { total: work.length, work, workers: [worker.name, "report"] },
    ...rest,
  }, "snapshot");
}

/** A session whose log is an array, with what publication would make of that log. */
export function testSession(
  snapshot = testSnapshot(),
  intents: unknown[] = [],
  options?: SessionOptions,
) {
  const log = { read: () => intents, append: (intent: unknown) => void intents.push(intent) };
  const session = openSession(snapshot, log, options);
  const fold = () => foldIntents(snapshot, intents);
  return { session, call: session.call, intents, fold, claim: () => fold().claims[0]! };
}
