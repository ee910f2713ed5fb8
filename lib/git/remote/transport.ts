/** The two ways to read a remote: smart HTTP, in one request for each step, and the `git` program. @module */

import { Buffer } from "node:buffer";
import { appendFileSync } from "node:fs";
import { isRepriseError, RepriseError } from "../../protocol/errors.ts";
import { initBare } from "../disk.ts";
import { listNames } from "../files.ts";
import { isOid } from "../locate.ts";
import { formatOf } from "../objects/format.ts";
import type { Oid, OpenOptions, RemoteAuthority } from "../port.ts";
import {
  askRemote,
  isConfiguredInGit,
  remoteHead,
  type SystemClient,
  systemClient,
} from "../system/client.ts";
import { BAND, FLUSH, type HttpClient, httpClient, httpFailure, packet } from "./http.ts";
import { checkRemoteUrl, isHttpUrl, unreachable } from "./url.ts";

const DELIMITER = "0001";

/** A request for a commit and its ancestors, less what the `haves` reach. */
interface FetchRequest {
  ref: string;
  want: Oid;
  haves: Oid[];
  /** A have of which the cache may hold nothing, so no delta may lean on it or on its ancestors. */
  boundary?: Oid;
}

/** Reads a remote. What it downloads goes into an empty directory, and it returns the packs' paths. */
export interface Transport<Client = HttpClient | SystemClient> {
  client: Client;
  /** The ref's value now. Undefined means that a listing succeeded without it. */
  list(ref: string): Promise<Oid | undefined>;
  fetch(request: FetchRequest, scratchDir: string): Promise<string[]>;
  /** Undefined if the remote cannot be asked for single objects. */
  picker?(): Promise<Picker | undefined>;
}

/** Downloads one object, with as little else as the remote allows. It gives no pack if there is none. */
export type Picker = (oid: Oid, scratchDir: string) => Promise<string[]>;

/** Opens the embedded transport for HTTP(S), unless only Git's configuration can get access. */
export async function openTransport(
  remote: RemoteAuthority,
  options: OpenOptions,
): Promise<Transport> {
  checkRemoteUrl(remote.url);
  const usesGit = options.usesGit || !isHttpUrl(remote.url) ||
    !remote.token && await isConfiguredInGit(remote, options);
  if (!usesGit) return httpTransport(remote, options);
  const client = await systemClient(remote, options);
  return {
    client,
    list: (ref) => remoteHead(client, ref),
    async fetch({ ref, want, haves }, gitDir): Promise<string[]> {
      initBare(gitDir, formatOf(want), haves.length > 0 ? client.cacheDir : undefined);
      for (const oid of haves) Deno.writeTextFileSync(`${gitDir}/refs/heads/${oid}`, `${oid}\n`);
      const args = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--"];
      // Git must keep what it fetches as a pack, however small.
      const config = [["fetch.unpackLimit", "1"] as const];
      await askRemote(client, [...args, client.url, ref], { gitDir, config });
      const packs = `${gitDir}/objects/pack`;
      return listNames(packs).filter((name) => name.endsWith(".pack")).map((n) => `${packs}/${n}`);
    },
  };
}

