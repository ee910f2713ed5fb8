/** What GitHub and Gitea say of a pull request, and how one is opened and merged. @module */

import { isRepriseError, RepriseError } from "../protocol/errors.ts";
import type { Client } from "./client.ts";
import { sameRepository } from "./locate.ts";
import type { ForgeCheck, PullRequests, Remark, Review } from "./port.ts";
import type { WireComment, WirePull, WireRun } from "./wire.ts";

interface WireRemark extends WireComment {
  user: { id: number; login: string } | null;
  path?: string;
  line?: number | null;
  /** Gitea's name for the line. */
  position?: number | null;
}

interface WireReview extends WireRemark {
  state: string;
  commit_id: string | null;
  dismissed?: boolean;
  comments_count?: number;
}

interface WireStatus {
  id: number;
  context: string;
  description: string | null;
  target_url: string | null;
  /** GitHub has the first, and Gitea the second. */
  state?: string;
  status?: string;
}

interface WireCheckRun {
  name: string;
  conclusion: string | null;
  html_url: string | null;
  output: { title: string | null; summary: string | null; text: string | null };
}

/** Any other word, such as `cancelled`, says nothing yet of the change. */
const OUTCOMES: Record<string, ForgeCheck["state"]> = {
  success: "passed",
  neutral: "passed",
  skipped: "passed",
  warning: "passed",
  failure: "failed",
  error: "failed",
  timed_out: "failed",
};

const VERDICTS: Record<string, Review["verdict"]> = {
  APPROVED: "approved",
  CHANGES_REQUESTED: "changes_requested",
  REQUEST_CHANGES: "changes_requested",
};

/** An administrator's token could merge in GitHub's other states too, against the branch's rules. */
const MERGEABLE_STATES = ["clean", "has_hooks"];
const WRONG_METHOD = /merge style|(commits|merges) are not allowed|must not contain merge commits/i;
const MAX_LOGS = 3;

