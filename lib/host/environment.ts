/** The variables that a worker's programs get, and where on the PATH they are. @module */

import { statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Variables } from "../agents/preset.ts";
import { presetOf } from "../agents/presets.ts";
import { orNothing } from "../protocol/errors.ts";
import type { Engine } from "../workers/engine.ts";

/** These name the certificates that a company's proxy signs with. A sandbox shows their files. */
export const CERTIFICATE_VARIABLES = [
  ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"],
  ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "AWS_CA_BUNDLE"],
].flat();

export const PROXY_VARIABLE = /^(HTTPS?|ALL|NO)_PROXY$/i;

/** What programs need in order to run at all. */
const BASELINE = new RegExp(
  "^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_\\w+|TMPDIR|NO_COLOR|DENO_DIR|" +
    `XDG_(CACHE|CONFIG|DATA|STATE)_HOME|${CERTIFICATE_VARIABLES.join("|")}|` +
    "SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|TEMP|TMP|USERPROFILE|(LOCAL)?APPDATA)$",
  "i",
);

/** The variables that an agent gets: the baseline, the proxy, and those that its worker file names. */
export function scrubbed(env: Variables, named: string[] = []): Record<string, string> {
  const kept = ([name, value]: [string, string | undefined]): boolean =>
    value !== undefined &&
    (BASELINE.test(name) || PROXY_VARIABLE.test(name) || named.includes(name));
  return Object.fromEntries(Object.entries(env).filter(kept)) as Record<string, string>;
}

/** The variables of an engine. A preset also gets its program's settings. */
export function engineEnvironment(env: Variables, engine: Engine): Record<string, string> {
  if (engine.preset === undefined) return scrubbed(env, engine.env);
  const { takes, keys } = presetOf(engine.preset);
  const own = Object.keys(env).filter((name) => takes(name, env));
  // A secret that a workflow names and nobody set is empty, and would hide another key.
  const unset = keys.filter((name) => env[name] === "");
  return scrubbed(env, [...own, ...engine.env].filter((name) => !unset.includes(name)));
}

/** The file that a program's name stands for. A relative path can only be judged in the checkout. */
export function findProgram(program: string, env: Variables): string | undefined {
  if (/[\\/]/.test(program) && !isAbsolute(program)) return program;
  const windows = Deno.build.os === "windows";
  const directories = isAbsolute(program) ? [""] : (env.PATH ?? env.Path ?? "").split(delimiter);
  const endings = windows ? [...(env.PATHEXT ?? ".EXE").split(";"), ""] : [""];
  return directories.flatMap((dir) => endings.map((ending) => join(dir, program + ending)))
    .find((path) => {
      const stat = orNothing(() => statSync(path));
      return stat?.isFile() && (windows || (stat.mode & 0o111) !== 0);
    });
}
