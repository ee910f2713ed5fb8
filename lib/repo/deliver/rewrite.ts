/** Squashes and signs an agent's commits, here or through a forge. No tree changes. @module */

import type { Buffer } from "node:buffer";
import type { CommitInfo, Oid } from "../../git/port.ts";
import { complaint } from "../../git/program.ts";
import { refusal } from "../../outputs/push/limits.ts";
import { mergedCommits } from "../../outputs/push/merges.ts";
import type { CommitRequest } from "../../ports/branch_forge.ts";
import type { Admitted } from "../../ports/delivery.ts";
import type { Project } from "../../project/project.ts";
import type { PushDeclaration, PushOutput } from "../../protocol/types/mod.ts";
import { type Context, forgeOf } from "../destination.ts";
import { namingSquashed } from "../land/own_change.ts";
import { ownSettings } from "../own.ts";
import { type Change, distinct, NO_MODE, type Repository, REPRISE } from "../repository.ts";

/** The user's settings that say who signs, and with what. */
const SIGNER_KEYS = "^(user\\.(name|email|signingkey)|gpg\\..*)$";

/** How long a signing program may wait, as for a passphrase that nobody is there to type. */
const MAX_SIGNING_MS = 60_000;

type Signer = PushDeclaration["sign"];

/** A commit to push as it is, or for the forge to make again under an id of its own. */
export interface FinalCommit {
  commit: Oid;
  maker: "git" | "forge";
}

/** The agent's own commit, or its squashed or signed copy. `message` is the agent's for a squash. */
export async function rewritten(
  context: Context,
  claimRepo: Repository,
  { commit: own, commits, start }: Admitted,
  { sign, squashes, message }: { sign: Signer; squashes: boolean; message?: string },
): Promise<FinalCommit> {
  if (commits.length === 0 || !sign && !squashes) return { commit: own, maker: "git" };
  const originals = await claimRepo.readCommits(commits.map(({ oid }) => oid));
  const plain = originals.filter(({ parents }) => parents.length < 2);
  if (sign === "forge") {
    forgeOf(context, "`sign: forge`");
    if (!squashes && plain.length < originals.length) throw notForForge("be a merge");
  }
  const write = await openCommitter(context.project, claimRepo, sign === "local");
  if (sign === "local" && !squashes) {
    const written = new Map<Oid, Oid>();
    for (const [index, { oid, parents }] of commits.entries()) {
      written.set(oid, await write(originals[index]!, parents.map((id) => written.get(id) ?? id)));
    }
    return { commit: written.get(own)!, maker: "git" };
  }

  const [parent, last] = [start.tip ?? start.commit, originals.at(-1)!];
  const bases = distinct([start.base?.commit]);
  const merged = parent ? await mergedCommits(claimRepo, parent, own, bases) : [];
  if (parent && merged.length === 0 && (await claimRepo.readCommit(parent)).tree === last.tree) {
    return { commit: parent, maker: "git" };
  }
  // What was merged of the base stays a parent, or the base's changes would count as the branch's
  // own. A forge cannot make a merge, so there a trailer names it, for a landing to find.
  const [parents, named] = sign === "forge" ? [[], merged] : [merged, []];
  const messages = (plain.length > 0 ? plain : originals).map(({ message }) => message.trim());
  const words = namingSquashed(message?.trim() || messages.join("\n\n"), named);
  const commit = await write(last, distinct([parent, ...parents]), words);
  return sign === "forge" ? await forForge(claimRepo, commit) : { commit, maker: "git" };
}

/** A landing's commit with the publisher's signature. */
export async function signedMerge(
  context: Context,
  claimRepo: Repository,
  commit: Oid,
  sign: Signer,
): Promise<FinalCommit> {
  if (sign === undefined) return { commit, maker: "git" };
  if (sign === "forge") {
    forgeOf(context, "`sign: forge`");
    return await forForge(claimRepo, commit);
  }
  const write = await openCommitter(context.project, claimRepo, true);
  const [original] = await claimRepo.readCommits([commit]);
  return { commit: await write(original!, original!.parents), maker: "git" };
}

