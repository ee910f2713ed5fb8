/**
 * Lends the user's login to a preset's program in a sandbox. A refresh token works once, so whoever
 * uses a copy of one logs the user out. A sandbox therefore gets only a token that expires, and the
 * user's own program renews the login where it lies. Reprise never writes it.
 *
 * @module
 */
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "jsonc-parser";
import { fieldsOf } from "../../agents/events.ts";
import { given, type Loan, type Preset, type Variables } from "../../agents/preset.ts";
import { presetOf } from "../../agents/presets.ts";
import type { Project } from "../../project/project.ts";
import { systemClock } from "../../protocol/clock.ts";
import { orNothing } from "../../protocol/errors.ts";
import { findProgram } from "../environment.ts";
import { tryLock } from "../presence.ts";
import { homeOf } from "./visible.ts";

type Machine = Pick<Project, "env">;

/** The programs renew a token only in its last five minutes. */
const RENEW_BEFORE_MS = 240_000;
const COMMAND_TIMEOUT_MS = 120_000;
const LOCK_POLL_MS = 100;

/** The part of the user's login that a sandbox may have, as it is now. */
export async function findLogin({ env }: Machine, name: string): Promise<Loan | undefined> {
  const preset = presetOf(name);
  return await preset.login.lend({
    os: Deno.build.os,
    env,
    home: homeOf({ env }),
    dir: directoryOf(preset, env),
    json: (path) => fieldsOf(orNothing(() => parse(readFileSync(path, "utf8")))),
    ask: (command) => ask(env, command),
  });
}

/** The same, renewed if it is about to expire. One that could not be renewed is returned too. */
export async function borrowLogin(machine: Project, name: string): Promise<Loan | undefined> {
  const { renew } = presetOf(name).login;
  const first = await findLogin(machine, name);
  if (renew === undefined || !expiresWithin(first, RENEW_BEFORE_MS)) return first;

  // The workspaces of all the user's clones lie in this directory.
  using _lock = await lock(join(dirname(machine.workspaceDir), `.${name}-login`));
  const second = await findLogin(machine, name);
  if (!expiresWithin(second, RENEW_BEFORE_MS)) return second;
  await ask(machine.env, [name, ...renew]);
  return await findLogin(machine, name);
}

/** What to say of a login that is still expired. */
export function notRenewed({ env }: Machine, name: string): string {
  const remedy = presetOf(name).login.remedy(env);
  return `${name}'s login has expired and could not be renewed. If that lasts, ${remedy}`;
}

/** Whether a loan has run out, or will have after `ms`. */
export function expiresWithin(loan: Loan | undefined, ms: number): boolean {
  return (loan?.expiresAtMs ?? Infinity) <= Date.now() + ms;
}

/** The directory of a preset's program, for a process with these variables. */
export function directoryOf({ home }: Preset, env: Variables): string {
  return env[home.variable] || join(homeOf({ env }), home.dir);
}

async function ask(env: Variables, [name, ...args]: string[]): Promise<string | undefined> {
  const program = findProgram(name!, env);
  if (program === undefined) return undefined;
  const { success, stdout } = await new Deno.Command(program, {
    args,
    // In the repository it would follow settings that an agent may have written.
    cwd: homeOf({ env }),
    env: given(env),
    clearEnv: true,
    // A Ctrl-C in the middle of a renewal would lose the new refresh token.
    detached: true,
    signal: AbortSignal.timeout(COMMAND_TIMEOUT_MS),
  }).output();
  return success ? new TextDecoder().decode(stdout).trim() : undefined;
}

async function lock(path: string): Promise<Disposable> {
  Deno.mkdirSync(dirname(path), { recursive: true });
  let file: Disposable | undefined;
  while (!(file = tryLock(path))) await systemClock.sleep(LOCK_POLL_MS);
  return file;
}
