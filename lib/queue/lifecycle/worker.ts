/**
 * What a worker's engine has shown of its health, and the holds and pauses that follow.
 *
 * A hold keeps a worker from starting agents while its model cannot be had, and ends by itself. It
 * waits until a stated reset and then opens. With no stated reset it waits for a growing pause, and
 * then lets one dispatch through as a probe. An engine that works again lifts it.
 *
 * A worker may have several engines. Each is then held or paused by itself, and the next takes over.
 *
 * @module
 */
import { MAX_ENGINE_FAILURES } from "../../protocol/limits.ts";
import { type Backoff, backoffMs, later } from "../../protocol/time.ts";
import type {
  ClaimCancellationOp,
  DispatchId,
  SuspendOp,
  Timestamp,
} from "../../protocol/types/mod.ts";
import { isHeld, isLasting } from "../blockers.ts";
import { hasQueuedWork, refreshWorker } from "../scheduler/lanes.ts";
import type { Layer, State } from "../state/layer.ts";
import type { DispatchRecord, Health, Hold, WorkerRecord, WorkRecord } from "../state/records.ts";
import * as tables from "../state/tables.ts";
import { DAY_MS } from "./budgets.ts";
import { saveWork } from "./work.ts";

const MINUTE_MS = 60_000;
const PAUSES: Backoff = { firstMs: MINUTE_MS, maxMs: 30 * MINUTE_MS };
/** A weekly limit fits, and a wrong date holds nobody for longer. */
const LONGEST_STATED_MS = 8 * DAY_MS;
/** After this many refusals in a row, a stated reset no longer shortens the pause. */
const MAX_BELIEVED_RESETS = 5;
const MAX_REMEMBERED_PROBES = 16;

/** Why an engine did not get to work. */
interface Trouble {
  cause: Hold["cause"];
  detail?: string;
  retry_at?: Timestamp;
  /** The position of the Work that it ran for. */
  position: number;
}

type Engine = Health & { name?: string };

/** One engine of a worker, as a dispatch names it. With no name it is the first, or the only one. */
type EngineKey = Pick<DispatchRecord, "worker" | "engine">;

/** Stores a worker, and lets its queued Work follow a change of contract, pause or hold. */
export function saveWorker(state: Layer, given: WorkerRecord): void {
  const worker = { ...given, ...stopOfEngines(given) };
  const before = tables.workers.get(state, worker.worker) ?? worker;
  tables.workers.set(state, [worker.worker], worker);
  const isSame = before.contract === worker.contract && before.paused === worker.paused &&
    isHeld(before) === isHeld(worker);
  if (!isSame) refreshWorker(state, worker.worker);
}

/** A worker with several engines waits for the hold that ends first, and is paused once all are. */
function stopOfEngines({ engines, paused }: WorkerRecord): Partial<Health> {
  if (engines === undefined) return {};
  const left = engines.filter((engine) => engine.paused === undefined);
  const holds = left.every(isHeld) ? left.map(({ hold }) => hold!) : [];
  const hold = holds.sort((a, b) => Date.parse(a.until) - Date.parse(b.until))[0];
  const pause = left.length === 0 ? engines[0] : undefined;
  if (paused === "operator") return { hold };
  return { hold, paused: pause?.paused, pause_detail: pause?.pause_detail };
}

/** The engines of a worker, in order. One that has a single engine stands for it. */
export function enginesOf(worker: WorkerRecord): Engine[] {
  return worker.engines ?? [worker];
}

/** The engine that a worker's next agent gets, if it has several and one of them can be had. */
export function nextEngine({ engines }: WorkerRecord): string | undefined {
  return engines?.find((engine) => engine.paused === undefined && !isHeld(engine))?.name;
}

function healthOf(state: State, { worker, engine }: EngineKey): Engine {
  const engines = enginesOf(tables.workerByName(state, worker));
  return engines.find(({ name }) => name === engine) ?? engines[0]!;
}

