import { dirname, join } from "node:path";
import { presetOf, PRESETS } from "../agents/presets.ts";
import { forgeSettings } from "../forge/locate.ts";
import { exists, ifPresent, onDiskNow } from "../git/files.ts";
import { findProgram } from "../host/environment.ts";
import { openProject, type Project } from "../project/project.ts";
import { ignoredFiles, unusedQueue, type Warning } from "../project/sharing.ts";
import { type ErrorCode, isRepriseError, RepriseError } from "../protocol/errors.ts";
import { CONFIG_FILE } from "../protocol/names.ts";
import { SCHEMAS } from "../protocol/shapes.ts";
import type { EnginePreset } from "../protocol/types/mod.ts";
import { originsDefault, ownSetting } from "../repo/own.ts";
import { hasLogin, workerProblems } from "../run/launchers/readiness.ts";
import { loadConfig } from "../workers/config.ts";
import { defineEngine } from "../workers/engine.ts";
import { loadWorker, WORKERS_DIR } from "../workers/file.ts";
import { invalidWorker } from "../workers/worker.ts";
import { offerChecks, type Offered } from "./offers.ts";
import { SKILL } from "./skill.ts";

/** What `init` did. */
export interface Scaffolded {
  /** The name of the first worker. */
  worker: string;
  /** Where its Work would usually land, if the repository is a clone. */
  target?: string;
  written: string[];
  /** The files that were there already. */
  kept: string[];
  /** What keeps the first worker from running as asked, on this machine. */
  problems: { code: ErrorCode; message: string; hint?: string }[];
  /** The setup and the check in a worker that was written, if the repository has a manifest. */
  offered?: Offered;
  /** What would keep other clones from sharing this queue, or those two from working. */
  warnings: Warning[];
}

/** What to write besides the usual files. */
export interface ScaffoldOptions {
  remote?: string;
  engine?: EnginePreset;
  skill?: boolean;
  /** Also writes a reviewer, which a new first worker then names. */
  review?: boolean;
}

const FIRST_WORKER = "task";
const REVIEWER = "critic";
const WORKER_FILE = `${WORKERS_DIR}/${FIRST_WORKER}.md`;
const SCHEMAS_DIR = ".reprise/schemas";

/** Writes a config, a first worker and their schemas. Only a stale schema is overwritten. */
export async function scaffold(
  dir: string,
  { remote, engine, skill, review }: ScaffoldOptions,
): Promise<Scaffolded> {
  // Opening the project checks the remote, before it is written anywhere.
  const project = await openProject(dir, { config: { remote } });
  const { root } = project;
  const has = (name: string): boolean => exists(join(root, name));
  if (remote !== undefined && has(CONFIG_FILE) && loadConfig(root).remote !== remote) {
    const message = `${CONFIG_FILE} exists, and does not name that remote`;
    const hint = 'set "remote" there, or hand an existing local queue over with `reprise move`';
    throw new RepriseError("config_invalid", message, hint);
  }
  const offer = has(WORKER_FILE) ? undefined : await offerChecks(project);
  const presets = Object.keys(PRESETS);
  const installed = presets.filter((name) => findProgram(name, project.env));
  const preset = engine ?? await firstReady(project, installed) ?? installed[0] ?? presets[0]!;
  const files: Record<string, string> = {
    [CONFIG_FILE]: configText(remote, await offerForge(project)),
    [WORKER_FILE]: workerText(preset, offer?.text ?? "", review),
    [`${SCHEMAS_DIR}/config.json`]: `${JSON.stringify(SCHEMAS.config, null, 2)}\n`,
    [`${SCHEMAS_DIR}/worker.json`]: `${JSON.stringify(SCHEMAS.worker, null, 2)}\n`,
  };
  if (review) {
    // Another model is less likely to share the blind spots of the first.
    const other = await firstReady(project, installed.filter((name) => name !== preset));
    files[`${WORKERS_DIR}/${REVIEWER}.md`] = reviewerText(other ?? preset);
  }
  if (skill) files[`${presetOf(preset).skills}/reprise/SKILL.md`] = SKILL;
  const written = Object.keys(files).filter((name) => write(root, name, files[name]!));
  const kept = Object.keys(files).filter((name) => !written.includes(name));
  const problems = (await findProblems(project, engine))
    .map(({ code, message, hint }) => ({ code, message, hint }));
  const warnings = [
    written.includes(CONFIG_FILE) && unusedQueue(project),
    review && kept.includes(WORKER_FILE) &&
    { message: `${WORKER_FILE} was left as it is`, hint: `have \`review: ${REVIEWER}\` there` },
    await ignoredFiles(project),
    ...offer?.warnings ?? [],
  ].filter((warning) => !!warning);
  const target = await originsDefault(project).catch(() => undefined);
  const offered = offer?.offered;
  return { worker: FIRST_WORKER, target, written, kept, problems, offered, warnings };
}

