import type { CommandSpec } from "../command.ts";
import { warningLines } from "../format.ts";

export const move: CommandSpec<object, [string]> = {
  usage: "move <remote>",
  summary: "Hand a local queue and its branches over to a remote",
  details: "The local ledger is retired, and the config names the remote from then on.",
  async run(cli, _options, remote) {
    const context = await cli.context();
    const moved = await (await import("../../api/move.ts")).move(context, remote);
    cli.print(moved, () => [
      ...moved.branches.map((branch) => `Copied ${branch}`),
      `The queue is now on ${moved.url}. Commit .reprise/ so that other clones find it.`,
    ]);
    const ignored = await (await import("../../project/sharing.ts")).ignoredFiles(context.project);
    if (ignored !== undefined) cli.stderr.lines(warningLines(ignored));
  },
};
