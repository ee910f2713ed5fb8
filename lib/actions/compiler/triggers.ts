/** Which of GitHub's events start a sweep. A job that is skipped is not billed. @module */

import { RepriseError } from "../../protocol/errors.ts";
import { CONFIG_FILE } from "../../protocol/names.ts";
import type { TriggersConfig } from "../../protocol/types/mod.ts";
import type { FileWorker } from "../../workers/file.ts";
import type { Node } from "./steps.ts";

/** The events that a workflow listens to, and the condition under which its job runs. */
export function sweepEvents(
  { labels = {}, comments }: TriggersConfig,
): { on: Node; condition: string } {
  const names = Object.keys(labels);
  // Each line lets other events pass. The config allows no quote in a label.
  const conditions = [
    "github.event_name != 'push' || github.ref_name == github.event.repository.default_branch",
    ...names.length > 0
      ? [
        `github.event.action != 'labeled' || contains(fromJSON('${
          JSON.stringify(names)
        }'), github.event.label.name)`,
      ]
      : [],
    ...comments
      ? [
        "github.event_name != 'issue_comment' || startsWith(github.event.comment.body, '/reprise')",
      ]
      : [],
  ];
  return {
    on: {
      // These bring new workers, and end waits for a merged pull request or a closed Issue.
      push: { branches: ["**"] },
      issues: { types: ["closed", ...names.length > 0 ? ["labeled"] : []] },
      ...comments && { issue_comment: { types: ["created"] } },
    },
    condition: conditions.map((one) => `(${one})`).join(" && "),
  };
}

/** Refuses now what would otherwise fail only when someone sets the label. */
export function assertTriggers({ labels = {} }: TriggersConfig, workers: FileWorker[]): void {
  for (const [label, { worker, id }] of Object.entries(labels)) {
    const refuse = (cause: string): never => {
      throw new RepriseError("config_invalid", `${CONFIG_FILE}: the label "${label}" ${cause}`);
    };
    if (!workers.some(({ name }) => name === worker)) {
      refuse(`names the worker ${worker}, which has no file`);
    }
    if (id?.includes("{number}") === false) {
      refuse("gives every Issue the same id; put {number} in it");
    }
  }
}
