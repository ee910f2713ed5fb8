/** Which checks a finish needs, and what their verdicts say. @module */

import type { CheckVerdict, CompletionOp, RequiredCheck } from "./types/mod.ts";

/** The checks that judge a finish. A yield with no output changes nothing that could be judged. */
export function checksFor<Check extends RequiredCheck>(
  checks: Check[],
  outcome: CompletionOp["outcome"],
  outputs: unknown[],
): Check[] {
  if (outcome === "completed") return checks;
  return outputs.length === 0 ? [] : checks.filter(({ when }) => when === "always");
}

/** The failures among the verdicts on what was judged last, which later rounds have not overtaken. */
export function standingFailures(verdicts: CheckVerdict[]): CheckVerdict[] {
  const last = verdicts.at(-1);
  const latest = new Map(verdicts.map((verdict) => [verdict.name, verdict]));
  return [...latest.values()]
    .filter(({ passed, tree, result }) =>
      !passed && tree === last!.tree && result === last!.result
    );
}

/** Each failed check in a sentence, with its command and whether the Claim is what broke it. */
export function describeFailures(failures: CheckVerdict[], start = "the starting commit"): string {
  return failures.map(({ name, detail, start_passes }) => {
    const onStart = start_passes ? `passes on ${start}` : `fails on ${start} too`;
    return `check ${name} failed: ${detail}${start_passes === undefined ? "" : ` (it ${onStart})`}`;
  }).join("; ");
}

/** The output of the failed checks, each under its name if there are several. */
export function outputOfFailures(failures: CheckVerdict[]): string | undefined {
  if (failures.length <= 1) return failures[0]?.output;
  return failures.map(({ name, output = "" }) => `== ${name}\n${output}`).join("\n");
}