/** False means that the file was there, and stays. */
function write(root: string, name: string, text: string): boolean {
  const path = join(root, name);
  return onDiskNow(path, () => {
    const found = ifPresent(() => Deno.readTextFileSync(path));
    if (name.startsWith(SCHEMAS_DIR) ? found === text : found !== undefined) return false;
    Deno.mkdirSync(dirname(path), { recursive: true });
    // A cloned repository could hold a link here, and nothing may be written through it.
    if (found !== undefined) Deno.removeSync(path);
    Deno.writeTextFileSync(path, text, { createNew: true });
    return true;
  });
}

/** Comments for the config that need only be uncommented, if the remote may be on another forge. */
async function offerForge(project: Project): Promise<string> {
  try {
    const url = project.url ?? await ownSetting(project, "remote.origin.url");
    if (forgeSettings({ config: {}, url }) !== undefined) return "";
    const forge = forgeSettings({ config: { forge: { kind: "gitea" } }, url });
    return `
  // For pull requests on Gitea. GitHub Enterprise has the kind "github", and its API at /api/v3.
  // "forge": ${JSON.stringify(forge, null, 1).replace(/\s*\n\s*/g, " ")},
`;
  } catch (error) {
    // There is no remote, it is a path, or this machine has no Git.
    if (!isRepriseError(error)) throw error;
    return "";
  }
}

async function firstReady(project: Project, presets: string[]): Promise<string | undefined> {
  for (const name of presets) if (await hasLogin(project, defineEngine(name))) return name;
}

async function findProblems(project: Project, wanted?: EnginePreset): Promise<RepriseError[]> {
  try {
    const worker = loadWorker(project.root, FIRST_WORKER);
    if (wanted === undefined || worker.engines.some(({ preset }) => preset === wanted)) {
      return await workerProblems(project, worker);
    }
    return [invalidWorker(`${WORKER_FILE} has another engine`, `set \`engine: ${wanted}\` there`)];
  } catch (error) {
    if (!isRepriseError(error)) throw error;
    return [error];
  }
}

function configText(remote: string | undefined, forge: string): string {
  return `{
  "$schema": "./schemas/config.json",

  // A remote's name or a URL. Without one, this repository holds the queue.
  ${remote === undefined ? '// "remote": "origin",' : `"remote": ${JSON.stringify(remote)},`}
${forge}
  // The first submission installs this. Later changes need \`reprise policy --apply\`.
  "policy": {
    "retry": { "max_attempts": 3, "backoff_ms": 30000 },
    "pools": { "default": { "concurrency": 16 } }
  }
}
`;
}

function reviewerText(engine: EnginePreset): string {
  return `---
# yaml-language-server: $schema=../schemas/worker.json
engine: ${engine}
timeout-minutes: 10
max-activations: 10
max-send-backs: 2
tools:
  work-queue:
    without: [work_queue_submit, work_queue_dispatch_next, work_queue_explain, work_queue_wait]
---

Review the change as a careful maintainer of this repository would. Its checks have passed, so look
for what they miss: a task that is only partly done, a mistake that no test covers, code that is
written to satisfy the tests, and changes that the task did not call for.

Send it back only for what must change before it lands, and say exactly what that is.
`;
}

function workerText(engine: EnginePreset, offeredKeys: string, review = false): string {
  return `---
# yaml-language-server: $schema=../schemas/worker.json
engine: ${engine}
timeout-minutes: 20
max-activations: 20
${offeredKeys}${review ? `review: ${REVIEWER}\n` : ""}tools:
  work-queue:
    # Take a name off this list to give the agent that tool.
    without: [work_queue_submit, work_queue_dispatch_next, work_queue_explain, work_queue_wait]
    result:
      schema:
        type: object
        additionalProperties: false
        required: [notes]
        properties:
          notes: { type: string, maxLength: 8000 }
safe-outputs:
  push-to-pull-request-branch:
---

Do the task in the repository that is checked out here, and follow that repository's conventions.

If the task calls for changes, test them, commit them and deliver them.

Before you finish, save \`notes\`. When the task is done, they are what a person reads about it: start
with two sentences on what you did or found, then say what you assumed or left out. When you yield,
they are all that you will remember.
`;
}
