/** What an anchor must do on any server. @module */
import assert from "node:assert/strict";
import { join } from "node:path";
import { moveAnchor, readAnchor, readMemo, setBoundary } from "../../lib/git/anchor.ts";
import { listNames } from "../../lib/git/files.ts";
import { openReader } from "../../lib/git/reader.ts";
import { openWriter } from "../../lib/git/writer.ts";
import { tempDir } from "../support/git.ts";

const bytes = (text: string) => new TextEncoder().encode(text);

/** Reads and writes through a cache with a boundary. Says whether history came unasked. */
export async function exerciseAnchor(remote: { url: string; token?: string }) {
  await using temp = await tempDir();
  const cache = (name: string) => (
    {
      kind: "remote" as const,
      url: remote.url,
      token: remote.token,
      cacheDir: join(temp.dir, name),
    }
  );
  const commits: string[] = [];
  async function append(name: string, files: Record<string, string>) {
    const writer = await openWriter(cache(name));
    const changes = new Map(Object.entries(files).map(([path, text]) => [path, bytes(text)]));
    const proposal = { branch: "q", expected: commits.at(-1), changes, message: "x", timeMs: 0 };
    commits.push((await writer.publish(proposal)).oid);
    await writer.close();
  }
  await append("warm", { log: "1\n", "state/old": "settled" });
  await append("warm", { log: "1\n2\n" });
  await append("warm", { log: "1\n2\n3\n" });

  assert.equal(await readAnchor(cache("cold"), "q"), undefined);
  await moveAnchor(cache("warm"), "q", undefined, commits[1]);
  await moveAnchor(cache("warm"), "q", undefined, commits[0]);
  assert.equal(await readAnchor(cache("cold"), "q"), commits[1], "a late mover changes nothing");

  for (const text of ["first", "second"]) await (await readMemo(cache("warm"), "q")).replace(text);
  const memo = await readMemo(cache("memo"), "q");

  await setBoundary(cache("cold"), commits[1]);
  const reader = await openReader(cache("cold"));
  const text = async (commit: string, path: string) =>
    new TextDecoder().decode(await reader.file(commit, path));
  assert.equal(await text(await reader.head("q"), "log"), "1\n2\n3\n");
  const hasHistory = listNames(join(temp.dir, "cold", "objects", commits[0].slice(0, 2)))
    .includes(commits[0].slice(2));
  assert.equal(await text(commits[2], "state/old"), "settled");
  assert.equal(await text(commits[0], "log"), "1\n");
  assert.equal(await reader.commit("1".repeat(40)), undefined);
  await reader.close();
  await append("cold", { "state/new": "more" });
  assert.ok(commits[3]);
  return { hasHistory, memo: memo.text };
}
