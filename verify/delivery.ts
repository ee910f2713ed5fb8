import { sameJson } from "../lib/protocol/canonical.ts";
import { messageOf } from "../lib/protocol/errors.ts";
import type {
  Descriptor,
  ForgeOutput,
  InventoryItem,
  Operation,
  PushOutput,
  ResultOutput,
  WorkOutput,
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

/** What the readback of one output may consult. */
interface Evidence {
  from: Destinations;
  of: { delivery: Delivery; index: number };
  /** The operations of the Claim's own lines, as the authority has them. */
  operations: Operation[];
}

/** How one type of output is verified. */
interface Rule<Item> {
  read(item: Item, evidence: Evidence): Finding | Promise<Finding>;
  /** The other outputs are not even tried unless this one lands, so its doubt explains theirs. */
  goesFirst?: true;
}

const IN_LEDGER: Rule<ResultOutput | WorkOutput> = {
  read: (item, { of, operations }) => findInLedger(item, of.delivery, operations),
};
const ON_FORGE: Rule<ForgeOutput> = { read: (item, { from, of }) => from.forge(item, of) };

/** Every type of output has its entry, or this does not compile. */
const RULES: { [Type in InventoryItem["type"]]: Rule<InventoryItem & { type: Type }> } = {
  result: IN_LEDGER,
  work: IN_LEDGER,
  push_to_pull_request_branch: {
    read: (item, { from, of }) => from.branch(item, of),
    goesFirst: true,
  },
  add_comment: ON_FORGE,
  create_issue: ON_FORGE,
  create_pull_request: ON_FORGE,
};

/** Reads back the Completion and every output. One that is wrong outweighs any that are unknown. */
export async function verifyDelivery(delivery: Delivery, from: Destinations): Promise<Verdict> {
  if (delivery.refused !== undefined) return { kind: "refuted", detail: delivery.refused };
  const operations = await ownOperations(delivery, from).catch(unknown);
  if (!Array.isArray(operations)) return operations;

  const descriptor: Descriptor = { outputs: [] };
  const doubts: (Doubt & { item: InventoryItem })[] = [];
  for (const [index, item] of delivery.inventory.entries()) {
    const rule: Rule<InventoryItem> = RULES[item.type];
    const evidence = { from, of: { delivery, index }, operations };
    const finding = await Promise.try(() => rule.read(item, evidence)).catch(unknown);
    if (finding.kind === "verified") descriptor.outputs.push(finding.receipt);
    else doubts.push({ ...finding, item, detail: `${item.type}: ${finding.detail}` });
  }
  const weight = ({ kind, item }: typeof doubts[number]): number =>
    (kind === "refuted" ? 2 : 0) + (RULES[item.type].goesFirst ? 1 : 0);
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
