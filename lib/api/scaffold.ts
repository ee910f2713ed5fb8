import { dirname, join } from "node:path";
import { exists, storageError } from "../git/files.ts";
import type { EnginePreset } from "../protocol/types/mod.ts";
import { findProgram } from "../runtime/launchers/environment.ts";
import { openProject } from "../runtime/project.ts";
import { RepriseError } from "../protocol/errors.ts";
import { CONFIG_FILE, loadConfig } from "../workers/config.ts";
import { WORKERS_DIR } from "../workers/file.ts";
import { PRESETS } from "../workers/presets.ts";

/** What `init` did. */
export interface Scaffolded {
  /** The name of the first worker. */
  worker: string;
  written: string[];
  /** The files that were there already. */
  kept: string[];
}

const FIRST_WORKER = "task";

/** Writes a config and a first worker, and overwrites nothing. */
export async function scaffold(
  dir: string,
  { remote, engine }: { remote?: string; engine?: EnginePreset },
): Promise<Scaffolded> {
  // Opening the project checks the remote, before it is written anywhere.
  const { root, env } = await openProject(dir, { config: { remote } });
  if (
    remote !== undefined && exists(join(root, CONFIG_FILE)) && loadConfig(root).remote !== remote
  ) {
    throw new RepriseError(
      "config_invalid",
      `${CONFIG_FILE} exists, and does not name that remote`,
      'set "remote" there, or hand an existing local queue over with `reprise move`',
    );
  }
  const presets = Object.keys(PRESETS) as EnginePreset[];
  const chosen = engine ?? presets.find((name) => findProgram(name, env)) ?? presets[0]!;
  const result: Scaffolded = { worker: FIRST_WORKER, written: [], kept: [] };
  const files = {
    [CONFIG_FILE]: configText(remote),
    [`${WORKERS_DIR}/${FIRST_WORKER}.md`]: workerText(chosen),
  };
  for (const [name, text] of Object.entries(files)) {
    const path = join(root, name);
    const kept = exists(path);
    result[kept ? "kept" : "written"].push(name);
    if (kept) continue;
    try {
      Deno.mkdirSync(dirname(path), { recursive: true });
      Deno.writeTextFileSync(path, text, { createNew: true });
    } catch (error) {
      throw storageError(error, path);
    }
  }
  return result;
}

function configText(remote: string | undefined): string {
  return `{
  // A remote's name or a URL. Without one, this repository holds the queue.
  ${remote === undefined ? '// "remote": "origin",' : `"remote": ${JSON.stringify(remote)},`}

  // The first submission installs this. Later changes need \`reprise policy --apply\`.
  "policy": {
    "retry": { "max_attempts": 3, "backoff_ms": 30000 },
    "pools": { "default": { "concurrency": 16 } }
  }
}
`;
}

function workerText(engine: EnginePreset): string {
  return `---
engine: ${engine}
timeout-minutes: 20
max-activations: 20
tools:
  work-queue:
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

Do the task that the payload describes, in the repository that is checked out here.

Work in steps. After each step, save what you found and what is left as \`notes\`, and yield. You will
start afresh with those notes. When the task is done, save your answer as \`notes\`, and complete.

If the Work has a branch, commit your changes and deliver them before you finish.
`;
}
