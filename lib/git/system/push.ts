/** Pushes with the `git` program. @module */

import type { Oid, PushOutcome } from "../port.ts";
import { complaint, tryGit } from "../program.ts";
import { isPath, printable } from "../remote/url.ts";
import type { SystemClient } from "./client.ts";

/** A remote on this machine is ours to make durable, and Git does not flush by default. */
const FLUSHING_RECEIVER = "--receive-pack=git -c core.fsync=objects,reference receive-pack";

/** Runs `git push` for one ref, and reads its verdict. A ref that was up to date counts as lost. */
export async function gitPush(
  client: SystemClient,
  gitDir: string,
  oid: Oid,
  ref: string,
  flags: string[],
): Promise<PushOutcome> {
  const { stdout, stderr } = await tryGit([
    ...["push", "--porcelain", "--progress", "--no-follow-tags", "--no-signed"],
    "--recurse-submodules=no",
    ...isPath(client.url) || client.url.startsWith("file:") ? [FLUSHING_RECEIVER] : [],
    ...flags,
    ...["--", client.url, `${oid}:${ref}`],
  ], { ...client.call, gitDir });
  const rows = stdout.toString().split("\n").map((line) => line.split("\t"));
  const [flag, , summary = ""] = rows.find((row) => row[1] === `${oid}:${ref}`) ?? [];
  if (flag === "=") return { kind: "lost" };
  if (flag !== undefined && flag !== "!") return { kind: "published", oid };
  if (summary.includes("rejected]") || stderr.includes("hash algorithm")) {
    const said = printable(summary, client.call.credential?.token);
    return { kind: "rejected", reason: complaint(`${said}\n${stderr}`) };
  }
  // The remote cannot have the commit unless Git got as far as writing it.
  const error = client.failure(stderr);
  if (error.code !== "remote_unreachable" || !/^Writing objects|^Total /m.test(stderr)) throw error;
  return { kind: "unknown", cause: error.message };
}
