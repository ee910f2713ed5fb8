/** Sends objects to a remote, and moves a ref there from the exact value that it is said to have. @module */

import { Buffer } from "node:buffer";
import { hash } from "node:crypto";
import { isRepriseError, messageOf } from "../../protocol/errors.ts";
import { branchRef } from "../branch_name.ts";
import { initBare } from "../disk.ts";
import type { BuiltCommit } from "../objects/build.ts";
import { formatOf, type NamedObject, type ReadObject } from "../objects/format.ts";
import { storeObjects } from "../objects/store.ts";
import { makeDelta } from "../packs/deltas.ts";
import { deltaEntry, packHeader, wholeEntry } from "../packs/entries.ts";
import type { Oid, Proposal, PushOutcome } from "../port.ts";
import { gitPush } from "../system/push.ts";
import type { RemoteCache } from "./cache.ts";
import { BAND, FLUSH, type HttpClient, httpFailure, packet, packets } from "./http.ts";

/** A ref to move from `expected` to `oid`. */
export interface RefMove {
  ref: string;
  expected: Oid | undefined;
  oid: Oid;
}

/** Sends a new commit, whose parent the cache has. */
export async function pushCommit(
  cache: RemoteCache,
  { branch, expected }: Proposal,
  { oid, objects }: BuiltCommit,
): Promise<PushOutcome> {
  const { client } = cache;
  const ref = branchRef(branch);
  if (client.kind === "http") {
    return await pushOverHttp(client, { ref, expected, oid }, thinEntries(objects, cache.cached));
  }
  const attempt = (): Promise<PushOutcome> =>
    cache.withScratch(async (dir) => {
      const format = formatOf(oid);
      initBare(dir, format, expected === undefined ? undefined : client.cacheDir);
      await storeObjects({ objectsDir: `${dir}/objects`, stagingDir: dir, format }, objects);
      return await gitPush(client, dir, oid, ref, [`--force-with-lease=${ref}:${expected ?? ""}`]);
    });
  try {
    return await attempt();
  } catch (error) {
    if (!isRepriseError(error, "git_failed")) throw error;
    await cache.refetch(branch);
    return await attempt();
  }
}

/** Entries in which a line added to a log costs that line, because the remote has the rest. */
function thinEntries(objects: NamedObject[], cached: ReadObject): Buffer[] {
  // Two files that trade contents would otherwise be deltas on each other.
  const sent = new Set(objects.map((object) => object.oid));
  return objects.map((object) => {
    const { replaces } = object;
    const base = replaces === undefined || sent.has(replaces) ? undefined : cached(replaces);
    const delta = base?.type === object.type ? makeDelta(base.body, object.body) : undefined;
    return delta === undefined ? wholeEntry(object) : deltaEntry(delta, replaces!);
  });
}

/** Sends the entries of a pack and moves the ref, in one request. */
export async function pushOverHttp(
  client: HttpClient,
  { ref, expected, oid }: RefMove,
  entries: Buffer[],
): Promise<PushOutcome> {
  const old = expected ?? "0".repeat(oid.length);
  const command = packet(`${old} ${oid} ${ref}\0 report-status side-band-64k`) + FLUSH;
  const pack = Buffer.concat([packHeader(entries.length), ...entries]);
  const body = Buffer.concat([Buffer.from(command), pack, hash("sha1", pack, "buffer")]);
  const report: Buffer[] = [];
  const remarks: Buffer[] = [];
  let statuses: string[];
  try {
    for await (const line of client.send("git-receive-pack", { body, once: true })) {
      (line[0] === BAND.data ? report : remarks).push(line.subarray(1));
    }
    statuses = await Array.fromAsync(packets(client, report), (line) => line.toString().trim());
  } catch (error) {
    const untouched = httpFailure(error)?.mayHaveActed === false;
    if (untouched || isRepriseError(error, "remote_refused")) throw error;
    return { kind: "unknown", cause: messageOf(error) };
  }
  if (statuses.includes(`ok ${ref}`)) return { kind: "published", oid };
  const faults = statuses.filter((line) => /^(ng |unpack (?!ok$))/.test(line));
  if (faults.length === 0) {
    return { kind: "unknown", cause: "The remote did not report on the ref" };
  }
  const reasons = faults.map((line) => line.replace(`ng ${ref} `, ""));
  return { kind: "rejected", reason: client.excerpt([...reasons, ...remarks].join("\n")) };
}
