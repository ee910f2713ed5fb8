/**
 * What the stages need from the world outside the ledger.
 *
 * @module
 */
import type { StagedOutput } from "../outputs/staged.ts";
import type {
  CancellationCause,
  CheckoutView,
  ClaimId,
  ClaimView,
  Contract,
  GitOid,
  InventoryItem,
  PushOutput,
  Snapshot,
  Timestamp,
} from "../protocol/types/mod.ts";
import type { Worker } from "../workers/worker.ts";

/** Why a Claim ends with nothing delivered. */
export interface Cancellation {
  cause: CancellationCause;
  detail?: string;
  /** When a usage limit ends, if the engine said. */
  retry_at?: Timestamp;
  /** The engine failed before its agent did anything. */
  silent?: true;
}

/** How an attempt to change something outside the ledger ended. Only readback is believed. */
export type EffectOutcome =
  | { kind: "done" }
  | {
    kind: "unknown";
    detail: string;
    /** The destination would refuse a second one, so `perform` can be called again if none shows. */
    isGuarded?: true;
  }
  | {
    /** It surely did not happen. */
    kind: "rejected";
    detail: string;
    /** Whose fault that is, if it is not bad luck. */
    cause?: CancellationCause;
    /** The fault may pass, and `perform` can be called again. */
    isPassing?: boolean;
  };

/** A staged output after trusted code has checked it, before anything is written. */
export type Preparation =
  /** The item goes into the Completion. Only after that is `perform` called. */
  | { kind: "ready"; item: InventoryItem; perform(): Promise<EffectOutcome> }
  /** Circumstances changed, as when the branch moved. The Claim is cancelled and tried again. */
  | { kind: "cancel" } & Cancellation
  /** The output is not allowed, or is not what the agent said. The delivery fails. */
  | { kind: "refused"; detail: string };

/** The Claim whose outputs are being published. The snapshot is the trusted copy. */
export interface Delivering {
  snapshot: Snapshot;
  claim: ClaimView;
  /** The output's place in the Claim's inventory. */
  index: number;
}

/** A staged output of one of the given types. */
export type Staged<Type extends StagedOutput["type"]> = Extract<StagedOutput, { type: Type }>;

/** The Claim whose commit is to be checked, and the checkout in which its agent made that. */
export interface CheckedClaim {
  claim: ClaimView;
  worker: Worker;
  checkout: CheckoutView;
}

/** What readback has proved of a Claim: nothing, a delivery with no push, or one with a push. */
export type Settled = "unverified" | "verified" | "pushed";

/** What became of the work that an agent did not deliver. */
export type Kept =
  /** `git fetch WHERE REF` gets the commits, with the edits as one more on top. */
  | {
    kind: "commits";
    commit: GitOid;
    where: string;
    ref: string;
    commits: GitOid[];
    edits: string[];
  }
  /** It could not be kept as commits. If the checkout is on this machine, it is now `directory`. */
  | { kind: "unpacked"; cause: string; directory: string | undefined };

/** What only some callers give a checkout. */
export interface CheckoutOptions {
  /** The start and the base that activation fixed on another machine. */
  chosen?: CheckoutView;
  /** Where files may be written ahead for the next checkout. The caller must drop them later. */
  spareDir?: string;
}

/** The checkouts of agents, and the branches that they deliver to. */
export interface Branches {
  /**
   * Creates the Claim's checkout at `path`, at its pinned commit if it has one. Throws
   * `input_resolution` if that cannot be read, and `branch_checked_out` if it could not deliver.
   * For a landing it only fixes the start, which is the target's tip.
   */
  checkout(
    path: string,
    claim: ClaimView,
    worker: Worker,
    options?: CheckoutOptions,
  ): Promise<CheckoutView>;
  /** Makes a fresh checkout of a commit at `path`, and returns its tree. Throws `push_refused` if it is unsound. */
  checkoutForCheck(path: string, commit: GitOid, of: CheckedClaim): Promise<GitOid>;
  /** The merge that a landing would move its target to. Undefined if it conflicts, or moves nothing. */
  landingCandidate(claim: ClaimView, start: CheckoutView): Promise<GitOid | undefined>;
  /** Takes the staged commit from the checkout as untrusted data, and checks it and the branch. */
  prepare(output: Staged<"push_to_pull_request_branch">, of: Delivering): Promise<Preparation>;
  /** Makes a prepared push whose run died, once readback has proved that it did not happen. */
  pushAgain(claim: ClaimId, item: PushOutput, contract: Contract): Promise<EffectOutcome>;
  /** The commits of a checkout that neither `staged` nor anything that it was given contains. */
  undelivered(checkout: CheckoutView, staged: GitOid | undefined): Promise<GitOid[]>;
  /**
   * Keeps what a checkout has not delivered, before it is deleted. Undefined means that there is
   * nothing. Only what an unverified Claim left is offered to the next.
   */
  keep(claim: ClaimView, checkout: CheckoutView, settled?: Settled): Promise<Kept | undefined>;
  /** Drops what was held for a Claim, and for earlier ones of its Work, once it is verified. */
  forget(claim: ClaimId, work: string): Promise<void>;
  /** Whether the branch can be delivered to again, after it was found checked out. */
  isFree(branch: string): Promise<boolean>;
}

/** Comments, Issues and pull requests. */
export interface ForgeOutputs {
  prepare(
    output: Staged<"add_comment" | "create_issue" | "create_pull_request">,
    of: Delivering,
  ): Promise<Preparation>;
}