/** Opens the embedded transport. */
export function httpTransport(
  remote: RemoteAuthority,
  options: OpenOptions = {},
): Transport<HttpClient> {
  const client = httpClient(remote, options);
  const { url } = remote;
  let speaksVersion2: boolean | undefined;
  let known: { pick: Picker | undefined } | undefined;

  /** With no body, it asks for the advertisement. */
  function ask(version: 0 | 2, body?: string): AsyncGenerator<Buffer> {
    const headers = version === 2 ? { "git-protocol": "version=2" } : undefined;
    if (body === undefined) return client.send("info/refs?service=git-upload-pack", { headers });
    return client.send("git-upload-pack", { headers, body: Buffer.from(body) });
  }

  async function list(ref: string): Promise<Oid | undefined> {
    if (speaksVersion2 === false) return await listAdvertised(ref);
    try {
      // The greeting is left out, since it would cost a round trip.
      const oid = findRef(await linesOf(ask(2, command("ls-refs", [`ref-prefix ${ref}`]))), ref);
      speaksVersion2 = true;
      return oid;
    } catch (error) {
      // An old server answers the question with nonsense, or with a status that blames its form.
      const failure = httpFailure(error);
      const misread = failure === undefined || [200, 400, 500].includes(failure.status ?? 0);
      if (speaksVersion2 || !misread) throw error;
      const oid = await listAdvertised(ref);
      speaksVersion2 = false;
      return oid;
    }
  }

  /** Reads the advertisement of every ref, which any server gives. */
  async function listAdvertised(ref: string): Promise<Oid | undefined> {
    const lines = await linesOf(ask(0));
    if (lines.some((line) => line.includes("object-format=sha256"))) {
      const message = `${url} uses SHA-256, which only the system adapter reads`;
      throw new RepriseError("remote_invalid", message, "Use its SSH address");
    }
    return findRef(lines.filter((line) => !/^(# service=|version |shallow )/.test(line)), ref);
  }

  function findRef(lines: string[], ref: string): Oid | undefined {
    // In an advertisement, the first ref is followed by the server's capabilities.
    const rows = lines.map((line) => line.split(/[ \0]/));
    if (rows.every(([oid]) => isOid(oid!))) return rows.find(([, name]) => name === ref)?.[0];
    throw unreachable(url, "its list of refs is malformed");
  }

  function fetch({ want, haves, boundary }: FetchRequest, scratchDir: string): Promise<string[]> {
    // Every server takes this form, and "done" asks for the pack without more negotiation.
    const body = [
      packet(`want ${want} side-band-64k ${boundary ? "" : "thin-pack "}ofs-delta no-progress\n`),
      boundary ? packet(`shallow ${boundary}\n`) : "",
      FLUSH,
      ...haves.map((oid) => packet(`have ${oid}\n`)),
      packet("done\n"),
    ].join("");
    return receivePack(ask(0, body), scratchDir);
  }

  /** Only version 2 gives an object that no ref names. With no filter, a commit brings its tree. */
  async function findPicker(): Promise<Picker | undefined> {
    const lines = await linesOf(ask(2));
    const features = lines.find((line) => line.startsWith("fetch="))?.split(/[= ]/) ?? [];
    if (!features.includes("shallow")) return undefined;
    const least = ["deepen 1", ...features.includes("filter") ? ["filter tree:0"] : []];
    return (oid, scratchDir) => {
      const body = command("fetch", [`want ${oid}`, ...least, "ofs-delta", "no-progress", "done"]);
      return receivePack(ask(2, body), scratchDir).catch((error) => {
        if (isRepriseError(error) && error.message.includes("not our ref")) return [];
        throw error;
      });
    };
  }

  async function receivePack(answer: AsyncIterable<Buffer>, scratchDir: string): Promise<string[]> {
    const path = `${scratchDir}/fetched.pack`;
    for await (const line of answer) {
      if (line[0] === BAND.data) appendFileSync(path, line.subarray(1));
      if (line[0] === BAND.error) throw unreachable(url, client.excerpt(line.toString("utf8", 1)));
    }
    return [path];
  }

  return { client, list, fetch, picker: async () => (known ??= { pick: await findPicker() }).pick };
}

/** A request in version 2 of the protocol. */
function command(name: string, args: string[]): string {
  const lines = args.map((arg) => packet(`${arg}\n`));
  return packet(`command=${name}\n`) + DELIMITER + lines.join("") + FLUSH;
}

function linesOf(answer: AsyncIterable<Buffer>): Promise<string[]> {
  return Array.fromAsync(answer, (line) => line.toString().trimEnd());
}