function changeHealth(
  state: Layer,
  key: EngineKey,
  change: Partial<Health>,
  freed_at?: Timestamp,
): void {
  const worker = tables.workerByName(state, key.worker);
  const { name } = healthOf(state, key);
  const engines = worker.engines?.map((one) => one.name === name ? { ...one, ...change } : one);
  const changed = engines === undefined ? change : { engines };
  saveWorker(state, { ...worker, ...changed, freed_at: freed_at ?? worker.freed_at });
}

function findEngines(state: State, test: (engine: Health) => boolean): EngineKey[] {
  return tables.workers.values(state).flatMap((one) =>
    enginesOf(one).filter(test).map(({ name }) => ({ worker: one.worker, engine: name }))
  ).toArray();
}

/** Starts a hold, or renews one that did not help. */
function holdEngine(state: Layer, key: EngineKey, trouble: Trouble, at: Timestamp): void {
  const { hold } = healthOf(state, key);
  const { cause, detail, retry_at, position } = trouble;
  // Nobody ran the queue for a day after the last hold, so that says nothing of this one.
  const isRenewal = hold?.cause === cause && at <= later(hold.until, DAY_MS);
  const before = isRenewal ? hold : undefined;
  const reset = retry_at !== undefined && retry_at > at
    ? [retry_at, later(at, LONGEST_STATED_MS)].sort()[0]
    : undefined;

  if (before?.stage === "waiting") {
    // Agents that ran side by side meet the same limit, and that counts once.
    if (reset === undefined || before.stated && reset <= before.until) return;
    return setHold(state, key, { ...before, detail, until: reset, stated: true });
  }
  const count = (before?.count ?? 0) + 1;
  const paused = later(at, backoffMs(PAUSES, count));
  const stated = reset !== undefined && (count <= MAX_BELIEVED_RESETS || reset >= paused);
  const tried = cause === "outage" && before !== undefined
    ? [...before.tried ?? [], position].slice(-MAX_REMEMBERED_PROBES)
    : undefined;
  const since = before?.since ?? at;
  const until = stated ? reset : paused;
  setHold(state, key, { cause, detail, since, until, stated, count, stage: "waiting", tried });
}

export function isDue(hold: Hold | undefined, at: Timestamp): hold is Hold {
  return hold?.stage === "waiting" && hold.until <= at;
}

/** Ends the wait of each of a worker's holds whose time has come. */
export function wakeHolds(state: Layer, worker: WorkerRecord, at: Timestamp): void {
  for (const { name, hold } of enginesOf(worker)) {
    if (!isDue(hold, at)) continue;
    const tried = standAside(state, worker, hold.tried ?? [], at) ? hold.tried : undefined;
    const key = { worker: worker.worker, engine: name };
    setHold(state, key, { ...hold, stage: hold.stated ? "open" : "probing", tried }, at);
  }
}

/** Notes that a dispatch starts or resumes an agent, which may make it the one probe. */
export function startProbe(state: Layer, dispatch: DispatchRecord): void {
  const { hold } = healthOf(state, dispatch);
  if (hold?.stage === "probing") setHold(state, dispatch, { ...hold, probe: dispatch.id });
}

/** Lets another dispatch probe, if this one was the probe and has ended without an answer. */
export function endProbe(state: Layer, id: DispatchId, at: Timestamp): void {
  const [key] = findEngines(state, ({ hold }) => hold?.probe === id);
  if (key) setHold(state, key, { ...healthOf(state, key).hold!, probe: undefined }, at);
}

/** Removes the holds of a worker's engines, and of those that share them, and forgets their failures. */
export function liftHolds(state: Layer, worker: string, at: Timestamp): void {
  for (const { name: engine } of enginesOf(tables.workerByName(state, worker))) {
    changeHealth(state, { worker, engine }, { failures: [] });
    liftHold(state, { worker, engine }, at);
  }
}

function liftHold(state: Layer, key: EngineKey, at: Timestamp): void {
  if (healthOf(state, key).hold !== undefined) setHold(state, key, undefined, at);
}

/** The hold that an engine on a preset takes over from the others on it. */
export function holdOfPreset(state: State, preset: Health["preset"]): Hold | undefined {
  if (preset === undefined) return undefined;
  return tables.workers.values(state).flatMap(enginesOf)
    .find((other) => other.preset === preset && other.hold?.cause === "usage_limit")?.hold;
}

