/** The commands that set a project up, and find what is wrong with it. @module */

import { PRESETS } from "../../agents/presets.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { shellWord } from "../../protocol/text.ts";
import { command, option } from "../command.ts";
import { plural, problemLines, warningLines } from "../format.ts";
import { line, styled } from "../terminal.ts";

const init = command("init", {
  summary: "Write a config and a first worker",
  details: "A config or worker that exists is left as it is. It also writes their schemas, for " +
    "editors, and says what the worker still needs on this machine. A new worker gets a setup and " +
    "a check from the repository's manifest: npm, pnpm, Yarn, Bun, Deno, Cargo, Go or Python.",
  options: [
    option("--remote <url>", "keep the queue on this remote, by name or URL"),
    option("--engine <name>", "the first worker's agent (default: one that is installed)")
      .choices(Object.keys(PRESETS)),
    option("--review", "also write a second worker, which must accept each change before it lands"),
    option("--skill", "also write a skill that teaches that agent to drive Reprise from a chat"),
  ],
  async run(cli, options) {
    const result = await (await import("../../api/scaffold.ts")).scaffold(cli.dir, options);
    const { offered } = result;
    const words = (program?: string[]): string => program?.map(shellWord).join(" ") ?? "none";
    cli.print(result, [
      result.written.map((path) => `Wrote ${path}`),
      result.kept.map((path) => `Kept ${path}`),
      offered?.enabled && [
        "",
        `From ${offered.manifest}, the worker has:`,
        `  setup  ${words(offered.setup)}`,
        `  check  ${words(offered.check)}`,
      ],
      result.problems.map((problem) => ["", problemLines(styled("yellow", "Not ready"), problem)]),
      "",
      'Next: reprise plan "GOAL"',
      `      reprise submit --file plan.yaml --land ${shellWord(result.target ?? "BRANCH")}`,
      "      reprise run",
      "Commit .reprise/ to share these settings.",
      `To hand over one task with no plan: reprise submit ${result.worker} "TASK"`,
      !options.review && "To have a second agent review each change: reprise init --review",
      !options.skill && "To drive Reprise from a chat with your agent: reprise init --skill",
    ]);
    cli.stderr.lines(result.warnings.map(warningLines));
  },
});

const check = command("check", {
  summary: "Validate the config and every worker file",
  async run(cli) {
    const { checkFiles } = await import("../../api/check.ts");
    const workers = await checkFiles(cli.dir, (problem) => cli.stderr.lines(warningLines(problem)));
    cli.print({ workers }, [
      workers.map(({ name }) => line`${styled("green", "ok")} ${name}`),
      `The config and ${plural(workers.length, "worker file")} are valid.`,
    ]);
  },
});

const STYLES = { ok: "green", warning: "yellow", error: "red" } as const;

const doctor = command("doctor", {
  summary: "Check the set-up and say what is wrong",
  details: "It changes nothing, and exits with 1 if it finds an error.",
  options: [
    option("--checks", "also run each worker's setup and checks on the base, as a job would"),
  ],
  async run(cli, options) {
    const checks = await (await import("../../api/doctor.ts")).diagnose(cli.context, options);
    const lines = checks.map(({ name, status, message, hint }) => [
      line`${styled(STYLES[status], status.padEnd(8))}${name}: ${message}`,
      hint !== undefined && `        hint: ${hint}`,
    ]);
    cli.print({ checks }, lines);
    const { length } = checks.filter(({ status }) => status === "error");
    if (length === 0) return;
    throw new RepriseError("setup_broken", `The set-up has ${plural(length, "error")}`);
  },
});

export const SET_UP = [init, check, doctor];