/** Writes a commit like `original`, on other parents and perhaps with another message. */
type Committer = (
  original: CommitInfo & { body: Buffer },
  parents: Oid[],
  message?: string,
) => Promise<Oid>;

/** A committer that keeps the author. It signs with the key that `git commit -S` would use. */
async function openCommitter(
  project: Project,
  claimRepo: Repository,
  signs: boolean,
): Promise<Committer> {
  const settings = signs ? await ownSettings(project, SIGNER_KEYS) : [];
  const own = new Map(settings);
  return async ({ body, tree }, parents, message) => {
    const end = body.includes("\n\n") ? body.indexOf("\n\n") : body.length;
    const headers = body.toString("utf8", 0, end);
    const [, name = "", email = "", date = ""] = /^author (.*?) ?<(.*)> (.*)$/m.exec(headers) ?? [];
    const encoding = message === undefined ? /^encoding (.*)$/m.exec(headers)?.[1] : undefined;
    const committer = claimRepo.with({
      cwd: project.root,
      timeoutMs: MAX_SIGNING_MS,
      config: [...settings, ["i18n.commitEncoding", encoding ?? "UTF-8"]],
      env: {
        GIT_AUTHOR_NAME: name || REPRISE.NAME,
        GIT_AUTHOR_EMAIL: email,
        GIT_AUTHOR_DATE: `@${date}`,
        // A forge checks a signature against its committer.
        GIT_COMMITTER_NAME: own.get("user.name") ?? REPRISE.NAME,
        GIT_COMMITTER_EMAIL: own.get("user.email") ?? REPRISE.EMAIL,
      },
    });
    const args = ["commit-tree", signs ? "--gpg-sign" : "--no-gpg-sign", tree];
    args.push(...parents.flatMap((parent) => ["-p", parent]));
    const { code, stdout, stderr } = await committer.try(args, message ?? body.subarray(end + 2));
    if (code === 0) return stdout.toString().trim();
    throw refusal(`The commit cannot be ${signs ? "signed" : "squashed"}: ${complaint(stderr)}`);
  };
}

/** A forge's API writes regular files, and nothing else. */
const INEXPRESSIBLE: Record<string, string> = {
  "100755": "an executable file",
  "120000": "a symbolic link",
  "160000": "a submodule",
};

function notForForge(what: string): Error {
  return refusal(`A commit that the forge signs cannot ${what}; use \`sign: local\` for that`);
}

/** A commit that the forge is to sign is only checked here. */
async function forForge(claimRepo: Repository, commit: Oid): Promise<FinalCommit> {
  await forgeChanges(claimRepo, commit);
  return { commit, maker: "forge" };
}

/** The changes of a commit on one parent. Throws `push_refused` if a forge cannot make them. */
async function forgeChanges(claimRepo: Repository, commit: Oid): Promise<Change[]> {
  const [parent] = (await claimRepo.readCommit(commit)).parents;
  if (parent === undefined) throw notForForge("be the first of a repository");
  const changes = await claimRepo.changesBetween(parent, commit);
  for (const { path, modes } of changes) {
    const kind = modes.map((mode) => INEXPRESSIBLE[mode]).find(Boolean);
    if (kind) throw notForForge(`change ${JSON.stringify(path)}, which is ${kind}`);
    if (path.includes("\ufffd")) throw notForForge("change a path that is not UTF-8");
  }
  return changes;
}

/** The request that gives the branch a commit with the same tree and parent. */
export async function commitRequest(
  claimRepo: Repository,
  commit: Oid,
  { repository, branch, expected }: PushOutput,
): Promise<CommitRequest> {
  const { parents, message } = await claimRepo.readCommit(commit);
  const changes = await forgeChanges(claimRepo, commit);
  const written = changes.filter(({ modes }) => modes[1] !== NO_MODE);
  const contents = await claimRepo.readObjects(written.map(({ blob }) => blob));
  return {
    repository,
    branch,
    expected,
    parent: parents[0]!,
    message: message.trim(),
    additions: written.map(({ path }, index) => ({ path, contents: contents[index]! })),
    deletions: changes.filter(({ modes }) => modes[1] === NO_MODE).map(({ path }) => path),
  };
}
