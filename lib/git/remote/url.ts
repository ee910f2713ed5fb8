/** Remote addresses and tokens, and how both are kept out of the wrong places. @module */

import { Buffer } from "node:buffer";
import { RepriseError } from "../../protocol/errors.ts";

/** Whether the address is that of a smart-HTTP remote. */
export function isHttpUrl(url: string): boolean {
  return /^https?:\/\//i.test(url);
}

/** Whether Git reads the address as a path: it has no colon before its first slash. */
export function isPath(url: string): boolean {
  return !/^[^/\\]*:/.test(url) || /^[a-z]:[/\\]/i.test(url);
}

/** Refuses an address that holds a secret or could run a command. The error never repeats it. */
export function checkRemoteUrl(url: string): void {
  const refuse = (fault: string, hint?: string): never => {
    throw new RepriseError("remote_invalid", `The remote's address ${fault}`, hint);
  };
  if (url === "" || /\p{Cc}/u.test(url)) refuse("is empty or holds a control character");
  if (/^([\w+.-]+:\/\/)?([^/]*@)?\[?-/.test(url)) refuse("could be read as an option");
  if (/^[\w+.-]+::/.test(url)) refuse("names a remote helper, which Reprise does not run");
  if (isPath(url)) return;
  // A bare user name over HTTP is a common place for a token, and cannot be told from one.
  const secret = isHttpUrl(url) ? /@|[?#]/ : /^([\w+.-]+:\/\/)?[^/:]*:[^/]*@/;
  if (secret.test(url.replace(/\/@/g, "/"))) {
    refuse(
      "holds a user name, password, token or query",
      "Give the address without it, and put the token in the environment",
    );
  }
  if (url.includes("://") && !URL.canParse(url)) refuse("is not a valid URL");
}

/** The value of the `Authorization` header that GitHub, GitLab and Gitea accept for a token. */
export function authorization(token: string): string {
  return `Basic ${Buffer.from(`x-access-token:${token}`).toString("base64")}`;
}

/** Another program's words, without the token and without control characters but newlines. */
export function printable(text: string, token: string | undefined): string {
  const secrets = token ? [authorization(token).slice("Basic ".length), token] : [];
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, "***"), text)
    .replace(/\r\n?/g, "\n").replace(/[^\P{Cc}\n]/gu, " ");
}

/** A fault that may pass. */
export function unreachable(url: string, cause: string): RepriseError {
  return new RepriseError("remote_unreachable", `Cannot reach ${url}: ${cause}`);
}

/** An answer that will be the same next time. */
export function refused(url: string, cause: string): RepriseError {
  const hint = "Check the address, the credential's scope and the branch's protection";
  return new RepriseError("remote_refused", `${url} refused: ${cause}`, hint);
}
