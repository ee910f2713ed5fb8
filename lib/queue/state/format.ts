import { NEWEST_FORMAT, upgradeRequired } from "../../protocol/formats.ts";
import type { Deployment, Format } from "../../protocol/types/mod.ts";
import type { State } from "./layer.ts";
import { queue } from "./tables.ts";

/** The queue's format, which only ever rises. A queue that does not exist yet has the newest. */
export function formatOf(state: State): Format {
  const record = queue.get(state);
  return record === undefined ? NEWEST_FORMAT : record.format ?? 4;
}

/** Refuses a feature, such as "A check", on a queue whose format is older than it needs. */
export function assertFormat(state: State, needed: Format, feature: string): void {
  const format = formatOf(state);
  if (format < needed) throw upgradeRequired(format, feature);
}

/** A deployment as a queue can record it. Nobody asked for `preset`, so an older one goes without. */
export function deploymentIn(format: Format, deployment: Deployment): Deployment {
  return format >= 5 ? deployment : { ...deployment, preset: undefined };
}
