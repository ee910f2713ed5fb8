/** The commands that set a project up, and find what is wrong with it. @module */

import { Option } from "commander";
import { PRESETS } from "../../agents/presets.ts";
import type { Offered } from "../../api/offers.ts";
import type { ScaffoldOptions } from "../../api/scaffold.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { shellWord } from "../../protocol/text.ts";
import { type CommandSpec, option } from "../command.ts";
import { plural, warningLines } from "../format.ts";
import { type Line, styled } from "../terminal.ts";

export const init: CommandSpec<ScaffoldOptions, []> = {
  usage: "init",
  summary: "Write a config and a first worker",
  details: "A config or worker that exists is left as it is. It also writes their schemas, for " +
    "editors, and says what the worker still needs on this machine. A new worker gets a setup and " +
    "a check from the repository's manifest: npm, pnpm, Yarn, Bun, Deno, Cargo, Go or Python.",
  options: [
    option("--remote <url>", "keep the queue on this remote, by name or URL"),
    new Option("--engine <name>", "the first worker's agent (default: one that is installed)")
      .choices(Object.keys(PRESETS)),
    option("--review", "also write a second worker, which must accept each change before it lands"),
    option("--skill", "also write a skill that teaches that agent to drive Reprise from a chat"),
  ],
  async run(cli, options) {
    const { scaffold } = await import("../../api/scaffold.ts");
    const result = await scaffold(cli.dir, options);
    cli.print(result, () => [
      ...result.written.map((path) => `Wrote ${path}`),
      ...result.kept.map((path) => `Kept ${path}`),
      ...result.offered?.enabled ? offerLines(result.offered) : [],
      ...result.problems.flatMap(({ message, hint }): Line[] => [
        "",
        [styled("yellow", "Not ready"), `: ${message}`],
        ...hint === undefined ? [] : [[styled("cyan", "hint"), `: ${hint}`]],
      ]),
      "",
      'Next: reprise plan "GOAL"',
      `      reprise submit --file plan.yaml --land ${shellWord(result.target ?? "BRANCH")}`,
      "      reprise run",
      "Commit .reprise/ to share these settings.",
      `To hand over one task with no plan: reprise submit ${result.worker} "TASK"`,
      ...options.review ? [] : ["To have a second agent review each change: reprise init --review"],
      ...options.skill
        ? []
        : ["To drive Reprise from a chat with your agent: reprise init --skill"],
    ]);
    cli.stderr.lines(result.warnings.flatMap(warningLines));
  },
};

function offerLines({ manifest, setup, check }: Offered): Line[] {
  const words = (command: string[] | undefined): string =>
    command?.map(shellWord).join(" ") ?? "none";
  return [
    "",
    `From ${manifest}, the worker has:`,
    `  setup  ${words(setup)}`,
    `  check  ${words(check)}`,
  ];
}

export const check: CommandSpec<object, []> = {
  usage: "check",
  summary: "Validate the config and every worker file",
  async run(cli) {
    const { checkFiles } = await import("../../api/check.ts");
    const loaded = await checkFiles(cli.dir, (problem) => cli.stderr.lines(warningLines(problem)));
    const workers = loaded.map(({ name, deployment: { revision }, contract }) => (
      { name, revision, contract }
    ));
    cli.print({ workers }, () => [
      ...workers.map(({ name }) => [styled("green", "ok"), ` ${name}`]),
      `The config and ${plural(workers.length, "worker file")} are valid.`,
    ]);
  },
};

const STYLES = { ok: "green", warning: "yellow", error: "red" } as const;

export const doctor: CommandSpec<{ checks?: boolean }, []> = {
  usage: "doctor",
  summary: "Check the set-up and say what is wrong",
  details: "It changes nothing, and exits with 1 if it finds an error.",
  options: [
    option("--checks", "also run each worker's setup and checks on the base, as a job would"),
  ],
  async run(cli, options) {
    const checks = await (await import("../../api/doctor.ts")).diagnose(cli.context, options);
    cli.print({ checks }, () =>
      checks.flatMap(({ name, status, message, hint }): Line[] => [
        [styled(STYLES[status], status.padEnd(8)), `${name}: ${message}`],
        ...hint === undefined ? [] : [`        hint: ${hint}`],
      ]));
    const errors = checks.filter(({ status }) => status === "error").length;
    if (errors > 0) {
      throw new RepriseError("setup_broken", `The set-up has ${plural(errors, "error")}`);
    }
  },
};
