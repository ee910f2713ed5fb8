import { resolve } from "node:path";
import { type CommandSpec, option } from "../../command.ts";
import { actionsOption, inputPath, runnerFor } from "./runner.ts";

interface Options {
  out: string;
  actions?: boolean;
}

export const agent: CommandSpec<Options, [string]> = {
  usage: "agent <snapshot>",
  summary: "Run a worker's agent on a snapshot",
  details: "It makes the checkout, runs the engine and leaves the outcome for publication, even " +
    "if the agent fails. It never reads the ledger, and needs no token that can write.",
  options: [
    option("--out <dir>", "a new directory for the outcome").makeOptionMandatory(),
    actionsOption(),
  ],
  async run(cli, options, path) {
    const { agentStage } = await import("../../../actions/runner/agent.ts");
    const { readInput } = await import("../../../actions/runner/files.ts");
    const { readText } = await import("../../../git/files.ts");
    const { logPath } = await import("../../../runtime/launchers/output_log.ts");
    const { interruption } = await import("../../signals.ts");
    const snapshot = await readInput("snapshot", inputPath(cli, path));
    const out = resolve(cli.dir, options.out);
    await using runner = await runnerFor(cli, options, "agent");
    using interrupt = interruption();
    const report = await agentStage(runner, snapshot, out, interrupt.signal);
    // A runner masks secrets in its log but not in files, so the output goes here and not to `out`.
    const said = readText(logPath(runner.project, snapshot.claims[0]!.claim_id))?.trimEnd();
    if (said) cli.stderr.lines(said.split(/\r?\n/).map((line) => `| ${line}`));
    const { failure } = report;
    cli.print(report, () => [
      failure ? `The agent failed (${failure.cause}): ${failure.detail}` : "The agent has ended.",
    ]);
  },
};
