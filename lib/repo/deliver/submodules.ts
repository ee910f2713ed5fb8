/** Refuses a push that points to a commit of another repository which a clone could not fetch. @module */

import { isAbsolute, join, posix, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { exists } from "../../git/files.ts";
import { formatOf, SUBMODULE_MODE } from "../../git/objects/format.ts";
import type { Oid } from "../../git/port.ts";
import { readSettings, type Setting } from "../../git/program.ts";
import { isPath, printable } from "../../git/remote/url.ts";
import { nestedRefusal, refusal } from "../../outputs/push/limits.ts";
import { isOwnHost, tokenOf } from "../../project/project.ts";
import { clientOf, type Destination } from "../destination.ts";
import type { Checked } from "../lfs/push.ts";
import { ownSetting } from "../own.ts";
import { distinct, type Repository, scratchRepository } from "../repository.ts";

const GITMODULES = ".gitmodules";
const RELATIVE = /^\.\.?\//;
const LACKS_COMMIT =
  /not our ref|unadvertised object|couldn't find remote ref|transport '.*' not allowed/;
const ANONYMOUS: Setting[] = [
  ["credential.helper", ""],
  ["http.extraHeader", ""],
  ["http.followRedirects", "false"],
];

/** Throws `push_refused` unless each submodule that the push adds, moves or redirects can be fetched. */
export async function assertSubmodules(
  { destination, claimRepo, checkout, commit, changes }: Checked,
): Promise<void> {
  const moved = changes.filter(({ modes }) => modes.at(-1) === SUBMODULE_MODE);
  const isRedirected = changes.some(({ path }) => path === GITMODULES);
  if (moved.length === 0 && !isRedirected) return;
  const before = await urlsAt(claimRepo, checkout.tip ?? checkout.commit);
  const urls = await urlsAt(claimRepo, commit);
  for (const { path, mode, blob: pinned } of await claimRepo.filesOf(commit)) {
    const url = urls.get(path);
    const isChanged = moved.some((change) => change.path === path && change.blob === pinned) ||
      isRedirected && url !== before.get(path);
    if (mode !== SUBMODULE_MODE || !isChanged) continue;
    if (url === undefined) throw nestedRefusal(path);
    let fault: string | undefined;
    for (const place of await placesOf(destination, url)) {
      fault = await whyNotAt(destination, place, pinned, [...before.values()]);
      if (fault === undefined) break;
    }
    if (fault === undefined) continue;
    const name = JSON.stringify(path);
    throw refusal(`The submodule ${name} is at ${pinned}, which nobody else can fetch: ${fault}`);
  }
}

/** The address of each submodule of a commit, by its path. */
async function urlsAt(claimRepo: Repository, commit?: Oid): Promise<Map<string, string>> {
  const values = new Map(commit === undefined ? [] : await modulesAt(claimRepo, commit));
  return new Map([...values].flatMap(([key, path]) => {
    const url = /^submodule\..*\.path$/.test(key) && values.get(key.replace(/path$/, "url"));
    return url ? [[path, url]] : [];
  }));
}

function modulesAt({ call }: Repository, commit: string): Promise<Setting[]> {
  return readSettings(["--no-includes", "--blob", `${commit}:${GITMODULES}`, "--list"], call);
}

/**
 * Tells a checkout where its submodules with relative addresses are. It has no remote, so Git would
 * look for them beside the checkout.
 */
export async function locateSubmodules(
  cloned: Repository,
  destination: Destination,
): Promise<void> {
  if (!exists(join(cloned.call.cwd!, GITMODULES))) return;
  for (const [key, url] of await modulesAt(cloned, "HEAD")) {
    if (!/^submodule\..+\.url$/.test(key) || !RELATIVE.test(url)) continue;
    const [place] = await placesOf(destination, url);
    await cloned.run(["config", key, place!.replace(/^(https?:\/\/)[^/]*@/, "$1")]);
  }
}

/** Git reads a relative address against that of the repository from which the clone was made. */
async function placesOf({ isLocal, project, client }: Destination, url: string): Promise<string[]> {
  if (!RELATIVE.test(url)) return [url];
  const bases = isLocal
    ? distinct([await ownSetting(project, "remote.origin.url"), project.root])
    : [client.url];
  return bases.map((base) => {
    if (isPath(base)) return resolve(project.root, base, url);
    const [, host, path] = /^(\w+:\/\/[^/]*|[^:]+:)(.*)$/.exec(base)!;
    return host + posix.join(path!, url);
  });
}

/** Why a fresh clone could not fetch the commit from an address. A passing fault is thrown. */
async function whyNotAt(
  destination: Destination,
  url: string,
  commit: Oid,
  familiar: string[],
): Promise<string | undefined> {
  const { project } = destination;
  const shown = printable(url, undefined);
  const path = pathOf(url);
  if (path !== undefined) {
    const isGone = !isAbsolute(path) || !relative(project.workspaceDir, path).startsWith("..");
    const isShared = pathOf(destination.client.url) === undefined && !familiar.includes(url);
    if (isGone || isShared) return `${shown} is a path that only this run or this machine has`;
  }
  // The agent may have chosen the address, so the user's credentials go only to hosts that they use.
  const origin = await ownSetting(project, "remote.origin.url") ?? "";
  const hosts = [destination.client.url, origin, ...familiar].map(hostOf);
  const isFamiliar = path !== undefined || hosts.includes(hostOf(url) || "none");
  if (!isFamiliar && !url.startsWith("https://")) {
    return `${shown} is on a new host, and is not an https address`;
  }
  const token = isOwnHost(project, url) ? tokenOf(project, "PUBLISH") : undefined;
  const gitDir = isFamiliar ? project.gitDir : undefined;
  const client = await clientOf(project, url, { token, gitDir });
  const config: Setting[] = [
    ...isFamiliar ? [] : ANONYMOUS,
    ["protocol.version", "2"],
    ["remote.submodule.url", client.url],
    ["remote.submodule.promisor", "true"],
  ];
  using empty = scratchRepository(project, formatOf(commit));
  const least = ["--no-tags", "--depth=1", "--filter=tree:0"];
  const { code, stderr } = await empty.with(client.call).with({ config })
    .try(["fetch", "--progress", ...least, "submodule", commit]);
  if (code === 0) return undefined;
  if (LACKS_COMMIT.test(stderr)) return `${shown} does not have it`;
  const failure = client.failure(stderr);
  // The agent may have made the path up, so a missing one is no outage.
  const isMissing = path !== undefined && failure.code === "remote_unreachable";
  if (isMissing || failure.code === "remote_refused") return failure.message;
  throw failure;
}

function pathOf(url: string): string | undefined {
  return url.startsWith("file:///") ? fileURLToPath(url) : isPath(url) ? url : undefined;
}

/** The host and port of a URL, or of an address such as `git@host:path`. A path has none. */
function hostOf(url: string): string {
  if (isPath(url)) return "";
  return (URL.parse(url)?.host || /^(?:[^@/]*@)?([^:/]*):/.exec(url)?.[1] || "").toLowerCase();
}
