/** Works out which forge a project is on, and loads nothing heavy. @module */

import { checkRemoteUrl, isHttpUrl, isPath } from "../git/remote/url.ts";
import { RepriseError } from "../protocol/errors.ts";
import type { Config, ForgeConfig } from "../protocol/types/mod.ts";

/** A forge, and the queue's own repository on it. `api_url` has no final slash. */
export type ForgeSettings = Required<ForgeConfig>;

/** The web address behind a remote, and the last two parts of its path. */
interface Home {
  site: string;
  repository: string;
}

/** The project's forge. Undefined if the config names none and the remote is not on github.com. */
export function forgeSettings(
  { config, url }: { config: Config; url?: string },
): ForgeSettings | undefined {
  const home = url === undefined ? undefined : homeOf(url);
  const kind = config.forge?.kind ?? (home?.site === "https://github.com" ? "github" : undefined);
  if (kind === undefined) return undefined;
  const repository = config.forge?.repository ?? home?.repository ?? required("repository");
  const api_url = config.forge?.api_url ?? defaultApi(kind, home?.site);
  return { kind, api_url: checkApiUrl(api_url), repository };
}

/** Whether two names are the same repository. Forges ignore case. */
export function sameRepository(a: string | undefined, b: string): boolean {
  return a?.toLowerCase() === b.toLowerCase();
}

/** Whether GitHub runs the forge, and so limits how fast content is created. */
export function isHosted({ api_url }: ForgeSettings): boolean {
  return /\.(github|ghe)\.com$/.test(new URL(api_url).hostname);
}

/** Where Git reaches a repository of the forge: beside the queue's remote, and in the same way. */
export function repositoryUrl(
  { api_url }: ForgeSettings,
  remote: string | undefined,
  repository: string,
): string {
  const own = remote === undefined ? undefined : homeOf(remote)?.repository;
  if (own !== undefined) return `${remote!.slice(0, remote!.lastIndexOf(own))}${repository}.git`;
  const site = api_url.endsWith(".com") ? api_url.replace("://api.", "://") : api_url;
  return `${site.replace(/\/api\/v\d$/, "")}/${repository}.git`;
}

function homeOf(remote: string): Home | undefined {
  if (isPath(remote)) return undefined;
  const url = URL.parse(remote.includes("://") ? remote : `ssh://${remote.replace(":", "/")}`);
  const parts = url?.pathname.match(/^(.*?)\/+(\w[\w.-]*\/[\w.-]+?)(?:\.git)?\/*$/);
  if (!url?.hostname || !parts) return undefined;
  const host = url.hostname.toLowerCase().replace(/^(www|ssh)\.(?=github\.com$)/, "");
  const isWeb = isHttpUrl(remote) && host !== "github.com";
  return { site: isWeb ? url.origin + parts[1] : `https://${host}`, repository: parts[2]! };
}

/** The default follows the remote's host, so that a company's token never goes to github.com. */
function defaultApi(kind: ForgeSettings["kind"], site: string | undefined): string {
  if (kind === "gitea") return `${site ?? required("api_url")}/api/v1`;
  if (site === undefined) return "https://api.github.com";
  const hasApiHost = /^https:\/\/(github|[\w-]+\.ghe)\.com$/.test(site);
  return hasApiHost ? site.replace("://", "://api.") : `${site}/api/v3`;
}

function checkApiUrl(url: string): string {
  try {
    checkRemoteUrl(url);
    if (isHttpUrl(url)) return url.replace(/\/+$/, "");
  } catch {
    // The message below does not repeat the address, which may hold a secret.
  }
  throw new RepriseError(
    "config_invalid",
    "forge.api_url in .reprise/config.jsonc must be an HTTP(S) URL with no credential or query",
    "put the token in REPRISE_PUBLISH_TOKEN",
  );
}

function required(key: string): never {
  throw new RepriseError(
    "config_invalid",
    `forge.${key} is not in .reprise/config.jsonc, and no remote's URL gives it`,
    `set forge.${key}`,
  );
}
