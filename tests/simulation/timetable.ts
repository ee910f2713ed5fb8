/** A schedule that every supervisor fires, and the invariants of schedules and notices. */
import { scheduleFirer } from "../../lib/schedules/fire.ts";
import type { Ledger } from "../../lib/store/ledger.ts";
import { planSteps } from "./agents.ts";
import type { Process } from "./machine.ts";
import type { Observer } from "./observer.ts";
import { MINUTE_MS, SECOND_MS, START_MS, type World } from "./world.ts";

/** Each fires five times and then stops, so that a run can end. Work often outlasts the short period. */
const TIMINGS = [
  { cron: "2-10/2 0 0 1 1 * 2027", periodMs: 2 * SECOND_MS },
  { cron: "0 2-10/2 0 1 1 * 2027", periodMs: 2 * MINUTE_MS },
];
const FIRINGS = 5;

export class Timetable {
  readonly #config;
  readonly #periodMs;
  readonly #finalMs;
  /** The last firing on the branch, or the start. */
  #last: { timeMs: number; work_id?: string } | undefined;
  /** What each process's clock showed when it last looked for a firing. */
  readonly #lookedAtMs = new Map<Process, number>();
  readonly #cancelled = new Set<string>();
  /** The process that wrote each gate and firing, and the firing of each line that has one. */
  readonly #writers = new Map<string, Process>();
  readonly #firings = new Map<string, string>();
  readonly #told = new Set<string>();

  constructor(readonly world: World, readonly observer: Observer, hasSchedule: boolean) {
    if (!hasSchedule) return;
    const work = { worker: "batch", payload: { steps: planSteps(world.random).slice(0, 1) } };
    const { cron, periodMs } = world.random.pick(TIMINGS);
    this.#config = { schedules: { tick: { cron, work } } };
    this.#periodMs = periodMs;
    this.#finalMs = START_MS + FIRINGS * periodMs;
  }

  /** Whether no firing is still to come. The operator waits for this, so `progress` covers it. */
  get isOver(): boolean {
    return this.#config === undefined || (this.#last?.timeMs ?? 0) >= this.#finalMs;
  }

  firer(process: Process, ledger: Ledger) {
    if (this.#config === undefined) return undefined;
    const { clock, name } = process;
    const fire = scheduleFirer(this.#config, { ledger, clock, name });
    return () => {
      // A push of its own that is still on its way was planned at an earlier look.
      if (!this.#lookedAtMs.has(process)) this.#lookedAtMs.set(process, clock.now());
      return fire().then((refusals) => {
        if (refusals.length === 0) this.#lookedAtMs.delete(process);
        return refusals;
      });
    };
  }

  /** An operation has landed on the branch. */
  landed(op, writer: Process, line): void {
    if (op.type === "Gate") this.#writers.set(`gate ${op.gate_id}`, writer);
    if (op.type === "WorkCancellation") this.#cancelled.add(op.work_id);
    if (op.type === "Supersede" && op.work_id === this.#last?.work_id) {
      this.#last!.work_id = op.replacement_id;
    }
    if (op.type !== "Schedule") return;
    if (op.firing !== undefined) return this.#fired(op.firing, writer, line);
    this.world.check("fires_once", this.#last === undefined, "the schedule starts twice");
    this.#last = { timeMs: Date.parse(line.at) };
  }

  #fired({ time, work_id }, writer: Process, line): void {
    const { world } = this;
    const [last, timeMs] = [this.#last!, Date.parse(time)];
    const isNew = timeMs > last.timeMs && timeMs % this.#periodMs === 0 && time <= line.at;
    world.check("fires_once", isNew, `${time} is fired at ${line.at}`);
    const lookedAtMs = this.#lookedAtMs.get(writer) ?? 0;
    const isLatest = timeMs === this.#finalMs || lookedAtMs < timeMs + this.#periodMs;
    world.check("fires_latest", isLatest, `${time} is fired when a later firing had come`);
    const overlaps = last.work_id !== undefined && this.#isUnfinished(last.work_id);
    world.check("fires_alone", !overlaps, `${work_id} starts beside ${last.work_id}`);
    world.count(
      timeMs - last.timeMs > this.#periodMs ? "schedule: firings merged" : "schedule: fired",
    );
    this.#last = { timeMs, work_id };
    this.#writers.set(`fired ${work_id}`, writer);
    this.#firings.set(line.id, `fired ${work_id}`);
  }

  /** A cancelled Claim may have been the last attempt, so it proves nothing. */
  #isUnfinished(id: string): boolean {
    if (this.#cancelled.has(id)) return false;
    const claim = [...this.observer.claims.values()].findLast(({ work }) => work.id === id);
    return claim?.end === undefined || claim.end === "verified" && claim.outcome === "yielded";
  }

  /** A process has told its listeners a notice. */
  noticed(process: Process, { type, gate_id, work_id }): void {
    if (!["gate", "fired", "done", "failed"].includes(type)) return;
    const key = `${type} ${gate_id ?? work_id}`;
    // The others follow from a settlement, and have no operation of their own.
    const isOwn = (this.#writers.get(key) ?? (type !== "fired" && process)) === process;
    this.world.check("told_once", isOwn && !this.#told.has(key), `${process.name} tells ${key}`);
    this.#told.add(key);
  }

  /** A process has learned that a request of its own is on the branch. */
  acknowledged({ name }: Process, commit_id: string): void {
    const key = this.#firings.get(commit_id);
    this.world.check("told_once", !key || this.#told.has(key), `${name} never tells ${key}`);
  }
}
