import { join } from "node:path";
import { defineWorker } from "../../mod.ts";
import { git } from "../support/git.ts";
import { COUNTER_SCHEMA } from "../support/project.ts";

/**
 * A worker that counts to its payload's `to`, and knows nothing but `resume.result`. With `pushes`
 * it commits each step. `during` runs inside each Claim, and `seen` gathers what the Claims were given.
 */
export function stepper({ pushes = false, during = (_claim) => {} } = {}) {
  const seen = [];
  const worker = defineWorker<{ n: number }, { to?: number; quiet?: number }>({
    name: "stepper",
    result: { schema: COUNTER_SCHEMA },
    settings: pushes
      ? { checkout: true, "safe-outputs": { "push-to-pull-request-branch": null } }
      : {},
    async run(claim) {
      const { work_id, resume, checkout, payload: { to = 3, quiet = 0 } } = claim;
      const n = (resume.result?.value.n ?? 0) + 1;
      seen.push({ work_id, n, told: claim.messages?.map(({ text }) => text), claim });
      if (checkout !== undefined && n > quiet) {
        Deno.writeTextFileSync(join(checkout.path, "n"), `${work_id} ${n}`);
        await git(checkout.path, "add", "n");
        await git(checkout.path, "commit", "--message", `${work_id} ${n}`);
        await claim.call("push_to_pull_request_branch");
      }
      await during(claim);
      return { outcome: n < to ? "yielded" : "completed", result: { n } };
    },
  });
  const steps = () => seen.map(({ work_id, n, told }) => [work_id, n, ...told ?? []].join(" "));
  return { worker, seen, steps };
}
