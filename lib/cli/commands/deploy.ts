import type { Deployed } from "../../api/deploy.ts";
import type { CommandSpec } from "../command.ts";
import { table } from "../terminal.ts";

const CHANGES: Record<Deployed["change"], string> = {
  none: "unchanged",
  new: "deployed",
  revision: "new revision, which its Work follows",
  contract: "new contract; its unfinished Work waits for `reprise retry`",
};

export const deploy: CommandSpec<object, [string[]]> = {
  usage: "deploy [worker...]",
  summary: "Make worker files the deployed revisions",
  details: "Only a changed contract on a shared queue needs this; the rest is automatic.",
  async run(cli, _options, names) {
    const workers = await (await cli.queue()).deploy(names.length === 0 ? undefined : names);
    cli.print(
      { workers },
      () =>
        workers.length === 0
          ? ["No worker files."]
          : table(workers.map(({ name, change }) => [name, CHANGES[change]])),
    );
  },
};
