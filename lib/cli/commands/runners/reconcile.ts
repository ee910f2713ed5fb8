import type { CommandSpec } from "../../command.ts";
import { actionsOption, runnerFor } from "./runner.ts";

export const reconcile: CommandSpec<{ actions?: boolean }, []> = {
  usage: "reconcile",
  summary: "Recover, sweep and settle, without granting",
  details: "It acts on timeouts, releases dispatches whose runs have ended, settles what they " +
    "left, reads the Issues and pull requests that Work waits for, and updates backing Issues.",
  options: [actionsOption()],
  async run(cli, options) {
    const { reconcileStage } = await import("../../../actions/runner/reconcile.ts");
    await using runner = await runnerFor(cli, options);
    const result = await reconcileStage(runner);
    const list = (ids: string[]): string => ids.join(", ") || "none";
    cli.print(result, () => [
      `Released: ${list(result.released)}`,
      `Settled: ${list(result.settled)}`,
      `In flight: ${list(result.live)}`,
      ...result.unwanted ? [`Cancelled, and to be stopped: ${list(result.unwanted)}`] : [],
    ]);
  },
};
