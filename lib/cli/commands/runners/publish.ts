import { resolve } from "node:path";
import { type CommandSpec, option } from "../../command.ts";
import { actionsOption, grantLines, inputPath, runnerFor } from "./runner.ts";

interface Options {
  agentResult?: string;
  verdicts?: string;
  pool?: string;
  actions?: boolean;
}

export const publish: CommandSpec<Options, [string, string]> = {
  usage: "publish <activation> <outcome>",
  summary: "Publish an agent's outcome, read it back and settle it",
  details: "Nothing in the outcome directory is trusted. With --actions, the next Work is " +
    "granted and launched too. It exits with 1 if a delivery failed or a Work ran out of attempts.",
  options: [
    option("--agent-result <result>", "how the agent's job ended, which may have left no outcome")
      .choices(["success", "failure", "cancelled", "skipped"]),
    option("--verdicts <file>", "what `reprise judge` wrote, for a worker with checks"),
    option("--pool <name>", "with --actions, grant only from this pool unless the worker asks"),
    actionsOption(),
  ],
  async run(cli, options, path, outcome) {
    const { assertLaunched } = await import("../../../actions/launcher.ts");
    const { readInput } = await import("../../../actions/runner/files.ts");
    const { assertDelivered, publishStage } = await import("../../../actions/runner/publish.ts");
    const activation = await readInput("activation", inputPath(cli, path));
    const verdicts = options.verdicts
      ? await readInput("verdicts", resolve(cli.dir, options.verdicts))
      : undefined;
    await using runner = await runnerFor(cli, options);
    const published = await publishStage(runner, activation, resolve(cli.dir, outcome), {
      agentResult: options.agentResult,
      verdicts,
      pool: options.pool || undefined,
    });
    cli.print(published, () => [
      ...published.claims.map(({ work_id, state }) => `${work_id} is ${state}.`),
      ...published.next.flatMap(grantLines),
    ]);
    assertDelivered(published);
    assertLaunched(published.next.flatMap(({ launches = [] }) => launches));
  },
};
