/** What a command learns from the GitHub Actions job that it runs in. @module */

import { join } from "node:path";
import { locateRepository } from "../git/locate.ts";
import { isHttpUrl } from "../git/remote/url.ts";
import { RepriseError } from "../protocol/errors.ts";
import type { ActionsRun, Config } from "../protocol/types/mod.ts";
import { openProject, type Project } from "../project/project.ts";
import { loadConfig } from "../workers/config.ts";
import { ENGINE_VARIABLE_PREFIX } from "./names.ts";

/** The attempt that the job belongs to. It is never taken from a file, which a re-run inherits. */
export function currentRun(env: Project["env"]): ActionsRun | undefined {
  if (env.GITHUB_RUN_ID === undefined) return undefined;
  const need = (name: string, form: RegExp): string => {
    if (form.test(env[name] ?? "")) return env[name]!;
    throw new RepriseError("config_invalid", `${name} is not what GitHub Actions sets it to`);
  };
  const count = /^[1-9]\d{0,14}$/;
  need("RUNNER_TEMP", /./);
  return {
    kind: "actions",
    repository: need("GITHUB_REPOSITORY", /^[\w.-]+\/[\w.-]+$/),
    run_id: Number(need("GITHUB_RUN_ID", count)),
    attempt: Number(need("GITHUB_RUN_ATTEMPT", count)),
  };
}

/**
 * The project as a job sees it. The queue is in the repository that was checked out, whatever the
 * config calls that on people's machines, because the job's token is for that repository alone.
 */
export async function jobProject(dir: string, jobEnv: Project["env"]): Promise<Project> {
  const { workTree, gitDir } = locateRepository(dir);
  const saved = loadConfig(workTree ?? gitDir);
  const config: Config = { ...saved, remote: "origin", forge: saved.forge ?? { kind: "github" } };
  const passed = Object.entries(jobEnv)
    .filter(([name, value]) => name.startsWith(ENGINE_VARIABLE_PREFIX) && value)
    .map(([name, value]) => [name.slice(ENGINE_VARIABLE_PREFIX.length), value]);
  const project = await openProject(dir, {
    config,
    env: { ...jobEnv, ...Object.fromEntries(passed) },
  });
  if (!isHttpUrl(project.url!)) {
    throw new RepriseError("remote_invalid", "In a job, origin must be an HTTP(S) remote");
  }
  // A runner empties this directory for each job, so nothing that an agent's job left is believed.
  const temp = join(jobEnv.RUNNER_TEMP!, "reprise");
  return { ...project, stateDir: join(temp, "state"), workspaceDir: join(temp, "workspaces") };
}
