import type { LandOptions } from "../../api/types.ts";
import { type CommandSpec, option } from "../command.ts";
import { followedLines, warningLines } from "../format.ts";

/** The option with which `land` and `submit` choose how Work reaches its target. */
export function viaOption(): ReturnType<typeof option> {
  return option("--via <route>", "land through a pull request on the forge").choices([
    "pull-request",
  ]);
}

export const land: CommandSpec<LandOptions, [string[]]> = {
  usage: "land <id...>",
  summary: "Queue the landing of Work that is done",
  details: "`reprise run` merges its commits with the branch, runs its worker's checks on the " +
    "result, and only then moves the branch. A conflict or a failure goes back to its agent.",
  options: [option("--into <branch>", "the branch to land on").makeOptionMandatory(), viaOption()],
  async run(cli, options, names) {
    const work = await (await cli.queue()).landAll(names, options);
    cli.print(
      { ...work.length === 1 && work[0], work },
      () =>
        work.flatMap(({ id, branch, changed }, index) => [
          ...followedLines(names[index]!, id),
          changed
            ? `${id} is in line for ${branch}. \`reprise run\` lands it.`
            : `${id} has landed on ${branch} already, or is on its way there as it was submitted.`,
        ]),
    );
    const warnings = work.flatMap(({ warnings }) => warnings);
    const distinct = new Map(warnings.map((warning) => [warning.message, warning]));
    cli.stderr.lines([...distinct.values()].flatMap(warningLines));
  },
};

export const revert: CommandSpec<object, [string]> = {
  usage: "revert <id>",
  summary: "Queue a landing that undoes a Work's landing",
  details: "The revert is new Work, which lands like any other. Its agent runs only after a " +
    "conflict or a failed check. Work that was built on the reverted one is listed, and stays.",
  async run(cli, _options, named) {
    const queued = await (await cli.queue()).revert(named);
    const { id, revert, branch, changed, built_on } = queued;
    cli.print(queued, () => [
      changed
        ? `${revert} is in line for ${branch}. \`reprise run\` lands it, which undoes ${id}.`
        : `${revert} has undone ${id} already, or is on its way.`,
      ...built_on.length > 0 ? [`Built on ${id}, and not reverted: ${built_on.join(", ")}`] : [],
    ]);
    cli.stderr.lines(queued.warnings.flatMap(warningLines));
  },
};
