import { isRepriseError, type RepriseError } from "../../protocol/errors.ts";
import type { CommandSpec } from "../command.ts";
import { plural, warningLines } from "../format.ts";
import { styled } from "../terminal.ts";

export const check: CommandSpec<object, []> = {
  usage: "check",
  summary: "Validate the config and every worker file",
  async run(cli) {
    const { openProject } = await import("../../project/project.ts");
    const { loadWorker, workerNames } = await import("../../workers/file.ts");
    const { processLauncher } = await import("../../runtime/launchers/process.ts");
    const { forgeSettings } = await import("../../forge/locate.ts");
    const { eventLines } = await import("../progress.ts");
    const { notifyProblem } = await import("../../runtime/notify.ts");
    const { checkConfiguredWork } = await import("../../api/configured_work.ts");
    const project = await openProject(cli.dir);
    forgeSettings(project);
    const errors: RepriseError[] = [];
    const loaded = workerNames(project.root).flatMap((name) => {
      try {
        const worker = loadWorker(project.root, name);
        // The file is valid even so: its agent may be meant for another machine.
        const problem = processLauncher(project, worker).problem();
        if (problem) {
          cli.stderr.lines(
            eventLines(project, { type: "warning", code: problem.code, message: problem.message }),
          );
        }
        return [worker];
      } catch (error) {
        if (!isRepriseError(error)) throw error;
        errors.push(error);
        return [];
      }
    });
    if (errors.length > 0) throw new AggregateError(errors);
    const missing = notifyProblem(project);
    if (missing) cli.stderr.lines(warningLines(missing));
    cli.stderr.lines((await checkConfiguredWork(project, loaded)).flatMap(warningLines));
    const workers = loaded.map(({ name, deployment: { revision }, contract }) => (
      { name, revision, contract }
    ));
    cli.print({ workers }, () => [
      ...workers.map(({ name }) => [styled("green", "ok"), ` ${name}`]),
      `The config and ${plural(workers.length, "worker file")} are valid.`,
    ]);
  },
};
