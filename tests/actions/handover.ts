/** A worker that is handed over between runners. @module */
import { type TestProject, withResult } from "../support/project.ts";

/** Stages a result, commits, edits and remembers before its gate, and needs all of that after it. */
export const ASKS_AND_GOES_ON = `
  const commit = (message) => git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", message);
  if (!resumed) {
    Deno.writeTextFileSync("first", "Committed");
    git("add", "first");
    commit("Before");
    Deno.writeTextFileSync("draft", "Uncommitted");
    Deno.writeTextFileSync("../memory", identity);
    await save({ n: 1 });
    await call("work_queue_ask", { question: "Which?", options: ["left", "right"] });
  } else {
    note({ memory: Deno.readTextFileSync("../memory"), answer: (await read()).answers[0].option });
    git("add", "draft");
    commit("After");
    await call("push_to_pull_request_branch");
    await finish();
  }`;

/** Writes a worker that has opted in. */
export function resuming(project: TestProject, name: string, script: string, front: object = {}) {
  project.worker(name, script, {
    resumable: true,
    "resume-on-runners": true,
    ...withResult(),
    ...front,
  });
}
