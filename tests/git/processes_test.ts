import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import type { Authority } from "../../lib/git/port.ts";
import { HOUSEKEEPING, tempRepository } from "../support/git.ts";
import { httpRemote } from "../support/http_remote.ts";
import { BRANCH, handles, put } from "./subjects.ts";

/** Starts an appender that has no `git` program. */
function appender(authority: Authority, name: string, count: number, files = 0) {
  const script = fileURLToPath(import.meta.resolve("./appender.ts"));
  const words = [JSON.stringify(authority), name, `${count}`, `${files}`];
  const args = ["run", "-A", "--no-check", script, ...words];
  return new Deno.Command(Deno.execPath(), { args, env: { PATH: "/none" }, stdout: "piped" })
    .spawn();
}

async function acknowledged(children: Deno.ChildProcess[]) {
  const outputs = await Promise.all(children.map((child) => child.output()));
  assert.ok(outputs.every((output) => output.success));
  return outputs.flatMap((output) => new TextDecoder().decode(output.stdout).trim().split("\n"));
}

Deno.test("processes lose no write while git repacks, collects and maintains", async () => {
  await using repo = await tempRepository({ files: { a: "" } });
  let running = true;
  const writers = ["a", "b", "c"].map((name) => appender(repo.authority, name, 150, 12));
  const lines = acknowledged(writers).finally(() => running = false);
  for (let round = 0; running; round++) {
    // Git gives up when it meets a lock or a ref that moves, which is its right.
    await repo.git("pack-refs", "--all").catch(() => {});
    await repo.git(...HOUSEKEEPING[round % HOUSEKEEPING.length]!).catch(() => {});
  }
  const log = (await repo.git("show", `${BRANCH}:log`)).split("\n");
  assert.equal(log.length, 450);
  assert.deepEqual(log.sort(), (await lines).sort());
  await repo.git("fsck", "--strict");
  assert.equal(await repo.git("status", "--porcelain"), "");
});

Deno.test("killed writers leave nothing locked, and lose nothing acknowledged", async () => {
  await using repo = await tempRepository();
  const lines = await Promise.all([0, 1, 2].map(async (lane) => {
    let printed = "";
    for (let round = 0; round < 3; round++) {
      const child = appender(repo.authority, `${lane}.${round}`, Infinity, 12);
      let timer;
      for await (const chunk of child.stdout.pipeThrough(new TextDecoderStream())) {
        printed += chunk;
        timer ??= setTimeout(() => child.kill("SIGKILL"), 5 + 7 * round + lane);
      }
      assert.equal((await child.status).signal, "SIGKILL");
    }
    return printed.trim().split("\n");
  }));
  await using open = handles();
  const writer = await open.writer(repo.authority);
  await put(writer, await writer.head(BRANCH), { after: "" });
  const log = new Set((await repo.git("show", `${BRANCH}:log`)).split("\n"));
  assert.deepEqual(lines.flat().filter((line) => !log.has(line)), []);
  await repo.git("fsck", "--strict");
});

Deno.test("processes with no git program share a remote and one cache", async () => {
  await using remote = await httpRemote();
  const authority = remote.authority();
  const lines = await acknowledged(["a", "b", "c"].map((name) => appender(authority, name, 8)));
  assert.deepEqual((await remote.git("show", `${BRANCH}:log`)).split("\n").sort(), lines.sort());
  assert.equal(lines.length, 24);
});
