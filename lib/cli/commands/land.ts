import { type CommandSpec, option } from "../command.ts";
import { followedLines, warningLines } from "../format.ts";

export const land: CommandSpec<{ into: string }, [string]> = {
  usage: "land <id>",
  summary: "Queue the landing of Work that is done",
  details: "`reprise run` merges its commits with the branch, runs its worker's checks on the " +
    "result, and only then moves the branch. A conflict or a failure goes back to its agent.",
  options: [option("--into <branch>", "the branch to land on").makeOptionMandatory()],
  async run(cli, { into }, named) {
    const queued = await (await cli.queue()).land(named, { into });
    const { id, changed } = queued;
    cli.print(queued, () => [
      ...followedLines(named, id),
      changed
        ? `${id} is in line for ${into}. \`reprise run\` lands it.`
        : `${id} has landed on ${into} already, or is on its way there.`,
    ]);
    cli.stderr.lines(queued.warnings.flatMap(warningLines));
  },
};
