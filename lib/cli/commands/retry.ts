import { type CommandSpec, option, usageError } from "../command.ts";

export const retry: CommandSpec<{ all?: boolean }, [string[]]> = {
  usage: "retry [id...]",
  summary: "Replace Work that failed or cannot go on, or end its backoff",
  details:
    "That is Work whose delivery failed, that ran out of attempts, or that no longer matches " +
    "its worker. The replacement is given its last verified result and pin. Work that is named " +
    "may also have expired. If it only waits to try again, it goes on at once as itself.",
  options: [option("--all", "all such Work")],
  async run(cli, { all = false }, ids) {
    if (all === ids.length > 0) throw usageError("name the Work, or give --all, but not both");
    const retried = await (await cli.queue()).retry(all ? { all } : ids);
    cli.print(
      { retried },
      () =>
        retried.length === 0
          ? ["Nothing needs a retry."]
          : retried.map(({ id, replacement }) =>
            replacement === id ? `${id} goes on now.` : `${replacement} replaces ${id}.`
          ),
    );
  },
};
