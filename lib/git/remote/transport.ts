/** The two ways to talk to a remote, and the rule that chooses between them. @module */

import { RepriseError } from "../../protocol/errors.ts";
import type { HttpClient } from "../http/client.ts";
import type { Oid, OpenOptions, RemoteAuthority } from "../port.ts";
import type { SystemClient } from "../system/client.ts";
import { checkRemoteUrl, isHttpUrl } from "./url.ts";

/** A request for a commit and its ancestors, less what the `haves` reach. */
export interface FetchRequest {
  ref: string;
  want: Oid;
  haves: Oid[];
  /** A have of which the cache may hold nothing, so no delta may lean on it or on its ancestors. */
  boundary?: Oid;
  /** An empty directory for the transport's files. */
  scratchDir: string;
}

/** Reads a remote. */
export interface Transport {
  client: HttpClient | SystemClient;
  /** The ref's value now. Undefined means that a listing succeeded without it. */
  list(ref: string): Promise<Oid | undefined>;
  /** Downloads into the scratch directory, and returns the paths of the packs. */
  fetch(request: FetchRequest): Promise<string[]>;
  /** Undefined if the remote cannot be asked for single objects. */
  picker?(): Promise<Picker | undefined>;
}

/** Downloads one object, with as little else as the remote allows. It gives no pack if there is none. */
export type Picker = (oid: Oid, scratchDir: string) => Promise<string[]>;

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
