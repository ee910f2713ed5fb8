import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { Clock } from "../protocol/clock.ts";
import { definePolicy } from "../protocol/policy.ts";
import { timestamp } from "../protocol/time.ts";
import type { Config, Timestamp } from "../protocol/types/mod.ts";
import { unfinishedWorkOf } from "../queue/operations/schedule.ts";
import type { RequestParameters } from "../queue/request.ts";
import type { State } from "../queue/state/layer.ts";
import * as tables from "../queue/state/tables.ts";
import type { Ledger } from "../store/ledger.ts";
import { type Schedule, schedulesOf } from "./schedule.ts";
import { dueFiring } from "./standing.ts";

/** Starts the schedules that are new, and submits what is due. Resolves with the refusals. */
export type FireSchedules = () => Promise<RepriseError[]>;

type Step = Omit<RequestParameters["fire"], "policy">;

/** Fires the schedules of a config, as the producer with a name. */
export function scheduleFirer(
  config: Config,
  { ledger, clock, name }: { ledger: Ledger; clock: Clock; name: string },
): FireSchedules {
  const schedules = schedulesOf(config);
  const policy = definePolicy(config.policy);
  const actor = { role: "producer", id: name } as const;
  const send = async (step: Step): Promise<RepriseError[]> => {
    try {
      const parameters = { ...step, policy };
      await ledger.request({ id: clock.nonce(), actor, kind: "fire", parameters });
      return [];
    } catch (error) {
      // One schedule that cannot fire must not stop the other Work. It stays due.
      if (!isRepriseError(error)) throw error;
      const message = `Schedule ${step.name} cannot fire: ${error.message}`;
      return [new RepriseError(error.code, message, error.hint)];
    }
  };
  return async () => {
    const now = timestamp(clock.now());
    const steps = await ledger.read((state) => schedules.flatMap((one) => stepOf(state, one, now)));
    return (await Promise.all(steps.map(send))).flat();
  };
}

function stepOf(state: State, schedule: Schedule, now: Timestamp): Step[] {
  const { name } = schedule;
  const record = tables.schedules.get(state, name);
  if (record === undefined) return [{ name }];
  if (unfinishedWorkOf(state, record) !== undefined) return [];
  const time = dueFiring(state, schedule, now);
  return time === undefined ? [] : [{ name, firing: { time, work: schedule.workAt(time) } }];
}
