import { commandLine } from "../../protocol/text.ts";
import type { CommandSpec } from "../command.ts";
import { joinedLines } from "../format.ts";
import { type Line, styled } from "../terminal.ts";

export const gates: CommandSpec<object, []> = {
  usage: "gates",
  summary: "List the questions that wait for an answer",
  async run(cli) {
    const gates = await (await cli.queue()).gates();
    cli.print(
      { gates },
      () =>
        gates.length === 0 ? ["No gate is open."] : gates.flatMap((gate): Line[] => [
          [
            styled("yellow", gate.gate_id),
            ` ${gate.work_id}: `,
            styled("bold", joinedLines(gate.question)),
          ],
          ...gate.options.map((option) => `  ${commandLine("answer", gate.gate_id, option)}`),
          ...gate.options.length === 0
            ? [`  ${commandLine("answer", gate.gate_id, "your answer")}`]
            : [],
          ...gate.deadline === undefined
            ? []
            : [`  At ${gate.deadline} it closes with ${gate.default ?? "no answer"}.`],
        ]),
    );
  },
};
