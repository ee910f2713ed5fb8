import type { ForgeSubject, ObservationOp } from "../protocol/types/mod.ts";
import type { Forge } from "./port.ts";

const READINGS = {
  open: "pending",
  completed: "ready",
  merged: "ready",
  abandoned: "failed",
  closed: "failed",
} as const;

/** Reads an Issue or pull request that Work waits for. What cannot be read is never ready. */
export async function observe(
  forge: Forge,
  { kind, number, repository = forge.settings.repository }: ForgeSubject,
): Promise<ObservationOp["state"]> {
  const place = { repository, number };
  try {
    const issue = kind === "issue" ? await forge.issue(place) : undefined;
    // A pull request that was named as an Issue is still complete only once it is merged.
    return READINGS[(issue?.kind === "issue" ? issue : await forge.pullRequest(place)).state];
  } catch {
    return "unknown";
  }
}
