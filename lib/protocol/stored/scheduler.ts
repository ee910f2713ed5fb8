import type { WorkRecord } from "./records.ts";

/** The Work of one key in one class of one pool. */
export interface Flow {
  pool: string;
  priority: number;
  key: string;
}

/** The first Work of a lane, put before the scheduler. */
export interface Offer extends Flow {
  position: number;
}

/** A class or key on its clock. Passes are decimal text, as they outgrow the integers of JSON. */
export interface Member {
  pass: string;
  active: boolean;
}

/** The clock that shares a pool's grants among the five classes. */
export interface ClassClock {
  time: string;
  members: Member[];
}

/** The ready Work that shares a flow, a worker, a contract and a branch. */
export interface Lane extends Flow, Pick<WorkRecord, "worker" | "contract" | "target" | "landing"> {
  /** A second branch that must be free: the target, for an agent on its last return. */
  reserves?: string;
  /** The position of the Work that is on offer, while the lane is open. */
  offered?: number;
}
