/** Finds a target on its forge. A local queue has one too, if the target is like `origin/main`. @module */

import { forgeSettings } from "../../forge/locate.ts";
import type { Forge, PullStanding } from "../../forge/port.ts";
import { type Project, tokenOf } from "../../project/project.ts";
import { RepriseError } from "../../protocol/errors.ts";
import { openHome } from "../../repo/destination.ts";

/** A target, as its forge knows it. */
export interface ForgeTarget {
  forge: Forge;
  /** The target's name there. */
  base: string;
  /** The user's remote for it, if the queue is local. */
  remote?: string;
}

/** Undefined if the target is a local branch, or its remote has no known forge. Nothing is sent. */
export async function targetOnForge(
  project: Project,
  target: string,
): Promise<ForgeTarget | undefined> {
  const home = await openHome(project);
  const there = await home.remoteBranchOf(target);
  const url = project.url ?? there?.destination.client.url;
  const settings = url && forgeSettings({ config: project.config, url });
  if (!settings) return undefined;
  const { connectForge } = await import("../../forge/mod.ts");
  // Whoever asks can do without an answer, or asks again soon.
  const impatient = { readRetries: 0, maxPauseSeconds: -1 };
  return {
    forge: connectForge(settings, tokenOf(project, "PUBLISH"), impatient),
    base: there?.branch ?? target,
    remote: home.isLocal ? there?.remote : undefined,
  };
}

/** Closes the pull request of Work that has ended, unless it has too. Returns the state that it had. */
export async function closePullRequest(
  project: Project,
  target: string,
  number: number,
): Promise<PullStanding["state"]> {
  const { forge } = await targetOnForge(project, target) ?? {};
  if (forge === undefined) throw noForgeFor(target);
  const { state } = await forge.pulls.standing(number);
  if (state === "open") await forge.pulls.close(number);
  return state;
}

/** The refusal to land through a pull request where there is nothing to open one on. */
export function noForgeFor(target: string): RepriseError {
  return new RepriseError(
    "config_invalid",
    `Cannot land on "${target}" through a pull request: it is on no forge that Reprise knows`,
    'name a remote\'s branch, such as origin/main, and unless that is on github.com, set "forge" ' +
      "in .reprise/config.jsonc",
  );
}
