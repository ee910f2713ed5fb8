import { canonicalBytes, digestOf } from "../../protocol/canonical.ts";
import type { Descriptor, InlineRef, Provenance } from "../../protocol/types/mod.ts";
import type { Layer } from "../state/layer.ts";
import type { Stamp, WorkRecord } from "../state/records.ts";
import { contracts } from "../state/tables.ts";
import type { CompletedClaim } from "./claim.ts";
import { openGate } from "./gate.ts";
import { readyOrParked } from "./work.ts";

/**
 * The Work after a verified yield. The yield's descriptor replaces the last one, while the inline
 * result and the pin each stay, with their own provenance, unless this yield delivered a new one.
 */
export function afterYield(
  state: Layer,
  before: WorkRecord,
  claim: CompletedClaim,
  descriptor: Descriptor,
  stamp: Stamp,
): WorkRecord {
  const { wait, commit_id: completion_id } = claim.completion;
  const source: Provenance = { claim_id: claim.id, completion_id, result_id: stamp.commit_id };
  const carried = before.resume_ref?.result;
  const result: InlineRef | undefined = claim.result === undefined ? carried : {
    ...source,
    claim_result_id: claim.result.commit_id,
    schema: schemaDigest(contracts.get(state, before.contract)!.result!.schema),
    digest: claim.result.digest,
  };
  const push = descriptor.outputs.find((output) => output.type === "push_to_pull_request_branch");
  const progressed = wait !== undefined || claim.gate_id !== undefined ||
    claim.outdated_by !== undefined ||
    result?.digest !== carried?.digest ||
    push !== undefined && push.commit !== before.checkout_ref?.commit ||
    descriptor.outputs.some((output) => output !== push && output.type !== "result");
  const resultBytes = claim.result?.bytes ??
    before.bytes.resume - descriptorBytes(before.resume_ref?.yield_result.descriptor);

  const work: WorkRecord = {
    ...before,
    attempts: 0,
    setbacks: undefined,
    idle_yields: progressed ? 0 : before.idle_yields + 1,
    resume_ref: { yield_result: { ...source, descriptor }, result },
    checkout_ref: push === undefined ? before.checkout_ref : {
      ...source,
      repository: push.repository,
      branch: push.branch,
      commit: push.commit,
      tree: push.tree,
    },
    awaited: wait?.kind === "signal" ? wait.name : undefined,
    bytes: { ...before.bytes, resume: resultBytes + descriptorBytes(descriptor) },
  };
  // A reviewer waits for its predecessor by the edge between them.
  const isOver = wait === undefined || wait.kind === "revision";
  if (isOver || work.signals?.some(({ name }) => name === work.awaited)) {
    return readyOrParked(work);
  }
  if (wait.kind !== "gate") {
    return { ...work, phase: { kind: "waiting", until: wait.until, signal: work.awaited } };
  }
  const gate_id = openGate(state, claim, wait.gate, stamp.at);
  return { ...work, phase: { kind: "waiting", gate_id } };
}

function descriptorBytes(descriptor: Descriptor | undefined): number {
  return descriptor === undefined ? 0 : canonicalBytes(descriptor);
}

const schemaDigests = new WeakMap<object, string>();

function schemaDigest(schema: object): string {
  if (!schemaDigests.has(schema)) schemaDigests.set(schema, digestOf(schema));
  return schemaDigests.get(schema)!;
}
