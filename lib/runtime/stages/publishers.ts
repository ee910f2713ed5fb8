/** How trusted code publishes each type of output. The compiler holds the table to be complete. @module */

import type { StagedOutput } from "../../outputs/staged.ts";
import type { Delivering, EffectOutcome, Preparation, Staged } from "../../ports/delivery.ts";
import { digestOf } from "../../protocol/canonical.ts";
import type {
  ForgeOutput,
  InventoryItem,
  OutputType,
  PushOutput,
} from "../../protocol/types/mod.ts";
import { formatOf } from "../../queue/state/format.ts";
import type { Runtime } from "../runtime.ts";

/** An output that is in the inventory. Those that the Completion's own commit holds need no more. */
export interface Effect {
  item: InventoryItem;
  perform?(): Promise<EffectOutcome>;
}

/** What becomes of a staged output. */
export type Prepared = Exclude<Preparation, { kind: "ready" }> | { kind: "ready" } & Effect;

/** The publication of one type of output. */
export interface Publisher<Output = StagedOutput> {
  /** Checks the output, and says what delivering it will take. */
  prepare(runtime: Runtime, output: Output, of: Delivering): Prepared | Promise<Prepared>;
  /** Whether other outputs speak of this one. It then goes first, and is read back before they go. */
  isAnnounced: boolean;
}

const ON_FORGE: Publisher<Staged<ForgeOutput["type"]>> = {
  prepare: ({ forge }, output, of) =>
    forge?.outputs.prepare(output, of) ??
      { kind: "refused", detail: `${output.type} needs a forge, and none is configured` },
  isAnnounced: false,
};

/** The publisher of each type of output. */
export const PUBLISHERS: { [Type in OutputType]: Publisher<Staged<Type>> } = {
  result: {
    prepare: (_runtime, { type, value }) => (
      { kind: "ready", item: { type, digest: digestOf(value) } }
    ),
    isAnnounced: false,
  },
  work: {
    prepare: (_runtime, { type, work }) => (
      { kind: "ready", item: { type, work_id: work.id, digest: digestOf(work) } }
    ),
    isAnnounced: false,
  },
  push_to_pull_request_branch: {
    async prepare({ branches, ledger }, output, of): Promise<Prepared> {
      const prepared = await branches.prepare(output, of);
      if (prepared.kind !== "ready" || await ledger.read(formatOf) >= 5) return prepared;
      const { base: _base, lfs_since: _since, ...item } = prepared.item as PushOutput;
      return { ...prepared, item };
    },
    isAnnounced: true,
  },
  add_comment: ON_FORGE,
  create_issue: ON_FORGE,
  create_pull_request: ON_FORGE,
};