/** The pull requests of the queue's own repository. */
export function pullRequests(client: Client): PullRequests {
  const { settings: { kind, repository: own }, root, get, list, all, write } = client;

  async function lineComments(number: number, reviews: WireReview[]): Promise<WireRemark[]> {
    if (kind === "github") return await all(`${root}/pulls/${number}/comments`);
    const comments: WireRemark[] = [];
    for (const { id } of reviews.filter(({ comments_count }) => comments_count)) {
      comments.push(...await get<WireRemark[]>(`${root}/pulls/${number}/reviews/${id}/comments`));
    }
    return comments;
  }

  return {
    async standing(number, repository = own) {
      const pull = await get<WirePull>(`/repos/${repository}/pulls/${number}`);
      const { merged_at, merge_commit_sha } = pull;
      return {
        number,
        url: pull.html_url,
        state: merged_at ? "merged" : pull.state === "open" ? "open" : "closed",
        body: pull.body ?? "",
        head: pull.head.sha,
        base: pull.base.ref,
        merge: merged_at && merge_commit_sha || undefined,
        obstacle: obstacleOf(pull),
      };
    },

    async headOf(number) {
      const { head, base, state, merged_at } = await get<WirePull>(`${root}/pulls/${number}`);
      if (!head.repo) {
        const message = `The repository that pull request #${number} came from has been deleted`;
        throw new RepriseError("forge_missing", message);
      }
      return {
        repository: isFromFork({ head, base }) ? head.repo.full_name : undefined,
        // Once the branch is deleted, Gitea's `ref` is refs/pull/N/head.
        branch: kind === "gitea" ? head.label : head.ref,
        open: state === "open" && !merged_at,
        base: base.ref,
      };
    },

    async find(head, base) {
      const filter = kind === "github" ? { head: `${own.split("/")[0]}:${head}`, base } : {};
      for await (const pull of list<WirePull>(`${root}/pulls`, { state: "open", ...filter })) {
        if (!isFromFork(pull) && pull.head.ref === head && pull.base.ref === base) {
          return pull.number;
        }
      }
    },

    async create({ draft, ...pull }) {
      const data = kind === "github" ? { ...pull, draft } : pull;
      return (await write<WirePull>("POST", `${root}/pulls`, data)).number;
    },

    async checks(commit) {
      const path = `${root}/commits/${commit}`;
      const statuses = (await all<WireStatus>(`${path}/statuses`)).sort((a, b) => a.id - b.id);
      const latest = new Map(statuses.map((status) => [status.context, status]));
      const runs = kind === "github" ? await all<WireCheckRun>(`${path}/check-runs`) : [];
      return [
        ...latest.values().map(({ context, state, status, description, target_url }) =>
          toCheck(context, state ?? status, [description, target_url])
        ),
        ...runs.map(({ name, conclusion, html_url, output: { title, summary, text } }) =>
          toCheck(name, conclusion, [title, summary, text, html_url])
        ),
      ];
    },

    async *failedJobs(commit) {
      const hasFailed = ({ conclusion }: Pick<WireRun, "conclusion">): boolean =>
        OUTCOMES[conclusion ?? ""] === "failed";
      const { workflow_runs } = await get<{ workflow_runs: WireRun[] }>(
        `${root}/actions/runs?head_sha=${commit}`,
      );
      let count = 0;
      for (const run of workflow_runs.filter(hasFailed)) {
        type Reply = { jobs: { id: number; name: string; conclusion: string | null }[] };
        const { jobs } = await get<Reply>(`${root}/actions/runs/${run.id}/jobs`);
        for (const { id, name } of jobs.filter(hasFailed)) {
          if (++count > MAX_LOGS) return;
          yield { name, log: await client.endOfText(`${root}/actions/jobs/${id}/logs`) };
        }
      }
    },

    async discussion(number) {
      const reviews = (await all<WireReview>(`${root}/pulls/${number}/reviews`))
        .filter(({ state, dismissed }) => !dismissed && !["PENDING", "DISMISSED"].includes(state));
      const remarks = [
        // The text of an approval asks for nothing.
        ...reviews.filter(({ state }) => state !== "APPROVED").map(toRemark("review")),
        ...(await lineComments(number, reviews)).map(toRemark("line")),
        ...(await all<WireRemark>(`${root}/issues/${number}/comments`)).map(toRemark("comment")),
      ];
      return {
        remarks: remarks.filter(({ author, body }) => author !== "" && body.trim() !== ""),
        reviews: reviews.flatMap(({ user, state, commit_id }) => {
          const verdict = VERDICTS[state];
          return user && verdict ? [{ author: user.login, verdict, commit: commit_id ?? "" }] : [];
        }),
      };
    },

    close: (number) => write("PATCH", `${root}/issues/${number}`, { state: "closed" }),

    update: (number, expected_head_sha) =>
      kind === "github"
        ? write("PUT", `${root}/pulls/${number}/update-branch`, { expected_head_sha })
        : write("POST", `${root}/pulls/${number}/update?style=merge`),

    async merge(number, head, methods) {
      const path = `${root}/pulls/${number}/merge`;
      for (const method of methods) {
        try {
          return void await (kind === "github"
            ? write("PUT", path, { sha: head, merge_method: method })
            : write("POST", path, { head_commit_id: head, Do: method }));
        } catch (error) {
          const isMethod = isRepriseError(error, "forge_refused") &&
            WRONG_METHOD.test(error.message);
          if (!isMethod || method === methods.at(-1)) throw error;
        }
      }
    },
  };
}

/** The base is named as the forge names it now, which after a rename the config may not. */
function isFromFork({ head, base }: Pick<WirePull, "head" | "base">): boolean {
  return !sameRepository(head.repo?.full_name, base.repo!.full_name);
}

function obstacleOf({ draft, mergeable, mergeable_state = "clean" }: WirePull): string | undefined {
  if (draft) return "draft";
  if (!MERGEABLE_STATES.includes(mergeable_state)) return mergeable_state;
  return mergeable ? undefined : "not mergeable yet";
}

function toCheck(
  name: string,
  word: string | null | undefined,
  said: (string | null)[],
): ForgeCheck {
  return { name, state: OUTCOMES[word ?? ""] ?? "pending", said: said.filter(Boolean).join("\n") };
}

/** Each kind is numbered by itself. */
function toRemark(kind: string): (remark: WireRemark) => Remark {
  return ({ id, user, body, path, line, position }) => ({
    id: `${kind}/${id}`,
    author: user?.login ?? "",
    body: body ?? "",
    path,
    line: (line === undefined ? position : line) || undefined,
  });
}
