import type { Destinations } from "../../verify/delivery.ts";
import { openIndependentReader } from "../../verify/git/reader.ts";
import { ledgerReader } from "../../verify/ledger.ts";
import { branchForgeOf } from "../forge/branch_forge.ts";
import { forgeSettings } from "../forge/locate.ts";
import type { ProjectForge } from "../forge/mod.ts";
import type { Authority } from "../git/port.ts";
import { download } from "../git/reader.ts";
import { openPrograms } from "../host/programs.ts";
import { openWorkspaces } from "../host/workspace.ts";
import { actorName } from "../project/ledger.ts";
import {
  authorityOf,
  isOwnHost,
  type Project,
  readingCredential,
  tokenOf,
} from "../project/project.ts";
import { sha256 } from "../protocol/canonical.ts";
import { type Clock, systemClock } from "../protocol/clock.ts";
import { RepriseError } from "../protocol/errors.ts";
import { proposed } from "../queue/state/tables.ts";
import { openShelf } from "../repo/kept/shelf.ts";
import { openBranches } from "../repo/open.ts";
import type { Ledger } from "../store/ledger.ts";
import type { RunEvent } from "./events.ts";
import type { Runtime } from "./runtime.ts";

/** A runtime on real repositories. Disposing of it leaves the ledger open. */
export type ProjectRuntime = Runtime & AsyncDisposable & { forge?: ProjectForge };

interface RuntimeOptions {
  clock?: Clock;
  emit?(event: RunEvent): void;
  /** With false, only branches use the forge, and Octokit need not be loaded. */
  opensForge?: boolean;
}

/** Connects the stages to a project's repository, remote and forge. */
export async function openRuntime(
  project: Project,
  ledger: Ledger,
  { clock = systemClock, emit = () => {}, opensForge = true }: RuntimeOptions = {},
): Promise<ProjectRuntime> {
  const settings = forgeSettings(project);
  const forge = settings && opensForge
    ? {
      ...(await import("../forge/mod.ts")).openForge(project, settings),
      repository: settings.repository,
    }
    : undefined;
  const name = actorName(project);
  const fireSchedules = project.config.schedules &&
    (await import("../schedules/fire.ts")).scheduleFirer(project.config, { ledger, clock, name });
  // The verifier has its own reader and, for a remote, its own copy of the objects.
  const reader = await openIndependentReader(authorityOf(project, "verify", "QUEUE"), download);
  let readForge: Destinations["forge"] | undefined;
  const workspaces = openWorkspaces(project);
  const runtime: ProjectRuntime = {
    ledger,
    clock,
    emit,
    forge,
    name,
    fireSchedules,
    shared: project.url !== undefined,
    branches: openBranches(project, { forge: forge?.branches ?? branchForgeOf(project) }),
    shelf: project.url === undefined ? undefined : openShelf(project),
    async followPullRequests(): Promise<void> {
      if (await ledger.read((state) => proposed.first(state)) === undefined) return;
      await (await import("./pull_requests/follow.ts")).followPullRequests(project, runtime);
    },
    workspaces,
    programs: openPrograms(project, workspaces),
    destinations: {
      ledger: ledgerReader(reader, project.branch),
      async branch(item) {
        const { branchReadback } = await import("../../verify/branch.ts");
        const source = (repository?: string): Authority => branchSource(project, forge, repository);
        return branchReadback(source, download)(item);
      },
      async forge(item, of) {
        if (settings === undefined) throw noForge();
        const { forgeReadback } = await import("../../verify/forge.ts");
        return (readForge ??= forgeReadback(settings, tokenOf(project, "PUBLISH")))(item, of);
      },
    },
    [Symbol.asyncDispose]: () => reader.close(),
  };
  return runtime;
}

/** Readback only reads, so it takes the checkout's token where there is one. */
function branchSource(
  project: Project,
  forge: ProjectForge | undefined,
  repository?: string,
): Authority {
  const credential = readingCredential(project);
  if (repository === undefined) return authorityOf(project, "verify-branches", credential);
  if (forge === undefined) throw noForge();
  const url = forge.branches.repositoryUrl(repository);
  const env = isOwnHost(project, url) ? project.env : {};
  return authorityOf({ ...project, url, env }, `verify-${sha256(repository)}`, credential);
}

function noForge(): RepriseError {
  return new RepriseError("config_invalid", "This needs a forge, and the config names none");
}
