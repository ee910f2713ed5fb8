/** A process that appends lines to a branch's log, and prints each once it is acknowledged. */

import { openWriter } from "../../lib/git/writer.ts";

const [authority, name, count] = Deno.args;
const writer = await openWriter(JSON.parse(authority!));
for (let done = 0; done < Number(count);) {
  const expected = await writer.head("queue");
  const log = expected ? new TextDecoder().decode(await writer.file(expected, "log")) : "";
  const changes = new Map([["log", new TextEncoder().encode(`${log}${name} ${done}\n`)]]);
  const proposal = { branch: "queue", expected, changes, message: name!, timeMs: Date.now() };
  if ((await writer.publish(proposal)).kind !== "published") continue;
  console.log(`${name} ${done++}`);
  await writer.maintain("queue");
}
await writer.close();
