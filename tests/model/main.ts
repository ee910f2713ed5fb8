/** `deno task model [NAME...]`, where a name is a configuration, "witnesses" or "mutations". */
import { checkConfiguration, checkMutation, checkWitness, MUTATIONS } from "./checks.ts";
import { BOUNDS } from "./configurations.ts";
import { WITNESSES } from "./witnesses.ts";

/** Far fewer would mean that moves are no longer offered, and the search proves little. */
const MIN_TOTAL_TRANSITIONS = 5_000_000;

const GROUPS = {
  ...Object.fromEntries(
    Object.entries(BOUNDS).map(([name, { full }]) => [
      name,
      [[`${name}, ${full} Claims`, () => checkConfiguration(name, full)]],
    ]),
  ),
  witnesses: WITNESSES.map((witness) => [`witness: ${witness.name}`, () => checkWitness(witness)]),
  mutations: MUTATIONS.map((fault) => [`fault: ${fault.name}`, () => checkMutation(fault)]),
};

const names = Deno.args.length > 0 ? Deno.args : Object.keys(GROUPS);
if (!names.every((name) => Object.hasOwn(GROUPS, name))) {
  console.error(`usage: deno task model [${Object.keys(GROUPS).join(" | ")}]...`);
  Deno.exit(2);
}

const totals = { passed: 0, failed: 0, states: 0, edges: 0 };
for (const [name, check] of names.flatMap((group) => GROUPS[group])) {
  const started = performance.now();
  const { passed, text, states = 0, edges = 0 } = await check();
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  console.log(`${passed ? "ok    " : "FAILED"} ${name} (${seconds} s): ${text}`);
  totals[passed ? "passed" : "failed"]++;
  totals.states += states;
  totals.edges += edges;
}
if (Deno.args.length === 0 && totals.edges < MIN_TOTAL_TRANSITIONS) {
  console.log(`FAILED the configurations must have at least ${MIN_TOTAL_TRANSITIONS} transitions`);
  totals.failed++;
}
console.log(`${totals.states} distinct states; ${totals.passed} passed, ${totals.failed} failed`);
Deno.exit(totals.failed === 0 ? 0 : 1);
