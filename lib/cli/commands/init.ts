import { Option } from "commander";
import type { EnginePreset } from "../../protocol/types/mod.ts";
import { type CommandSpec, option } from "../command.ts";

export const init: CommandSpec<{ remote?: string; engine?: EnginePreset }, []> = {
  usage: "init",
  summary: "Write a config and a first worker",
  details: "Files that exist are left as they are. The defaults need no config.",
  options: [
    option("--remote <url>", "keep the queue on this remote, by name or URL"),
    new Option("--engine <name>", "the first worker's agent").choices([
      "claude",
      "codex",
      "copilot",
    ]),
  ],
  async run(cli, options) {
    const { scaffold } = await import("../../api/scaffold.ts");
    const result = await scaffold(cli.dir, options);
    cli.print(result, () => [
      ...result.written.map((path) => `Wrote ${path}`),
      ...result.kept.map((path) => `Kept ${path}`),
      "",
      `Next: reprise submit ${result.worker} --payload '{"task": "Describe this repository"}'`,
      "      reprise run",
    ]);
  },
};
