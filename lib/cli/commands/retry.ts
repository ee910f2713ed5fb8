import { type CommandSpec, option, usageError } from "../command.ts";

export const retry: CommandSpec<{ all?: boolean }, [string[]]> = {
  usage: "retry [id...]",
  summary: "Replace Work that failed or cannot go on",
  details:
    "That is Work whose delivery failed, that ran out of attempts, or that no longer matches " +
    "its worker. The replacement is given its last verified result and pin.",
  options: [option("--all", "all such Work")],
  async run(cli, { all = false }, ids) {
    if (all === ids.length > 0) throw usageError("name the Work, or give --all, but not both");
    const retried = await (await cli.queue()).retry(all ? { all } : ids);
    cli.print(
      { retried },
      () =>
        retried.length === 0
          ? ["Nothing needs a retry."]
          : retried.map(({ id, replacement }) => `${replacement} replaces ${id}.`),
    );
  },
};
