/** The report: what the ledger tells, and what the targets add to that. @module */

import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import { parseTime, timestamp } from "../protocol/time.ts";
import type { Timestamp } from "../protocol/types/mod.ts";
import { reportOf, type TargetHistory } from "../queue/views/report.ts";
import { type Method, type QueueContext, view } from "./context.ts";
import type { Report } from "./replies.ts";

const DEFAULT_LIMIT = 30;
const UNIT_MS = { m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

export const report: Method<"report"> = async (context, options = {}) => {
  const { limit = DEFAULT_LIMIT, changes = true } = options;
  const since = options.since === undefined
    ? undefined
    : parseSince(options.since, context.clock.now());
  const { targets, ...told } = await view(
    context,
    (state, now) => reportOf(state, now, { since, limit }),
  );
  const whole: Report = { ...told, unchecked: [], total_unchecked: 0, warnings: [] };
  for (const target of changes ? targets : []) {
    await addTarget(context, whole, target).catch((error) => {
      if (!isRepriseError(error)) throw error;
      whole.warnings.push(`Cannot read ${target.branch}: ${error.message}`);
    });
  }
  whole.total_unchecked = whole.unchecked.length;
  return { ...whole, unchecked: whole.unchecked.slice(0, limit) };
};

function parseSince(text: string, nowMs: number): Timestamp {
  const [, count, unit] = /^(\d{1,6}) ?([mhdw])$/.exec(text) ?? [];
  const spanMs = Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS];
  if (unit !== undefined) return timestamp(Math.max(0, nowMs - spanMs));
  try {
    if (/\d:\d\d.*(z|[+-]\d\d:?\d\d)$/i.test(text)) return parseTime(text, "since");
    const local = Temporal.PlainDateTime.from(text).toZonedDateTime(Temporal.Now.timeZoneId());
    return timestamp(Math.max(0, local.epochMilliseconds));
  } catch {
    const forms = "8h, 3d, 2027-01-01, 2027-01-01T18:00 or 2027-01-01T18:00Z";
    throw new RepriseError("input_invalid", `since must be like ${forms}`);
  }
}

/** Gives each listed landing on the target its size, and finds the commits that came another way. */
async function addTarget(
  { project }: QueueContext,
  { since, finished, unchecked }: Report,
  { branch, first_submitted, landings }: TargetHistory,
): Promise<void> {
  const { openHome } = await import("../repo/destination.ts");
  const { readTarget } = await import("../repo/diff/target_log.ts");
  const landedBy = new Map(landings.map(({ commit, id }) => [commit, id]));
  const listed = finished.filter(({ id, landed }) => landedBy.get(landed?.commit ?? "") === id);
  const home = await openHome(project);
  const place = await home.remoteBranchOf(branch) ?? { destination: home, branch };
  const { commits, files } = await readTarget(
    place.destination,
    place.branch,
    // What the target held before Reprise was given any Work for it is not news.
    Math.max(Date.parse(since), Date.parse(first_submitted)),
    landings,
    listed.map(({ landed }) => landed!.commit),
  );
  for (const work of listed) {
    const changed = files.get(work.landed!.commit);
    const sum = (key: "added" | "deleted"): number =>
      changed!.reduce((total, file) => total + (file[key] ?? 0), 0);
    if (changed) {
      work.size = { files: changed.length, added: sum("added"), deleted: sum("deleted") };
    }
  }
  for (const commit of commits) unchecked.push({ branch, ...commit });
}
