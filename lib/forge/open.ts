import { join } from "node:path";
import type { BranchForge } from "../ports/branch_forge.ts";
import type { ForgeSubject, ObservationOp } from "../protocol/types/mod.ts";
import type { ForgeOutputs } from "../ports/delivery.ts";
import { type Project, tokenOf } from "../project/project.ts";
import { directoryFiles } from "../store/files.ts";
import { branchForge } from "./branches.ts";
import { connectForge } from "./connect.ts";
import type { ForgeSettings } from "./locate.ts";
import { mirror } from "./mirror/mirror.ts";
import type { MirrorLedger } from "./mirror/pass.ts";
import { observe } from "./observe.ts";
import { forgeOutputs } from "./outputs.ts";
import type { Actions } from "./port.ts";

/** Everything that the runtime does on a forge. */
export interface ProjectForge {
  outputs: ForgeOutputs;
  branches: BranchForge;
  actions: Actions;
  /** It never throws. */
  observe(subject: ForgeSubject): Promise<ObservationOp["state"]>;
  /** One pass over the backing Issues, after any that is in progress. It never throws. */
  mirror(ledger: MirrorLedger): Promise<{ warnings: string[] }>;
}

/** The project's forge, under the publishing token. Nothing is sent until it is used. */
export function openForge(
  project: Project,
  settings: ForgeSettings,
): ProjectForge {
  const token = tokenOf(project, "PUBLISH");
  const forge = connectForge(settings, token);
  // What runs again soon anyway does not wait out a fault.
  const impatient = connectForge(settings, token, { readRetries: 0, maxPauseSeconds: -1 });
  const cache = directoryFiles(join(project.stateDir, "cache"));
  let lastPass = Promise.resolve({ warnings: [] as string[] });
  return {
    outputs: forgeOutputs(forge),
    branches: branchForge(forge, project.url),
    actions: forge.actions,
    observe: (subject) => observe(impatient, subject),
    mirror: (ledger) => lastPass = lastPass.then(() => mirror(impatient, ledger, cache)),
  };
}
