import assert from "node:assert/strict";
import { shellWord } from "../../lib/protocol/text.ts";
import { REPRISE, testProject } from "../support/project.ts";

Deno.test("on a terminal, run puts a gate's question to the user and goes on with the answer", async () => {
  await using p = await testProject();
  p.worker(
    "w",
    `
    const { answers } = await read();
    if (!resumed) await call("work_queue_ask", { question: "Ship?", options: ["yes", "no"] });
    else if (answers.length === 1) await call("work_queue_ask", { question: "Why not?" });
    else note(answers.map(({ option }) => option).join(": ")), await finish();`,
    { resumable: true },
  );
  await p.json("submit", "w", "--id", "a");

  // `script` gives the command a terminal. Its arguments differ between Linux and the BSDs.
  const command = [...REPRISE, "-C", p.dir, "run"];
  const args = Deno.build.os === "linux"
    ? ["-qec", command.map(shellWord).join(" "), "/dev/null"]
    : ["-q", "/dev/null", ...command];
  const child = new Deno.Command("script", {
    args,
    env: p.env,
    clearEnv: true,
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  const keyboard = child.stdin.getWriter();
  const replies = ["maybe\n", "2\n", "2 tests fail\n"];
  let screen = "";
  for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) {
    screen += text;
    if (screen.endsWith("leave it open: ")) {
      await keyboard.write(new TextEncoder().encode(replies.shift()));
    }
  }
  await keyboard.close();
  assert.equal((await child.status).code, 0, screen);
  assert.match(screen, /Gate g1 of a: Ship\?\s+1\) yes\s+2\) no[^]*not an option[^]*resumed a c1/);
  assert.deepEqual(p.notes(), ["no: 2 tests fail"]);
});
