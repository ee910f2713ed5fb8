import { enter } from "../host/presence.ts";
import { isRepriseError, type RepriseError } from "../protocol/errors.ts";
import { assertSchema } from "../protocol/validate.ts";
import * as tables from "../queue/state/tables.ts";
import { poolNames } from "../queue/views/inputs.ts";
import { openRuntime } from "../run/assemble.ts";
import { type RunEvent, warn } from "../run/events.ts";
import { retryPauseMs } from "../run/luck.ts";
import { supervise } from "../run/supervisor/supervisor.ts";
import type { Method, QueueContext } from "./context.ts";
import { launcherSource } from "./workers.ts";

/** How long a finished activation waits for a remote that does not answer, before the run fails. */
const RUN_OUTAGE_MS = 15_000;
const WATCH_OUTAGE_MS = 900_000;

const COUNTS = {
  properties: {
    jobs: { type: "integer", minimum: 1 },
    checkJobs: { type: "integer", minimum: 1 },
    maxActivations: { type: "integer", minimum: 0 },
  },
};

export const run: Method<"run"> = async (context, options = {}) => {
  const { project, ledger, clock } = context;
  assertSchema(COUNTS, options, "", "input_invalid");
  const launchers = launcherSource(context);
  // A broken worker file is reported before anything is written.
  launchers();
  // Thrown in the middle of a stage, a listener's error would leave Claims open with no run.
  const broken = new AbortController();
  const guarded = <T>(listener?: (news: T) => void) => (news: T): void => {
    try {
      listener?.(news);
    } catch (error) {
      broken.abort(error);
    }
  };
  const emit = guarded(options.onEvent);
  const signal = AbortSignal.any([broken.signal, options.signal ?? []].flat());
  if (!options.watch) await ledger.refresh();
  else if (!await awaitRemote(context, emit, signal)) {
    broken.signal.throwIfAborted();
    return { activations: 0, failures: 0, interrupted: true, stops: [] };
  }
  ledger.assertWritable();
  for await (const doubt of doubtsOf(context, options.pool)) emit({ type: "warning", ...doubt });
  await using runtime = await openRuntime(project, ledger, { clock, emit });
  runtime.onActivity = options.onActivity && guarded(options.onActivity);
  const presence = enter(project.stateDir, clock.nonce());
  const { outageMs } = ledger;
  ledger.outageMs = options.watch ? WATCH_OUTAGE_MS : RUN_OUTAGE_MS;
  if (options.watch) ledger.onOutage = (error) => emit(outageWarning(error));
  const impatient = (): number => ledger.outageMs = outageMs;
  signal.addEventListener("abort", impatient);
  const warner = (problem: unknown): void => warn(runtime, problem);
  context.runWarners.add(warner);
  try {
    const report = await supervise(runtime, presence, launchers, { ...options, signal });
    broken.signal.throwIfAborted();
    return report;
  } finally {
    signal.removeEventListener("abort", impatient);
    impatient();
    ledger.onOutage = undefined;
    presence.leave();
    await ledger.notices.finish();
    context.runWarners.delete(warner);
  }
};

/** A watch may start before the network or a disk is there. False means that it was stopped first. */
async function awaitRemote(
  { ledger, clock }: QueueContext,
  emit: (event: RunEvent) => void,
  signal: AbortSignal,
): Promise<boolean> {
  for (let tries = 1;; tries++) {
    try {
      await ledger.refresh();
      return true;
    } catch (error) {
      if (!isRepriseError(error, "remote_unreachable")) throw error;
      if (tries === 1) emit(outageWarning(error));
    }
    await clock.sleep(retryPauseMs(tries), signal);
    if (signal.aborted) return false;
  }
}

function outageWarning({ code, message }: RepriseError): RunEvent {
  return { type: "warning", code, message, hint: "the watch keeps trying" };
}

/** What the person who starts a run may have got wrong. */
async function* doubtsOf(
  context: QueueContext,
  pool: string | undefined,
): AsyncGenerator<{ message: string; hint?: string }> {
  const { project, ledger } = context;
  if (pool !== undefined) {
    const local = launcherSource(context)().map(({ worker }) => worker.deployment.pool);
    const known = new Set([...await ledger.read(poolNames), ...local]);
    const message = `No worker or Work is in pool ${JSON.stringify(pool)}`;
    const hint = known.size === 0 ? undefined : `the pools are ${[...known].join(", ")}`;
    if (!known.has(pool)) yield { message, hint };
  }
  // Only the ledger's policy binds, and nobody should go to bed believing in the config's limit.
  const inForce = await ledger.read((state) => tables.queue.get(state)?.policy.limits);
  for (const name of ["tokens_per_day", "cost_per_day"] as const) {
    const wanted = project.config.policy?.limits?.[name];
    if (inForce === undefined || wanted === undefined || wanted === inForce[name]) continue;
    const message = `The config's ${name} of ${wanted} is not in force: ` +
      `the queue has ${inForce[name] ?? "no such limit"}`;
    yield { message, hint: "reprise policy --apply" };
  }
}
