import { sameJson } from "../lib/protocol/canonical.ts";
import { messageOf } from "../lib/protocol/errors.ts";
import type {
  Descriptor,
  ForgeOutput,
  InventoryItem,
  Operation,
  PushOutput,
} from "../lib/protocol/types/mod.ts";
import { findInLedger, type LedgerReading } from "./ledger.ts";
import type { Delivery, Doubt, Finding, Readback } from "./verdict.ts";

/** The destinations that outputs are read back from. */
export interface Destinations {
  ledger(): Promise<LedgerReading>;
  branch: Readback<PushOutput>;
  forge: Readback<ForgeOutput>;
}

/** What readback shows of a whole delivery. A doubt names the output that it is about. */
export type Verdict =
  | { kind: "verified"; descriptor: Descriptor }
  | Doubt & { item?: InventoryItem };

/** The other outputs are not even tried unless this one lands, so its doubt explains theirs. */
const PUSH = "push_to_pull_request_branch";

/** Reads back the Completion and every output. One that is wrong outweighs any that are unknown. */
export async function verifyDelivery(delivery: Delivery, from: Destinations): Promise<Verdict> {
  if (delivery.refused !== undefined) return { kind: "refuted", detail: delivery.refused };
  const operations = await ownOperations(delivery, from).catch(unknown);
  if (!Array.isArray(operations)) return operations;

  const read = async (item: InventoryItem, index: number): Promise<Finding> => {
    const of = { delivery, index };
    if (item.type === "result" || item.type === "work") {
      return findInLedger(item, delivery, operations);
    }
    return await (item.type === PUSH ? from.branch(item, of) : from.forge(item, of));
  };
  const descriptor: Descriptor = { outputs: [] };
  const doubts: (Doubt & { item: InventoryItem })[] = [];
  for (const [index, item] of delivery.inventory.entries()) {
    const finding = await read(item, index).catch(unknown);
    if (finding.kind === "verified") descriptor.outputs.push(finding.receipt);
    else doubts.push({ ...finding, item, detail: `${item.type}: ${finding.detail}` });
  }
  const weight = ({ kind, item }: typeof doubts[number]): number =>
    (kind === "refuted" ? 2 : 0) + (item.type === PUSH ? 1 : 0);
  return doubts.sort((a, b) => weight(b) - weight(a))[0] ?? { kind: "verified", descriptor };
}

async function ownOperations(delivery: Delivery, from: Destinations): Promise<Operation[] | Doubt> {
  const { claim_id, completion_id, claim_result_id = completion_id } = delivery;
  const reading = await from.ledger();
  const finish = await reading.operationsOf(completion_id);
  const stored = finish?.find((op) => op.type === "Completion" && op.claim_id === claim_id);
  if (finish === undefined || stored?.type !== "Completion") {
    // A replica of the remote may lag, and a rewind is for the store to name.
    return { kind: "unknown", detail: "the authority does not show the Completion" };
  }
  // The delivery comes from the publisher's replica, which could have dropped or changed an output.
  if (stored.refused !== undefined || !sameJson(stored.inventory, delivery.inventory)) {
    const detail = "the stored Completion does not have the inventory that was to be verified";
    return { kind: "refuted", detail };
  }
  if (claim_result_id === completion_id) return finish;
  return [...finish, ...await reading.operationsOf(claim_result_id) ?? []];
}

function unknown(error: unknown): Doubt {
  return { kind: "unknown", detail: messageOf(error) };
}
