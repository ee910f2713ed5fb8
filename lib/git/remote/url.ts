/** Remote addresses and tokens, and how both are kept out of the wrong places. @module */

import { Buffer } from "node:buffer";
import { RepriseError } from "../../protocol/errors.ts";
import type { RemoteAuthority } from "../port.ts";

/** Whether the address is that of a smart-HTTP remote. */
export function isHttpUrl(url: string): boolean {
  return /^https?:\/\//i.test(url);
}

/** Whether Git reads the address as a path: it has no colon before its first slash. */
export function isPath(url: string): boolean {
  return !/^[^/\\]*:/.test(url) || /^[a-z]:[/\\]/i.test(url);
}

/**
 * What the spellings of one address have in common. The scheme, a user name, the case of the host
 * and a final slash or `.git` do not count. On disk, `app.git` often stands beside its clone `app`.
 */
export function placeOf(url: string): string {
  if (isPath(url) || url.startsWith("file://")) {
    return url.replace(/^file:\/\//, "").replace(/([/\\]\.git)?[/\\]?$/, "");
  }
  const [, host = "", path = ""] = /^[\w+.-]+:\/\/(?:[^/]*@)?([^/]*)(.*)$/.exec(url) ??
    /^(?:[^:]*@)?(\[.*?\]|[^:]*):(.*)$/.exec(url)!;
  const name = path.replace(/^\/|\/?(\.git)?\/?$/g, "");
  return `${host.toLowerCase().replace(/:(22|80|443)$/, "")}/${name}`;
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
export function refused(
  url: string,
  cause: string,
  hint = "Check the address, the credential's scope and the branch's protection",
): RepriseError {
  return new RepriseError("remote_refused", `${url} refused: ${cause}`, hint);
}

/** Whether the words of a refusal say that a hook or a rule of the remote judged what was pushed. */
export function isDeclined(words: string): boolean {
  return /\b(hook|push) declined\b/.test(words);
}

/** Whether an error is such a refusal, as by a scan for secrets. */
export function isDeclinedPush(error: unknown): boolean {
  return error instanceof RepriseError && error.code === "remote_refused" &&
    isDeclined(error.message);
}

/** What to do about an HTTP status that refuses, where the status says more than that. */
export function remedy(
  { token, tokenName = "a token" }: RemoteAuthority,
  status: number,
): string | undefined {
  if (status < 400) return "No redirect is followed, so give the remote its new address";
  if (![401, 403, 404].includes(status)) return undefined;
  // A forge answers 404 for a private repository, so as not to reveal it.
  const check = status === 404 ? "Check the address; a private repository also needs" : "It needs";
  if (!token) return `${check} ${tokenName}, or a credential helper in Git`;
  return status === 401
    ? `The remote does not accept ${tokenName}, which may have expired`
    : `${check} more access than ${tokenName} has`;
}
