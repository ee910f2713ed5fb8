/** Prepares a runner for a sandbox, which needs user namespaces. @module */

import type { FileWorker } from "../../workers/file.ts";
import type { Node } from "./steps.ts";

/** Only a machine that is discarded after the job is changed. Under act it is someone's own. */
const IS_DISPOSABLE = "runner.environment == 'github-hosted' && runner.os == 'Linux' && !env.ACT";

const ALLOW_NAMESPACES = `setting=kernel.apparmor_restrict_unprivileged_userns
[ "$(sysctl --values --ignore "$setting")" != 1 ] || sudo sysctl --write "$setting=0"
`;

/** The steps that let a worker's sandbox start. Ubuntu 24.04 and later forbid it by default. */
export function prepareSandbox({ engine }: FileWorker): Node[] {
  if (engine.preset !== "codex") return [];
  return [{ name: "Allow user namespaces", if: IS_DISPOSABLE, run: ALLOW_NAMESPACES }];
}
