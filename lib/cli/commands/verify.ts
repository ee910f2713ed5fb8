import { RepriseError } from "../../protocol/errors.ts";
import type { CommandSpec } from "../command.ts";
import { styled, table } from "../terminal.ts";

export const verify: CommandSpec<object, [string[]]> = {
  usage: "verify [id...]",
  summary: "Read deliveries back from their destinations",
  details:
    "It takes Claims or Work, and by default every pending delivery, which it also settles. " +
    "It exits with 1 unless all are verified.",
  async run(cli, _options, ids) {
    const claims = await (await cli.queue()).verify(ids.length === 0 ? undefined : ids);
    cli.print(
      { claims },
      () =>
        claims.length === 0
          ? ["No delivery is pending."]
          : table(claims.map(({ claim_id, work_id, verdict, detail }) => [
            claim_id,
            work_id,
            styled(verdict === "verified" ? "green" : "red", verdict),
            detail ?? "",
          ])),
    );
    const doubted = claims.filter(({ verdict }) => verdict !== "verified").map(({ claim_id }) =>
      claim_id
    );
    if (doubted.length === 0) return;
    throw new RepriseError(
      "delivery_unverified",
      `Readback does not prove the delivery of ${doubted.join(", ")}`,
    );
  },
};
