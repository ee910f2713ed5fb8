/** The three kinds of check. Each says whether it passed, and gives a line for people. */
import { configurationOf } from "./configurations.ts";
import MUTATIONS from "./mutations.json" with { type: "json" };
import { describe, search } from "./search.ts";
import { loadCore, loadMutant } from "./source.ts";

export { MUTATIONS };

/** A fault or a witness that is further away than this counts as missed. */
const MAX_HUNT_STATES = 200_000;

export async function checkConfiguration(name, claims) {
  const outcome = search(await loadCore(), configurationOf(name, claims));
  const { states, withReceipts, edges, depth, runs, end } = outcome;
  const figures = `${states} states (${withReceipts} with receipts), ${edges} transitions, ` +
    `depth ${depth}, ${runs} evaluations`;
  return { passed: end === "exhausted", states, edges, text: `${figures}: ${describe(outcome)}` };
}

export async function checkMutation(mutation) {
  const configuration = configurationOf(mutation.configuration);
  const outcome = search(await loadMutant(mutation), configuration, { maxStates: MAX_HUNT_STATES });
  const passed = outcome.violation?.invariant === mutation.invariant;
  const text = passed
    ? `${mutation.invariant}, in ${outcome.trace.length} steps`
    : `expected ${mutation.invariant}, found: ${describe(outcome)}`;
  return { passed, text };
}

export async function checkWitness({ configuration, goal }) {
  const limits = { goal, maxStates: MAX_HUNT_STATES };
  const outcome = search(await loadCore(), configurationOf(configuration), limits);
  const passed = outcome.end === "reached";
  return { passed, text: passed ? outcome.trace.join("; ") : describe(outcome) };
}
