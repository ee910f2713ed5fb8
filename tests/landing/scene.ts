/** A repository whose `main` nobody has checked out, and a worker that commits the files of its payload. */
import { join } from "node:path";
import { git, push, scene, sh } from "../checks/scene.ts";

/** Passes while the numbers in the files `*.n` add up to ten at most. */
const SUM =
  'sum=0; for n in $(cat *.n); do sum=$((sum + n)); done; echo "sum is $sum"; test $sum -le 10';

/** Merges the base and writes the payload's `mended` files. With none, its commit mends nothing. */
export async function mend(claim) {
  if (claim.payload.mended === undefined) {
    git(claim, "commit", "--allow-empty", "--message", "Mend nothing");
    await claim.call("push_to_pull_request_branch");
    return {};
  }
  git(claim, "merge", "--no-commit", "--strategy-option=ours", claim.checkout.base.ref);
  await push(claim, claim.payload.mended);
  return {};
}

export async function landingScene({ settings = {}, sum = SUM, run = undefined, files = {} } = {}) {
  const seen = [];
  const queue = await scene((note) => ({
    checks: { sum: sh(`${note} "$(git rev-parse HEAD)"; ${sum}`) },
    ...settings,
  }), {
    async run(claim) {
      seen.push(claim);
      if (run !== undefined) return await run(claim);
      if (claim.not_landed !== undefined) return await mend(claim);
      await push(claim, claim.payload.files);
      return {};
    },
  }, { "zero.n": "0\n", ...files });
  const { repo } = queue;
  await repo.git("switch", "--detach");
  return {
    ...queue,
    /** What each run of the agent was given. */
    seen,
    start: await repo.git("rev-parse", "main"),
    /** Submits Work that writes some files. */
    add: (id, files, { mended = undefined, ...more } = {}) =>
      queue.submit({ worker: "coder", id, payload: { files, ...mended && { mended } }, ...more }),
    /** A person's commit on `main`. */
    async commit(files) {
      await repo.git("switch", "--detach", "main");
      for (const [name, text] of Object.entries<string>(files)) {
        Deno.writeTextFileSync(join(repo.dir, name), text);
      }
      await repo.git("add", "--", ...Object.keys(files));
      await repo.git("commit", "--message", "By a person");
      await repo.git("branch", "--force", "main", "HEAD");
      return await repo.git("rev-parse", "main");
    },
    /** The Work that each first-parent commit of a branch names, oldest first. */
    async landings(branch = "main") {
      const format = "--format=%(trailers:key=Reprise-Work,valueonly)";
      return (await repo.git("log", "--first-parent", "--reverse", format, branch)).split("\n")
        .filter(Boolean);
    },
  };
}

/** Each Claim as "agent" or "landing", with its cause if it delivered nothing. */
export const course = ({ claims }) =>
  claims.map(({ landing, cause }) => `${landing ? "landing" : "agent"}${cause ? ` ${cause}` : ""}`);
