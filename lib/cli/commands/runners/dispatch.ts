import { join, resolve } from "node:path";
import { type CommandSpec, integer, option } from "../../command.ts";
import { actionsOption, grantLines, runnerFor } from "./runner.ts";

interface Options {
  pool?: string;
  maxClaims?: number;
  maxDispatches?: number;
  out?: string;
  actions?: boolean;
}

export const dispatch: CommandSpec<Options, []> = {
  usage: "dispatch",
  summary: "Grant Claims, and hand out their assignments",
  details: "Each assignment is yours to run, once. With --actions, a workflow run is started for " +
    "each. A grant that nobody runs is recovered after its deadline.",
  options: [
    option("--pool <name>", "grant only from this pool"),
    option("--max-claims <n>", "grant at most this many Claims", integer(1)),
    option("--max-dispatches <n>", "hand out at most this many assignments", integer(1)),
    option("--out <dir>", "also write each assignment to a file in this new directory")
      .conflicts("actions"),
    actionsOption(),
  ],
  async run(cli, options) {
    const { dispatchStage } = await import("../../../actions/runner/dispatch.ts");
    const { makeEmptyDirectory, writeLines } = await import("../../../actions/runner/files.ts");
    const { assertLaunched } = await import("../../../actions/launcher.ts");
    const out = options.out && resolve(cli.dir, options.out);
    if (out) makeEmptyDirectory(out);
    await using runner = await runnerFor(cli, options);
    const dispatched = await dispatchStage(runner, {
      pools: options.pool ? [options.pool] : undefined,
      max_claims: options.maxClaims,
      max_dispatches: options.maxDispatches,
    });
    const { assignments, launches } = dispatched;
    // An assignment that went nowhere else must not be lost.
    const unsent = out || launches ? [] : assignments.map((one) => JSON.stringify(one));
    cli.print(dispatched, () => [...grantLines(dispatched), ...unsent]);
    for (const one of out ? assignments : []) {
      writeLines(join(out!, `${one.dispatch_id}.json`), [one]);
    }
    assertLaunched(launches);
  },
};
