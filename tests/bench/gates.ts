/** The bytes that a real agent is sent on a walk of gates, with and without the delivery record. @module */
import { testProject } from "../support/project.ts";

const GATES = 13;
const SECTION_BYTES = 16_384;

/** An engine with no resume command is replaced at each gate, and so is sent everything each time. */
export async function gateWalk(resumable: boolean) {
  await using p = await testProject();
  p.worker(
    "w",
    `
    const claim = await read();
    note(prompt.length + JSON.stringify(claim).length);
    if (claim.answers.length === ${GATES}) await finish();
    else await call("work_queue_ask", { question: "Go on?", options: ["yes", "no"] });`,
    { resumable },
    "p".repeat(SECTION_BYTES),
  );
  await p.json("submit", "w", "--payload", JSON.stringify("x".repeat(SECTION_BYTES - 2)));
  for (let gate = 1; (await p.json("run")).states.done === 0; gate++) {
    await p.json("answer", `g${gate}`, "yes");
  }
  return p.notes().reduce((sum, bytes) => sum + bytes);
}