/** Engines on one preset draw on one account, so they share a usage limit. An outage is not shared. */
function setHold(state: Layer, key: EngineKey, hold: Hold | undefined, freed_at?: Timestamp): void {
  const { preset, hold: before } = healthOf(state, key);
  const isShared = preset !== undefined && (hold ?? before)?.cause === "usage_limit";
  const sharing = isShared ? findEngines(state, (other) => other.preset === preset) : [key];
  for (const one of sharing) changeHealth(state, one, { hold }, freed_at);
}

/**
 * What looks like an outage can be the fault of the Work that is first in line. So Work that has
 * probed in vain lets other Work probe next, if there is any.
 */
function standAside(state: Layer, worker: WorkerRecord, tried: number[], at: Timestamp): boolean {
  const phase = { kind: "backoff", until: later(at, MINUTE_MS), cause: "engine_failed" } as const;
  return state.attempt(() => {
    for (const position of tried) {
      const work = tables.workAt(state, position);
      const hasWaited = work.phase.kind === "backoff" && work.phase.until <= at;
      if (work.phase.kind === "ready" || hasWaited) saveWork(state, { ...work, phase });
    }
    return hasQueuedWork(state, worker);
  }, (othersWait) => othersWait);
}

export type EngineFailure = Pick<ClaimCancellationOp, "detail" | "silent">;

/**
 * Notes that an engine failed, and says whether that looks like an outage. One Work that fails
 * again and again is more likely at fault itself, so it takes at least two to stop the worker. The
 * exception is an engine that is known to work, and now fails before its agent does anything.
 */
export function recordEngineFailure(
  state: Layer,
  work: WorkRecord,
  at: Timestamp,
  { detail, silent }: EngineFailure,
): "outage" | "isolated" {
  const key = tables.dispatchOfClaim(state, work.last_claim!);
  const engine = healthOf(state, key);
  const failures = [...engine.failures, work.id].slice(-MAX_ENGINE_FAILURES);
  const isStreak = failures.length === MAX_ENGINE_FAILURES;
  const isLastAttempt = work.attempts + 1 >= tables.queueOf(state).policy.retry.max_attempts;
  const isKnownToWork = engine.has_worked === true || engine.preset !== undefined;
  const outage = engine.paused === "engine_failures" || engine.hold?.cause === "outage" ||
    isStreak && new Set(failures).size > 1 ||
    silent === true && isKnownToWork && (isStreak || isLastAttempt);
  changeHealth(state, key, { failures });
  if (!outage) return "isolated";
  if (engine.paused !== undefined) return "outage";
  const probes = tables.formatOf(state) >= 5;
  if (probes) holdEngine(state, key, { cause: "outage", detail, position: work.position }, at);
  // Each probe may pay for an agent, so after a day they end and the engine waits for a person.
  if (!probes || isLasting(healthOf(state, key).hold!)) {
    changeHealth(state, key, { hold: undefined, paused: "engine_failures", pause_detail: detail });
  }
  return "outage";
}

/** Notes that an engine ran properly, which ends any run of failures, and a hold that was unsure. */
export function recordEngineSuccess(state: Layer, key: EngineKey, at: Timestamp): void {
  const { failures, has_worked, hold } = healthOf(state, key);
  if (failures.length > 0 || !has_worked) {
    changeHealth(state, key, { failures: [], has_worked: true });
  }
  // An agent can finish just after another has met the limit.
  const isLimited = hold?.cause === "usage_limit" && hold.stage === "waiting";
  if (!isLimited) liftHold(state, key, at);
}

/** Holds an engine whose model will be back by itself, and pauses one that needs a person. */
export function recordRefusal(
  state: Layer,
  key: EngineKey,
  { position }: WorkRecord,
  at: Timestamp,
  { cause, detail, retry_at }: NonNullable<SuspendOp["refusal"]>,
): void {
  if (cause === "usage_limit") {
    return holdEngine(state, key, { cause, detail, retry_at, position }, at);
  }
  if (healthOf(state, key).paused !== undefined) return;
  changeHealth(state, key, { paused: cause, pause_detail: detail });
}
