/** Outcomes that no agent was run for. @module */
import { join } from "node:path";

/** The line that an agent's server writes for a call. */
export const intent = (tool: string, args: object = {}) => (
  { version: 4, epoch: 0, tool, arguments: args }
);

/** The calls that end a Claim. */
export const finishing = (
  outcome = "completed",
) => [intent("work_queue_claim_finish", { outcome })];

/** Writes an agent's outcome by hand. */
export function writeOutcome(dir: string, intents: object[], files: Record<string, string> = {}) {
  Deno.mkdirSync(dir, { recursive: true });
  const lines = intents.map((one) => `${JSON.stringify(one)}\n`).join("");
  for (const [name, text] of Object.entries({ "intents.jsonl": lines, ...files })) {
    Deno.writeTextFileSync(join(dir, name), text);
  }
  return dir;
}
