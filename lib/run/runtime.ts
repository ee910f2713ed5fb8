import type { Destinations } from "../../verify/delivery.ts";
import type { Programs } from "../host/programs.ts";
import type { Workspaces } from "../host/workspace.ts";
import type { Branches, ForgeOutputs, Shelf } from "../ports/delivery.ts";
import type { Clock } from "../protocol/clock.ts";
import type { ForgeSubject, Operation, Role, WorkerActor } from "../protocol/types/mod.ts";
import type { Command, Request } from "../queue/request.ts";
import type { FireSchedules } from "../schedules/fire.ts";
import type { Ledger, Outcome } from "../store/ledger.ts";
import type { RunEvent } from "./events.ts";
import type { Activity } from "./meter.ts";

/** The forge, as far as the stages use it. */
export interface ForgeServices {
  repository: string;
  outputs: ForgeOutputs;
  observe(subject: ForgeSubject): Promise<"ready" | "pending" | "failed" | "unknown">;
  /** Brings backing Issues in line with the ledger. */
  mirror(ledger: Ledger): Promise<{ warnings: string[] }>;
}

/** Everything that the stages work with. The simulator supplies its own. */
export interface Runtime {
  ledger: Ledger;
  clock: Clock;
  /** The name under which this process acts in the ledger. */
  name: string;
  /** Whether other clones write to the queue too. */
  shared: boolean;
  /** Where outputs are read back. Nothing in it is shared with the three below. */
  destinations: Destinations;
  branches: Branches;
  /** Absent unless the queue is shared. */
  shelf?: Shelf;
  forge?: ForgeServices;
  /** Takes each Work that lands through a pull request one step on. */
  followPullRequests?(): Promise<void>;
  workspaces: Workspaces;
  programs: Programs;
  /** Runs a check once there is room for it on this machine. Without this, there always is. */
  inCheckSlot?<T>(check: () => Promise<T>): Promise<T>;
  /** Absent if the config has no schedules. */
  fireSchedules?: FireSchedules;
  emit(event: RunEvent): void;
  /** Told what running agents do, if anyone watches. */
  onActivity?(activity: Activity): void;
}

/** Who makes a request: this process in one of the trusted roles, or the worker that it runs. */
type Author = Exclude<Role, "worker"> | WorkerActor;

/** A request that no other process makes. Its id starts with what it is `about`. */
export function requestOf(runtime: Runtime, by: Author, command: Command, about?: string): Request {
  const nonce = runtime.clock.nonce();
  const actor = typeof by === "string" ? { role: by, id: runtime.name } : by;
  return { id: about === undefined ? nonce : `${about}/${nonce}`, actor, ...command };
}

/** The command that applies operations, all or none. */
export function applying(operations: Operation[]): Command {
  return { kind: "apply", parameters: { operations } };
}

/** Writes one operation to the ledger, or a whole command. A refusal rejects. */
export function write(
  runtime: Runtime,
  by: Author,
  what: Operation | Command,
  about?: string,
): Promise<Outcome> {
  const command = "type" in what ? applying([what]) : what;
  return runtime.ledger.request(requestOf(runtime, by, command, about));
}
