import { RepriseError } from "../../protocol/errors.ts";
import type { CommandSpec } from "../command.ts";
import { plural } from "../format.ts";
import { type Line, styled } from "../terminal.ts";

const STYLES = { ok: "green", warning: "yellow", error: "red" } as const;

export const doctor: CommandSpec<object, []> = {
  usage: "doctor",
  summary: "Check the set-up and say what is wrong",
  details: "It changes nothing, and exits with 1 if it finds an error.",
  async run(cli) {
    const checks = await (await import("../../api/doctor.ts")).diagnose(cli.context);
    cli.print({ checks }, () =>
      checks.flatMap(({ name, status, message, hint }): Line[] => [
        [styled(STYLES[status], status.padEnd(8)), `${name}: ${message}`],
        ...hint === undefined ? [] : [`        hint: ${hint}`],
      ]));
    const errors = checks.filter(({ status }) => status === "error").length;
    if (errors > 0) {
      throw new RepriseError("setup_broken", `The set-up has ${plural(errors, "error")}`);
    }
  },
};
