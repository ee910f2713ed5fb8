/** Issues, with their comments and labels, on GitHub and on Gitea. @module */

import { messageOf, RepriseError } from "../protocol/errors.ts";
import type { Client } from "./client.ts";
import { isRejection, unlessMissing } from "./failure.ts";
import type { Issue, Issues, Place } from "./port.ts";
import type { WireComment, WireIssue } from "./wire.ts";

const LABEL_COLOR = "#ededed";

/** GitHub knows a label by its name, and creates it when it is first used. Gitea wants its id. */
export function forgeIssues({ settings, get, all, write }: Client): Issues {
  const isGitea = settings.kind === "gitea";

  /** The ids of the labels with a name, lowest first. Gitea lets several share one. */
  async function labelIds(repository: string, name: string): Promise<number[]> {
    const labels = await all<{ id: number; name: string }>(`/repos/${repository}/labels`);
    return labels.filter((label) => label.name === name).map(({ id }) => id).sort((a, b) => a - b);
  }

  async function ensureLabel(repository: string, name: string): Promise<number | string> {
    if (!isGitea) return name;
    const path = `/repos/${repository}/labels`;
    let ids = await labelIds(repository, name);
    if (ids.length === 0) {
      await write("POST", path, { name, color: LABEL_COLOR });
      ids = await labelIds(repository, name);
      // Two processes can both create it, and a filter by that name would then match nothing.
      for (const id of ids.slice(1)) await write("DELETE", `${path}/${id}`);
    }
    return ids[0]!;
  }

  return {
    issue: async (place) => toIssue(await get(pathOf(place))),
    async labelled(repository, labels, since) {
      // Gitea ignores a label that does not exist, and would list every Issue.
      if (isGitea && (await labelIds(repository, labels)).length === 0) return [];
      const query = { state: "all", labels, since };
      return (await all<WireIssue>(`/repos/${repository}/issues`, query)).map(toIssue);
    },
    async createIssue(repository, issue) {
      const labels = [];
      try {
        for (const name of issue.labels) labels.push(await ensureLabel(repository, name));
      } catch (error) {
        // Whatever became of the label, there is no Issue.
        throw isRejection(error) ? error : new RepriseError("forge_unreachable", messageOf(error));
      }
      const path = `/repos/${repository}/issues`;
      return (await write<WireIssue>("POST", path, { ...issue, labels })).number;
    },
    closeIssue: (place, state_reason) =>
      write("PATCH", pathOf(place), { state: "closed", ...!isGitea && { state_reason } }),
    async addLabel(place, name) {
      const labels = [await ensureLabel(place.repository, name)];
      await write("POST", `${pathOf(place)}/labels`, { labels });
    },
    async removeLabel(place, name) {
      const keys = isGitea ? await labelIds(place.repository, name) : [encodeURIComponent(name)];
      for (const key of keys) {
        await unlessMissing(write("DELETE", `${pathOf(place)}/labels/${key}`));
      }
    },
    async comments(place) {
      const comments = await all<WireComment>(`${pathOf(place)}/comments`);
      return comments.map(({ id, user, body }) => ({ id, author: user?.id, body: body ?? "" }));
    },
    addComment: async (place, body) =>
      (await write<WireComment>("POST", `${pathOf(place)}/comments`, { body })).id,
    editComment: (repository, id, body) =>
      write("PATCH", `/repos/${repository}/issues/comments/${id}`, { body }),
    deleteComment: (repository, id) =>
      unlessMissing(write("DELETE", `/repos/${repository}/issues/comments/${id}`)),
  };
}

function pathOf({ repository, number }: Place): string {
  return `/repos/${repository}/issues/${number}`;
}

function toIssue(issue: WireIssue): Issue {
  const closed = (issue.state_reason ?? "completed") === "completed" ? "completed" : "abandoned";
  return {
    number: issue.number,
    kind: issue.pull_request ? "pull_request" : "issue",
    state: issue.state === "open" ? "open" : closed,
    author: issue.user?.id,
    body: issue.body ?? "",
    labels: issue.labels?.map(({ name }) => name) ?? [],
    comments: issue.comments,
  };
}
