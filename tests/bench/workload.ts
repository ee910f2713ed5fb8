/** The standard workload: jobs of three activations, each state 1,024 bytes that depend on the last. @module */
import { hash } from "node:crypto";
import { defineWorker, type Queue } from "../../mod.ts";

export const ACTIVATIONS = 3;
/** The bench of a clone's growth sets another size for its runner. */
const STATE_BYTES = Number(Deno.env.get("STATE_BYTES") ?? 1_024);

interface State {
  job: number;
  step: number;
  pad: string;
}

function next({ job, step, pad }: State): State {
  const state = { job, step: step + 1, pad: "" };
  // Letters and digits from a generator, so that the state compresses no better than real data.
  let seed = parseInt(hash("md5", `${job} ${step} ${pad}`).slice(0, 8), 16) | 1;
  const length = STATE_BYTES - JSON.stringify(state).length;
  while (state.pad.length < length) {
    state.pad += ((seed = Math.imul(seed, 747796405) + 1) >>> 0).toString(36);
  }
  return { ...state, pad: state.pad.slice(0, length) };
}

export const worker = defineWorker<State, number>({
  name: "step",
  settings: { "max-activations": 100_000 },
  result: {
    schema: {
      type: "object",
      additionalProperties: false,
      required: ["job", "step", "pad"],
      properties: { job: { type: "integer" }, step: { type: "integer" }, pad: { type: "string" } },
    },
  },
  run({ payload: job, resume }) {
    const result = next(resume.result?.value ?? { job, step: 0, pad: "" });
    return { outcome: result.step < ACTIVATIONS ? "yielded" : "completed", result };
  },
});

export const jobs = (count: number, first = 0) =>
  Array.from(
    { length: count },
    (_, index) => ({ worker: "step", id: `job-${first + index}`, payload: first + index }),
  );

/** How many jobs are done with the right state, and which Claims the ledger has as verified. */
export async function inspect(queue: Queue, count: number) {
  const verified = new Set<string>();
  let correct = 0;
  for (const { id, payload: job } of jobs(count)) {
    const { state, result, claims } = await queue.show<State>(id);
    const delivered = claims.filter(({ delivery }) => delivery === "verified");
    for (const { claim_id } of delivered) verified.add(claim_id);
    const right = result?.pad === next(next(next({ job, step: 0, pad: "" }))).pad;
    if (state === "done" && right && delivered.length === ACTIVATIONS) correct++;
  }
  return { correct, verified };
}
