import { resolve } from "node:path";
import { type CommandSpec, option } from "../../command.ts";

interface Options {
  check?: boolean;
  binary?: string;
  sha256?: string;
  source?: string;
  bundle?: string | true;
  schedule?: string;
  uses?: string;
}

export const compile: CommandSpec<Options, []> = {
  usage: "compile",
  summary: "Write the workflows that run the workers on GitHub Actions",
  details: "The options are recorded in the dispatcher's workflow, and hold until they are given " +
    "again. An empty value withdraws one.",
  options: [
    option("--check", "write nothing, and exit with 1 if a workflow is missing, edited or stale"),
    option("--binary <url>", "where runners download Reprise"),
    option("--sha256 <digest>", "the checksum that the download must have"),
    option("--source <url#commit>", "the Git commit that runners build Reprise from instead")
      .conflicts(["binary", "sha256"]),
    option("--bundle [file]", "or copy a bundle into the repository (default: this program)")
      .conflicts(["binary", "sha256", "source"]),
    option("--schedule <cron>", "when the dispatcher sweeps (default: hourly)"),
    option("--uses <action@commit,...>", "other commits of the actions that the workflows use"),
  ],
  async run(cli, { check = false, ...settings }) {
    const { assertCurrent, compile } = await import("../../../actions/compiler/compile.ts");
    const { locateRepository } = await import("../../../git/locate.ts");
    const { workTree, gitDir } = locateRepository(cli.dir);
    const { bundle } = settings;
    if (bundle && bundle !== true) settings.bundle = resolve(cli.dir, bundle);
    const compiled = compile(workTree ?? gitDir, settings, check ? "check" : "write");
    const verbs = check
      ? { current: "current", missing: "missing", changed: "differs", stale: "stale  " }
      : { current: "current", missing: "created", changed: "updated", stale: "removed" };
    cli.print(compiled, () => compiled.files.map(({ path, was }) => `${verbs[was]} ${path}`));
    cli.stderr.lines(compiled.warnings.map((warning) => `warning: ${warning}`));
    if (check) return assertCurrent(compiled);
    cli.stderr.lines([
      `The schedule starts ${compiled.sweeps_per_month} jobs a month, even with no Work. A private repository is billed`,
      "at least a minute for each. In a public one, GitHub stops the schedule after 60 idle days.",
    ]);
    if (compiled.pinned) return;
    cli.stderr.lines([
      "Runners need Reprise: compile with --bundle, --binary and --sha256, or --source, or set the",
      "repository variables REPRISE_BINARY_URL and REPRISE_BINARY_SHA256, or REPRISE_SOURCE.",
    ]);
  },
};
