import { resolve } from "node:path";
import { RepriseError } from "../../../protocol/errors.ts";
import type { CommandSpec } from "../../command.ts";
import { actionsOption, runnerFor } from "./runner.ts";

/** An event holds an Issue and a comment, each of at most 65,536 characters, and their repository. */
const MAX_EVENT_BYTES = 2 ** 21;

export const receive: CommandSpec<{ actions?: boolean }, [string]> = {
  usage: "receive <event>",
  summary: "Act on a label or a comment on an Issue",
  details: "The file is the JSON of an issues or issue_comment event. The config's triggers say " +
    "what is acted on, and only for a sender with write access.",
  options: [actionsOption()],
  async run(cli, options, path) {
    const { receive } = await import("../../../api/triggers/receive.ts");
    const { parseJson } = await import("../../../protocol/parse.ts");
    const { readText } = await import("../../../workers/text.ts");
    const event = parseJson(readText(resolve(cli.dir, path), path, MAX_EVENT_BYTES), path);
    if (typeof event !== "object" || event === null || Array.isArray(event)) {
      throw new RepriseError("input_invalid", `${path} must hold an event, which is an object`);
    }
    await using runner = await runnerFor(cli, options);
    const { project, runtime: { ledger, clock } } = runner;
    const received = await receive(
      { project, ledger, clock, functions: [], runWarners: new Set() },
      event,
    );
    cli.print(received, () => [`${received.message}.`]);
  },
};
