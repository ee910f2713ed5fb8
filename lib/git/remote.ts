/** Turns what a user calls a remote into its address. @module */

import fs from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { RepriseError } from "../protocol/errors.ts";
import { exists } from "./files.ts";
import { checkRemoteUrl, isPath } from "./remote/url.ts";

/**
 * The URL or absolute path for a remote's name, a URL or a path. A relative path starts at the top
 * of the repository, or at `cwd` if the user has just typed it there.
 */
export async function resolveRemote(
  gitDir: string,
  nameOrUrl: string,
  cwd?: string,
): Promise<string> {
  checkRemoteUrl(nameOrUrl);
  if (!isPath(nameOrUrl)) return nameOrUrl;
  const top = basename(gitDir) === ".git" ? dirname(gitDir) : gitDir;
  const { getConfigAll } = await import("isomorphic-git");
  // Git fetches from the first of several URLs.
  const [named] = await getConfigAll({ fs, gitdir: gitDir, path: `remote.${nameOrUrl}.url` });
  if (typeof named === "string") {
    checkRemoteUrl(named);
    return isPath(named) ? resolve(top, named) : named;
  }
  const path = resolve(cwd ?? top, nameOrUrl);
  if (exists(path) || /[/\\]/.test(nameOrUrl)) return path;
  const message = `The repository has no remote named ${JSON.stringify(nameOrUrl)}`;
  throw new RepriseError("remote_invalid", message, "git remote --verbose");
}
