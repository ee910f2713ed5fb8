/** The rule that chooses between the two ways to talk to a remote. @module */

import { RepriseError } from "../../protocol/errors.ts";
import type { OpenOptions, RemoteAuthority } from "../port.ts";
import type { Transport } from "./transport.ts";
import { checkRemoteUrl, isHttpUrl } from "./url.ts";

/** Opens the embedded transport for HTTP(S), unless only Git's configuration can get access. */
export async function openTransport(
  authority: RemoteAuthority,
  options: OpenOptions,
): Promise<Transport> {
  const { url, token } = authority;
  checkRemoteUrl(url);
  let adapter = options.adapter ?? (!isHttpUrl(url) ? "system" : token ? "embedded" : undefined);
  if (adapter === undefined) {
    const { isConfiguredInGit } = await import("../system/client.ts");
    adapter = await isConfiguredInGit(authority, options) ? "system" : "embedded";
  }
  if (adapter === "system") {
    const { openSystemTransport } = await import("../system/fetch.ts");
    return await openSystemTransport(authority, options);
  }
  if (!isHttpUrl(url)) {
    throw new RepriseError("remote_invalid", `The embedded adapter needs HTTP(S), and not ${url}`);
  }
  const { openHttpTransport } = await import("../http/fetch.ts");
  return openHttpTransport(authority, options);
}
