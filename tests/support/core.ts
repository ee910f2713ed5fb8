/** The pure core with just enough around it to publish, read and compact in memory. */
import assert from "node:assert/strict";
import { canonical, sha256 } from "../../lib/protocol/canonical.ts";
import { isRepriseError } from "../../lib/protocol/errors.ts";
import { definePolicy } from "../../lib/protocol/policy.ts";
import type * as protocol from "../../lib/protocol/types/mod.ts";
import { defineWork } from "../../lib/protocol/work.ts";
import * as checkpoints from "../../lib/queue/chain.ts";
import { decide, type Decision } from "../../lib/queue/decide.ts";
import { asCheckpoint, decodeLine, type StoredCommit } from "../../lib/queue/line.ts";
import { replayCommit } from "../../lib/queue/rules.ts";
import type { Command, Request, RequestParameters } from "../../lib/queue/request.ts";
import { EMPTY_STATE, Layer, type State } from "../../lib/queue/state/layer.ts";
import * as shards from "../../lib/queue/state/shards.ts";
import { parseShard, type Shard, type ShardRef, shardText } from "../../lib/queue/state/shards.ts";
import { claimById, dispatchById, formatOf } from "../../lib/queue/state/tables.ts";

export const START = "2027-01-01T00:00:00.000Z";

export const RUN: protocol.Run = {
  kind: "local",
  host: "laptop",
  boot: "boot-1",
  pid: 100,
  started: "1",
  nonce: "n1",
};

/** A deployment with no outputs, unless the settings say otherwise. */
export function deployment(name: string, settings: Partial<protocol.Deployment> = {}) {
  return {
    worker: name,
    revision: sha256(name),
    contract: { outputs: {} },
    pool: "default",
    max_claims: 1,
    max_activations: 200,
    timeout_ms: 1_200_000,
    ...settings,
  } satisfies protocol.Deployment;
}

/** The named error that `action` throws. Anything else that it throws is a crash. */
export function refusalOf(action: () => unknown) {
  try {
    action();
  } catch (error) {
    if (isRepriseError(error)) return error;
    throw error;
  }
}

/** Shards kept as text, so that whatever is read from them has been through the stored form. */
export class Shelf {
  root: ShardRef | undefined;
  readonly texts = new Map<number, string>();
  readonly #parsed = new Map<number, Shard>();
  loads = 0;

  load = (ref: ShardRef): Shard => {
    this.loads++;
    if (!this.#parsed.has(ref.shard)) {
      const text = this.texts.get(ref.shard)!;
      assert.equal(sha256(text), ref.digest);
      this.#parsed.set(ref.shard, parseShard(text));
    }
    return this.#parsed.get(ref.shard)!;
  };

  /** Folds a layer in, and returns the state that the new root stands for. */
  fold(layer: Layer): State {
    const { root, written, dropped } = shards.fold(this.root, layer.changes(), this.load);
    for (const { shard } of dropped) this.texts.delete(shard), this.#parsed.delete(shard);
    for (const { ref, shard } of written) this.texts.set(ref.shard, shardText(shard));
    this.root = root;
    return shards.shardedState(root, this.load);
  }
}

/** A ledger and its state. It grows by deciding requests, or by reading another ledger's lines. */
export class Ledger {
  state = new Layer(EMPTY_STATE);
  chain = checkpoints.EMPTY_CHAIN;
  readonly stored: Omit<StoredCommit, "commit">[] = [];
  readonly shelf = new Shelf();

  send(request: Request, at = START): Decision {
    const decision = decide(this.state, this.chain, request, at);
    if (decision.status === "committed") {
      this.chain = decision.chain;
      this.stored.push({ line: decision.line, parts: decision.parts });
    }
    return decision;
  }

  read(line: string, parts: StoredCommit["parts"] = new Map()): void {
    const commit = decodeLine(line);
    if (asCheckpoint(commit) === undefined) {
      this.chain = replayCommit(this.state, this.chain, { commit, line, parts });
    } else {
      checkpoints.assertCheckpoint(commit, this.#folded());
      this.chain = { ...this.chain, last: commit.id };
    }
    this.stored.push({ line, parts });
  }

  /** Moves the state into shards, and writes no line. */
  fold(): void {
    this.state = new Layer(this.shelf.fold(this.state));
  }

  /** Writes a checkpoint. */
  compact(at = START): void {
    const commit = checkpoints.checkpointOf(this.#folded(), at);
    this.chain = { ...this.chain, last: commit.id };
    this.stored.push({ line: canonical(commit), parts: new Map() });
  }

  digest(): string {
    return checkpoints.logicalDigest(this.state);
  }

  /** There is no Git here, so the digest of the history stands in for the parent commit. */
  #folded(): checkpoints.Folded {
    this.fold();
    const { chain, shelf, state } = this;
    return {
      parent: chain.history.slice(0, 40),
      chain,
      root: shelf.root!,
      format: formatOf(state),
    };
  }
}

/** A ledger with the everyday requests of honest actors. */
export class Queue extends Ledger {
  #requests = 0;

  as(actor: protocol.Actor | Exclude<protocol.Role, "worker">, command: Command) {
    if (typeof actor === "string") actor = { role: actor, id: actor };
    return this.send({ id: `r${++this.#requests}`, actor, ...command });
  }

  apply(role: Exclude<protocol.Role, "worker">, ...operations: protocol.Operation[]) {
    return this.as(role, { kind: "apply", parameters: { operations } });
  }

  submit(
    work: protocol.WorkInput[],
    deployments: protocol.Deployment[] = [],
    policy?: protocol.PolicyInput,
  ) {
    return this.as("producer", {
      kind: "submit",
      parameters: {
        work: work.map((w) => defineWork(w)),
        deployments,
        policy: definePolicy(policy),
      },
    });
  }

  grant(limits: Partial<RequestParameters["dispatch"]> = {}): protocol.ClaimOp[] {
    const parameters = { owner: RUN, launch: "bound", ...limits } as const;
    const decision = this.as("dispatcher", { kind: "dispatch", parameters });
    if (decision.status !== "committed") return [];
    return decision.commit.operations.filter((op) => op.type === "Claim");
  }

  /** Finishes a Claim, verifies it and releases its dispatch. */
  settle(claim_id: string, outcome: "yielded" | "completed", result?: protocol.JsonObject): void {
    const dispatch = dispatchById(this.state, claimById(this.state, claim_id).dispatch_id);
    const { run, epoch, worker_agent_id } = dispatch;
    const outputs = result ? [{ type: "result", digest: sha256(canonical(result)) } as const] : [];
    const { receipt } = this.as({ role: "worker", id: worker_agent_id!, run, epoch }, {
      kind: "finish",
      parameters: { claim_id, outcome, inventory: outputs, result },
    });
    this.apply(
      "reconciler",
      { type: "Result", claim_id, completion_id: receipt!.commit_id, descriptor: { outputs } },
      { type: "Release", dispatch_id: dispatch.id, evidence: "run_ended" },
    );
  }
}
