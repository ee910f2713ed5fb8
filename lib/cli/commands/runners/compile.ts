import { type CommandSpec, option } from "../../command.ts";

interface Options {
  check?: boolean;
  binary?: string;
  sha256?: string;
  source?: string;
  schedule?: string;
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
    option("--schedule <cron>", "when the dispatcher sweeps (default: every 15 minutes)"),
  ],
  async run(cli, { check = false, ...settings }) {
    const { assertCurrent, compile } = await import("../../../actions/compiler/compile.ts");
    const { locateRepository } = await import("../../../git/locate.ts");
    const { workTree, gitDir } = locateRepository(cli.dir);
    const compiled = compile(workTree ?? gitDir, settings, check ? "check" : "write");
    const verbs = check
      ? { current: "current", missing: "missing", changed: "differs", stale: "stale  " }
      : { current: "current", missing: "created", changed: "updated", stale: "removed" };
    cli.print(compiled, () => compiled.files.map(({ path, was }) => `${verbs[was]} ${path}`));
    if (check) return assertCurrent(compiled);
    if (compiled.pinned) return;
    cli.stderr.lines([
      "Runners need Reprise: compile with --binary and --sha256 or with --source, or set the",
      "repository variables REPRISE_BINARY_URL and REPRISE_BINARY_SHA256, or REPRISE_SOURCE.",
    ]);
  },
};
