/** A writer that is suspended in the middle of a write holds nobody up for long, and harms nothing. */

import assert from "node:assert/strict";
import { exists } from "../../lib/git/files.ts";
import { readLayout } from "../../lib/git/local/repository.ts";
import { stagedRef, takeWriterDir, writerDirsOf } from "../../lib/git/local/writer_dirs.ts";
import { luckOf } from "../../lib/run/luck.ts";
import { tempRepository } from "../support/git.ts";
import { counter, testQueue } from "../support/library.ts";
import { REPRISE, until } from "../support/project.ts";
import { BRANCH, handles, proposal, put } from "./subjects.ts";

const ignore = Deno.build.os === "windows";

Deno.test("a run goes on past a suspended writer, and names it", { ignore }, async () => {
  await using queue = await testQueue({ workers: [counter] });
  const { dir, gitDir } = queue.repo;
  await queue.submit({ worker: "counter", id: "a" });
  // Git's lock keeps the command in the middle of its write, until it has been suspended.
  const lock = `${gitDir}/refs/heads/work-queue.lock`;
  Deno.writeTextFileSync(lock, "");
  const [program, ...args] = [...REPRISE, "-C", dir, "pause", "--worker", "counter"];
  await using child = new Deno.Command(program, { args, stdout: "null", stderr: "null" }).spawn();
  await until(() => exists(`${gitDir}/reprise-writer/publish/ref-work-queue`));
  child.kill("SIGSTOP");
  const warnings: string[] = [];
  try {
    Deno.removeSync(lock);
    await queue.run({
      onEvent: (event) => void (event.type === "warning" && warnings.push(event.message)),
    });
  } finally {
    child.kill("SIGCONT");
  }
  assert.equal((await queue.show("a")).state, "done");
  assert.equal(
    warnings.filter((text) => text.includes(`without Reprise process ${child.pid},`)).length,
    1,
  );
  // The command has lost its race, and makes its request again on top of the run's.
  assert.ok((await child.status).success);
  assert.equal((await Array.fromAsync(queue.log())).at(-1).operations[0].type, "Control");
  assert.equal((await queue.replay()).stats.states.done, 1);
});

Deno.test("a lock is not taken from a live writer in any directory, but is from a dead one", async () => {
  await using repo = await tempRepository();
  await using open = handles({ timeoutMs: 50 });
  const writer = await open.writer(repo.authority);
  const first = await put(writer, undefined, { log: "" });
  const writerDir = writerDirsOf(readLayout(repo.gitDir))[2];
  const lock = () => {
    Deno.mkdirSync(writerDir.stagingDir, { recursive: true });
    Deno.writeTextFileSync(stagedRef(writerDir, BRANCH), `${first}\n`);
    Deno.linkSync(stagedRef(writerDir, BRANCH), `${repo.gitDir}/refs/heads/${BRANCH}.lock`);
  };
  {
    using _live = takeWriterDir(writerDir);
    lock();
    const error = await writer.publish(proposal(first, { log: "1" })).catch((error) => error);
    assert.match(error.message, RegExp(`Reprise process ${Deno.pid} holds`));
    assert.equal(luckOf(error), "passing");
  }
  lock();
  await using patient = handles();
  await put(await patient.writer(repo.authority), first, { log: "1" });
});
