/** Lends the user's login to a preset's program in a sandbox, and nothing else of its settings. @module */

import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import { remove } from "../../git/remove.ts";
import type { Project } from "../../project/project.ts";
import type { Engine } from "../../workers/engine.ts";
import { PRESETS } from "../../workers/presets.ts";
import { PROVIDERS } from "../../workers/providers.ts";
import type { HomeEntry } from "./plan.ts";
import { homeOf, realPath } from "./visible.ts";

const MAX_LOGIN_BYTES = 65_536;

/** The login that a program with this home needs. One that has a key needs none. */
export function loginFor(
  machine: Pick<Project, "env">,
  { preset }: Engine,
  home: string,
): HomeEntry | undefined {
  if (preset === undefined || PRESETS[preset].env.some((name) => machine.env[name])) return;
  const { dir, variable, file, isRenewed } = PROVIDERS[preset].login;
  const from = realPath(join(machine.env[variable] || join(homeOf(machine), dir), file));
  if (from === undefined) return;
  return { from, to: join(home, dir, file), kind: isRenewed ? "link" : "copy" };
}

/**
 * Takes a login out of the workspace, which may be kept or travel. A program that renews its login
 * by renaming a file has replaced the link, and the user needs that file.
 */
export function returnLogin({ from, to, kind }: HomeEntry): void {
  if (realPath(dirname(to)) !== dirname(to)) return;
  const stat = lstatSync(to, { throwIfNoEntry: false });
  if (kind === "link" && stat?.isFile() && stat.size > 0 && stat.size <= MAX_LOGIN_BYTES) {
    // It is written in place, because other sandboxes have this very file mounted.
    Deno.writeFileSync(from, Deno.readFileSync(to));
  }
  remove(to);
}
