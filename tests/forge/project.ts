import { testProject } from "../support/project.ts";

/** A project whose queue and branches are on the subject. */
export function projectOn({ url, settings, token }, policy = {}) {
  const env = Object.fromEntries(
    ["QUEUE", "PUBLISH", "CHECKOUT"].map((use) => [`REPRISE_${use}_TOKEN`, token]),
  );
  // On Gitea the remote's URL gives the rest, and the stand-in's API has a port of its own.
  const forge = settings.kind === "gitea" ? { kind: "gitea" } : settings;
  return testProject({
    env,
    config: { remote: url, forge, policy: { retry: { backoff_ms: 0 }, ...policy } },
  });
}

/** The start of an agent's script. It commits one more file, and counts its activations in `n`. */
export const COMMIT = `
  const n = Array.from(Deno.readDirSync(".")).filter(({ name }) => name.startsWith("step")).length + 1;
  Deno.writeTextFileSync("step" + n, "Done\\n");
  git("add", "--all");
  git("-c", "user.name=Agent", "-c", "user.email=agent@example.com", "commit", "-m", "Step " + n);`;

/** The front matter of a worker that pushes, and has these other outputs. */
export function pushing(outputs = {}, push = null) {
  return { checkout: true, "safe-outputs": { "push-to-pull-request-branch": push, ...outputs } };
}
