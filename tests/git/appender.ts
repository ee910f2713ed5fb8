/** A process that appends lines to a branch's log, and prints each once it is acknowledged. */

import { openWriter } from "../../lib/git/writer.ts";

const [authority, name, count, files = "0"] = Deno.args;
const writer = await openWriter(JSON.parse(authority!));
for (let done = 0; done < Number(count);) {
  const expected = await writer.head("queue");
  const log = expected ? new TextDecoder().decode(await writer.file(expected, "log")) : "";
  const changes = new Map([["log", new TextEncoder().encode(`${log}${name} ${done}\n`)]]);
  // With a dozen files or more, the commit is stored as a pack.
  for (let i = 0; i < done % 2 * Number(files); i++) {
    changes.set(`${name}/${i}`, new TextEncoder().encode(`${name} ${done} ${i}`));
  }
  const proposal = { branch: "queue", expected, changes, message: name!, timeMs: Date.now() };
  if ((await writer.publish(proposal)).kind !== "published") continue;
  console.log(`${name} ${done++}`);
  await writer.maintain("queue");
}
await writer.close();
