import process from "node:process";
import { createInterface } from "node:readline/promises";
import type { GateView } from "../queue/views/gates.ts";
import { joinedLines } from "./format.ts";
import { bold, line, type Stream, styled } from "./terminal.ts";

/** As the ledger's schema has it. A longer answer is asked for again, and not lost in a refusal. */
const MAX_ANSWER_CHARS = 2_000;

/** Puts a gate's question on the terminal. An empty reply leaves the gate open. */
export async function askOnTerminal(
  stream: Stream,
  gate: GateView,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { gate_id, work_id, question, options } = gate;
  stream.status();
  stream.lines(
    line`${styled("yellow", `Gate ${gate_id}`)} of ${work_id}: ${bold(joinedLines(question))}`,
    options.map((option, index) => `  ${index + 1}) ${option}`),
  );
  // The terminal keeps its own line editing, so that Ctrl-C stays a signal.
  const input = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new Promise<string>((resolve) => input.once("close", () => resolve("")));
  try {
    for (;;) {
      const asked = input.question("Your answer, or Enter to leave it open: ", { signal });
      const reply = (await Promise.race([asked.catch(() => ""), ended])).trim();
      if (reply === "") return undefined;
      if (options.length > 0) {
        const chosen = options.includes(reply) ? reply : options[Number(reply) - 1];
        if (chosen !== undefined) return chosen;
        stream.lines("That is not an option. Type one of them, or its number.");
      } else if ([...reply].length <= MAX_ANSWER_CHARS) return reply;
      else stream.lines(`An answer holds at most ${MAX_ANSWER_CHARS} characters.`);
    }
  } finally {
    input.close();
  }
}
