import { verifyDelivery } from "../../verify/delivery.ts";
import { RepriseError } from "../protocol/errors.ts";
import { isLive } from "../queue/lifecycle/claim.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import { openRuntime } from "../run/assemble.ts";
import { decideSettlement, deliveryOf, settle } from "../run/settle.ts";
import { type Method, view } from "./context.ts";
import type { Verification } from "./replies.ts";

/**
 * Reads deliveries back: the named ones, or all that are pending. A pending one is settled, unless
 * it is not verified and its publisher may still be at work.
 */
export const verify: Method<"verify"> = async (context, ids) => {
  const { project, ledger, clock } = context;
  const claims = await view(
    context,
    (state) => ids?.map((id) => claimNamed(state, id)) ?? [...tables.pendingClaims.values(state)],
  );
  await using runtime = await openRuntime(project, ledger, { clock });
  return await Promise.all(claims.map(async (claim_id): Promise<Verification> => {
    const { owed, isPending, running } = await ledger.read((state) => {
      const { settlement, dispatch_id } = tables.claimById(state, claim_id);
      const running = isLive(tables.dispatchById(state, dispatch_id));
      return { owed: deliveryOf(state, claim_id), isPending: settlement === undefined, running };
    });
    let verdict = await verifyDelivery(owed, runtime.destinations);
    if (isPending && (verdict.kind === "verified" || !running)) {
      const settlement = await decideSettlement(runtime, claim_id);
      if (settlement?.type === "Result") {
        verdict = { kind: "verified", descriptor: settlement.descriptor };
      }
      if (settlement !== undefined) await settle(runtime, settlement);
    }
    const evidence = verdict.kind === "verified"
      ? { descriptor: verdict.descriptor }
      : { detail: verdict.detail };
    return await ledger.read((state) => {
      const { position, settlement } = tables.claimById(state, claim_id);
      const about = { claim_id, work_id: tables.workAt(state, position).id };
      return {
        ...about,
        verdict: verdict.kind,
        ...evidence,
        delivery: settlement?.kind ?? "pending",
      };
    });
  }));
};

/** A Claim by its own id, or the last one of a Work. */
function claimNamed(state: State, id: string): string {
  if (/^c\d+$/.test(id) && tables.positions.get(state, id) === undefined) return id;
  const { last_claim } = tables.workById(state, id);
  if (last_claim !== undefined) return last_claim;
  throw new RepriseError("claim_unknown", `Work ${JSON.stringify(id)} has had no Claim yet`);
}
