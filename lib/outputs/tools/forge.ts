/** The tools that stage a comment, an Issue or a pull request. @module */

import { sameJson } from "../../protocol/canonical.ts";
import { RepriseError } from "../../protocol/errors.ts";
import type { JsonObject, Snapshot } from "../../protocol/types/mod.ts";
import { claimArguments } from "../schema.ts";
import {
  type Call,
  invalidCall,
  type StagedClaim,
  type StagedOutput,
  type StagingTool,
} from "../tool.ts";

/** GitHub takes 65,536. The rest is room for the marker by which readback finds the text. */
const MAX_BODY_CHARS = 65_000;
const MAX_TITLE_CHARS = 255;

const BODY: JsonObject = { type: "string", maxLength: MAX_BODY_CHARS };
const TITLE: JsonObject = { type: "string", minLength: 1, maxLength: MAX_TITLE_CHARS };
const POST: JsonObject = claimArguments({ title: TITLE, body: BODY }, ["title", "body"]);

type Post = { title: string; body: string };

/** The repository that a declaration names, or else the queue's own. */
function targetRepository(snapshot: Snapshot, declared?: string): string {
  const repository = declared ?? snapshot.repository;
  if (repository !== undefined) return repository;
  throw new RepriseError(
    "output_contract",
    "This queue is not on a forge, so there is no repository to write to",
    "go on without this output",
  );
}

/** The title as the forge will keep it, so that readback finds the same text. */
function fullTitle(title: string, prefix = ""): string {
  if (title.trim() === "" || /\p{Cc}/u.test(title)) {
    throw invalidCall("title must be one line of text");
  }
  const full = (title.startsWith(prefix) ? title : prefix + title.trim()).trim();
  if ([...full].length <= MAX_TITLE_CHARS) return full;
  throw invalidCall(`title must not have more than ${MAX_TITLE_CHARS} characters with its prefix`);
}

/** The Claim with one more output. A repeat is a retry, and must not post twice. */
function withOutput(claim: StagedClaim, output: StagedOutput): StagedClaim {
  const isRepeat = claim.outputs.some((o) => o.type === output.type && sameJson(o, output));
  return isRepeat ? claim : { ...claim, outputs: [...claim.outputs, output] };
}

type Comment = { body: string; item_number?: number };

export const addComment: StagingTool<Comment> = {
  name: "add_comment",
  output: "add_comment",
  description: "Stage a comment on an Issue or pull request. It is posted after you finish.",
  inputSchema: claimArguments({
    body: BODY,
    item_number: { type: "integer", minimum: 1, description: "The default is the Work's own." },
  }, ["body"]),

  stage(call) {
    const { snapshot, claim, args: { body } } = call;
    if (body.trim() === "") throw invalidCall("body must not be blank");
    const declared = snapshot.contract.outputs.add_comment!;
    const repository = targetRepository(snapshot, declared.repository);
    const number = targetNumber(call, repository);
    return withOutput(claim, { type: "add_comment", repository, number, body });
  },
};

function targetNumber({ snapshot, view, args }: Call<Comment>, repository: string): number {
  const { target } = snapshot.contract.outputs.add_comment!;
  // The Work's numbers mean something else in any other repository.
  const own = repository === snapshot.repository ? [view.pull_request, view.issue] : [];
  const allowed = (typeof target === "number" ? [target] : own).filter((n) => n !== undefined);
  const number = args.item_number ?? allowed[0];
  if (number !== undefined && (target === "*" || allowed.includes(number))) return number;
  if (target === "*") throw invalidCall("item_number is required");
  if (allowed.length > 0) throw invalidCall(`item_number must be ${allowed.join(" or ")}`);
  throw invalidCall(
    "This Work has no Issue or pull request to comment on",
    "go on without the comment",
  );
}

/** Stages a new Issue. Its repository and labels come from the worker file. */
export const createIssue: StagingTool<Post> = {
  name: "create_issue",
  output: "create_issue",
  description: "Stage a new Issue. It is opened after you finish.",
  inputSchema: POST,

  stage({ snapshot, claim, args }) {
    const { repository, title_prefix, labels = [] } = snapshot.contract.outputs.create_issue!;
    return withOutput(claim, {
      type: "create_issue",
      repository: targetRepository(snapshot, repository),
      title: fullTitle(args.title, title_prefix),
      body: args.body,
      labels,
    });
  },
};

export const createPullRequest: StagingTool<Post> = {
  name: "create_pull_request",
  output: "create_pull_request",
  description: "Stage a pull request from the Work's branch. It is opened after you finish, " +
    "once any commits that you staged have landed.",
  inputSchema: POST,

  stage({ snapshot, view, claim, args }) {
    const { base, title_prefix, draft = true } = snapshot.contract.outputs.create_pull_request!;
    if (view.pull_request !== undefined || view.branch === undefined) {
      const cause = view.pull_request ? "already has a pull request" : "names no branch";
      throw invalidCall(`This Work ${cause}`, "go on without opening a pull request");
    }
    return withOutput(claim, {
      type: "create_pull_request",
      repository: targetRepository(snapshot),
      head: view.branch,
      ...base !== undefined && { base },
      title: fullTitle(args.title, title_prefix),
      body: args.body,
      draft,
    });
  },
};
