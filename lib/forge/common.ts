/** What GitHub and Gitea do in the same way. @module */

import type { Client } from "./client.ts";
import { unlessMissing } from "./failure.ts";
import { type ForgeSettings, sameRepository } from "./locate.ts";
import type { BranchEnd, CommonForge, Issue, Place } from "./port.ts";
import type { WireComment, WireEnd, WireIssue, WirePull, WireRepository } from "./wire.ts";

/** The path of an Issue, or of a pull request's conversation. */
export function issuePath({ repository, number }: Place): string {
  return `/repos/${repository}/issues/${number}`;
}

/** An Issue in the port's terms. */
export function toIssue(issue: WireIssue): Issue {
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

/** Asks once, unless that fails. */
export function remembered<T>(ask: () => Promise<T>): () => Promise<T> {
  let answer: Promise<T> | undefined;
  return () =>
    answer ??= ask().catch((error) => {
      answer = undefined;
      throw error;
    });
}

/** The shared part of both adapters. */
export function commonForge(client: Client, { kind }: ForgeSettings): CommonForge {
  function toEnd({ repo, ref, label }: WireEnd): BranchEnd | undefined {
    // Once the branch is deleted, Gitea's `ref` is refs/pull/N/head.
    return repo
      ? { repository: repo.full_name, branch: kind === "gitea" ? label : ref }
      : undefined;
  }

  return {
    defaultBranch: async (repository) =>
      (await client.get<WireRepository>(`/repos/${repository}`)).default_branch,
    async mayWrite(repository, login) {
      const path = `/repos/${repository}/collaborators/${encodeURIComponent(login)}/permission`;
      const found = await unlessMissing(client.get<{ permission: string }>(path));
      return ["write", "admin", "owner"].includes(found?.permission ?? "none");
    },
    issue: async (place) => toIssue(await client.get(issuePath(place))),
    async pullRequest({ repository, number }) {
      const pull = await client.get<WirePull>(`/repos/${repository}/pulls/${number}`);
      const state = pull.merged_at ? "merged" : pull.state === "open" ? "open" : "closed";
      return { number, state, head: toEnd(pull.head), base: toEnd(pull.base)! };
    },
    async openPullRequest(repository, head, base) {
      const filter = kind === "github" ? { head: `${repository.split("/")[0]}:${head}`, base } : {};
      const pulls = client.list<WirePull>(`/repos/${repository}/pulls`, {
        state: "open",
        ...filter,
      });
      for await (const pull of pulls) {
        const isOwn = sameRepository(pull.head.repo?.full_name, pull.base.repo!.full_name);
        if (isOwn && pull.head.ref === head && pull.base.ref === base) return pull.number;
      }
    },
    comments: (place) =>
      Array.fromAsync(
        client.list<WireComment>(`${issuePath(place)}/comments`),
        ({ id, user, body }) => ({ id, author: user?.id, body: body ?? "" }),
      ),
    addComment: async (place, body) =>
      (await client.write<WireComment>("POST", `${issuePath(place)}/comments`, { body })).id,
    async editComment(repository, id, body) {
      await client.write("PATCH", `/repos/${repository}/issues/comments/${id}`, { body });
    },
    async deleteComment(repository, id) {
      await unlessMissing(client.write("DELETE", `/repos/${repository}/issues/comments/${id}`));
    },
  };
}
