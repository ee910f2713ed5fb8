import { openQueue } from "../../mod.ts";
import { testProject } from "../support/project.ts";

/** A queue with the worker `w`, which may push. `work` submits `a` and runs until nothing is left. */
export async function scene(front: object, files?: Record<string, string>) {
  const p = await testProject({ files });
  p.worker("w", "", {
    checkout: true,
    "safe-outputs": { "push-to-pull-request-branch": null },
    tools: { "work-queue": { result: { schema: { type: "object", required: ["n"] } } } },
    ...front,
  });
  const queue = await openQueue({ dir: p.dir, env: p.env });
  const run = async (options = {}) => {
    await queue.run(options);
    return await queue.show("a");
  };
  return {
    p,
    queue,
    run,
    submit: (work = {}) => queue.submit({ worker: "w", id: "a", branch: "work", ...work }),
    [Symbol.asyncDispose]: () => queue.close().then(p[Symbol.asyncDispose]),
  };
}

/** How each Claim ended. */
export const endings = ({ claims }) => claims.map(({ cause, outcome }) => cause ?? outcome);

/** What the programs of a Claim printed. */
export const logOf = ({ log }) => Deno.readTextFileSync(log);
