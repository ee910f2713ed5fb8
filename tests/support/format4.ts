import { systemClock } from "../../lib/protocol/clock.ts";
import { definePolicy } from "../../lib/protocol/policy.ts";
import { timestamp } from "../../lib/protocol/time.ts";
import type { PolicyInput } from "../../lib/protocol/types/mod.ts";
import { canonical, digestOf } from "../../lib/protocol/canonical.ts";
import { openWriter } from "../../lib/git/writer.ts";
import { authorityOf, openProject, type ProjectOptions } from "../../lib/project/project.ts";
import { commitId } from "../../lib/queue/chain.ts";

/**
 * Gives the repository at `dir`, or the remote that its config names, an empty queue of format 4.
 * Call it before the first submission. The policy is that of the config.
 */
export async function startFormat4(dir: string, options: ProjectOptions = {}): Promise<void> {
  const project = await openProject(dir, options);
  const timeMs = systemClock.now();
  const line = genesis(project.config.policy, timestamp(timeMs));
  const git = await openWriter(authorityOf(project, "ledger", "QUEUE"));
  try {
    const changes = new Map([["work-queue.jsonl", new TextEncoder().encode(`${line}\n`)]]);
    const { branch } = project;
    const { kind } = await git.publish({ branch, changes, message: "submit", timeMs });
    if (kind !== "published") throw new Error(`The queue could not be created: ${kind}`);
  } finally {
    await git.close();
  }
}

function genesis(policy: PolicyInput | undefined, at: string): string {
  const request = { id: "genesis", kind: "submit", fingerprint: digestOf("genesis") };
  return canonical({
    version: 4,
    id: commitId(1, request, at),
    previous: null,
    request,
    actor: { role: "producer", id: "test" },
    at,
    operations: [{ type: "Policy", policy: definePolicy(policy) }],
  });
}
