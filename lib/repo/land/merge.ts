/**
 * Makes the commit that lands a Work's pin on its target, with no work tree. It depends
 * only on the Claim and the commit that it starts from, so every machine makes the same tree.
 *
 * @module
 */
import { formatOf } from "../../git/objects/format.ts";
import { Recent } from "../../git/objects/recent.ts";
import type { Oid } from "../../git/port.ts";
import { SHORT_OID_CHARS } from "../../outputs/push/undelivered.ts";
import type { Merge, Started } from "../../ports/delivery.ts";
import type { Project } from "../../project/project.ts";
import { shortened } from "../../protocol/cut.ts";
import { ignoring } from "../../protocol/errors.ts";
import { summaryOf, taskOf } from "../../protocol/task.ts";
import type { CheckoutView, ClaimView } from "../../protocol/types/mod.ts";
import { copyCommits } from "../checkout/copy.ts";
import { type Destination, openHome } from "../destination.ts";
import { addStartingCommits, addToHistory, obtain, wholeHistory } from "../history.ts";
import { createClaimRepo } from "../kept/places.ts";
import { asUser } from "../own.ts";
import { range, type Repository, scratchRepository } from "../repository.ts";
import { mergeOwnChange, type OwnMerge, SQUASHED } from "./own_change.ts";
import { Merger } from "./trees.ts";

const MAX_SQUASHED_COMMITS = 100;
const MAX_TOLD_CHARS = 20_000;
/** Leaves room in a detail for the words around the names. */
const MAX_PATHS_CHARS = 200;

/** Enough for every landing that is in a line at one time, on several starts each. */
const MAX_MERGES_AHEAD = 256;

/** The merges that were made ahead, so that a landing need not make its own again. */
const mergesAhead = new Recent<string, Promise<Merge>>(MAX_MERGES_AHEAD);

/** Makes a landing's commit, unsigned, in the Claim's repository. */
export async function merge(project: Project, { claim, start }: Started): Promise<Merge> {
  const home = await openHome(project, "either");
  const onto = start.commit!;
  const given = [onto, claim.landing!.commit];
  const claimRepo = createClaimRepo(project, claim, onto);
  await addStartingCommits(claimRepo, home, given, "whole");
  const made = await mergesAhead.get(keyOf(project, claim, onto))?.catch(() => undefined);
  const isCopied = made?.kind === "clean" &&
    await copyCommits(claimRepo, await wholeHistory(home, []), [made.commit], given)
      .catch(ignoring("git_failed"));
  return isCopied ? made : await mergeIn(claimRepo, home, claim, onto);
}

/** Makes the same commit among the destination's objects, with no ref. */
export function mergeAhead(
  project: Project,
  claim: ClaimView,
  start: CheckoutView,
): Promise<Merge> {
  const onto = start.commit!;
  const key = keyOf(project, claim, onto);
  const making = mergesAhead.get(key) ?? mergeIntoHistory(project, claim, onto);
  making.catch(() => mergesAhead.delete(key));
  return mergesAhead.set(key, making, 1);
}

function keyOf({ stateDir }: Project, { claim_id, landing }: ClaimView, onto: Oid): string {
  return [stateDir, claim_id, landing!.at, onto].join("\n");
}

async function mergeIntoHistory(project: Project, claim: ClaimView, onto: Oid): Promise<Merge> {
  const home = await openHome(project, "either");
  const given = [onto, claim.landing!.commit];
  using scratch = scratchRepository(project, formatOf(onto));
  await addStartingCommits(scratch, home, given, "whole");
  const made = await mergeIn(scratch, home, claim, onto);
  if (made.kind === "clean") await addToHistory(home, scratch, made.commit, given);
  return made;
}

/** The repository must have `onto` and the pin, with all their history. */
async function mergeIn(
  repository: Repository,
  destination: Destination,
  claim: ClaimView,
  onto: Oid,
): Promise<Merge> {
  const { branch, commit: pin, squash, bases, at } = claim.landing!;
  const { landed_before: landings = [] } = claim;
  // A landing on another branch need not be in either history.
  await obtain(landings.map(({ commit }) => ({ commit, destination })));
  const merger = new Merger(repository, destination, at);
  const merged = await mergeOwnChange(merger, onto, { pin, bases, landings, squash });
  if (merged === undefined) {
    const detail = `"${branch}" and the Work's commits have no history in common`;
    return { kind: "cancel", cause: "output_refused", detail };
  }
  const { tree, isClean, foreign, excluded } = merged;
  if (!isClean) {
    return { kind: "cancel", cause: "merge_conflict", detail: describeConflict(branch, merged) };
  }

  // As a parent, the pin would put into the target's history what a person has forced out of it.
  let isSquashed = squash || foreign.length > 0;
  for (const earlier of landings) {
    isSquashed ||= earlier.branch === branch && !await merger.contains(onto, earlier.commit);
  }
  const isNothingNew = tree === (await merger.readCommit(onto)).tree &&
    (isSquashed || await merger.contains(excluded, pin));
  if (isNothingNew) return { kind: "clean", commit: onto, tree };

  const message = [
    isSquashed && await messagesOf(merger, pin, excluded, onto) || describeMerge(claim),
    "",
    `Reprise-Work: ${claim.work_id}`,
    `Reprise-Claim: ${claim.claim_id}`,
    isSquashed ? `${SQUASHED}: ${pin}\n` : "",
  ].join("\n");
  const author = await asUser(destination.project, merger);
  const commit = await author.writeCommit(tree, isSquashed ? [onto] : [onto, pin], message);
  return { kind: "clean", commit, tree };
}

/** Linters of commit messages let Git's own subject for a merge pass. */
function describeMerge({ branch, landing, payload, resume }: ClaimView): string {
  const subject = `Merge branch '${branch}' into ${landing!.branch}`;
  const words = [taskOf(payload), summaryOf(resume.result?.value)].map((text) => asMessage(text));
  return [subject, ...words].filter(Boolean).join("\n\n");
}

/** Other people's words must not pass for the record of a landing. */
function asMessage(text = ""): string {
  const words = text.replaceAll(/\r|\0/g, "")
    .replaceAll(/^[ \t]*Reprise-(Work|Claim|Squashed)[ \t]*:.*$/gim, "");
  return shortened(words.trim(), MAX_TOLD_CHARS);
}

function describeConflict(branch: string, { conflicts, foreign }: OwnMerge): string {
  let chars = 0;
  const named = conflicts.map((path) => JSON.stringify(path)).filter((path, index) =>
    (chars += path.length + ", ".length) <= MAX_PATHS_CHARS || index === 0
  );
  if (named.length < conflicts.length) named.push(`${conflicts.length - named.length} more`);
  const where = named.length > 0 ? ` in ${named.join(", ")}` : "";
  const conflict = `merging with "${branch}" conflicts${where}`;
  if (foreign.length === 0) return conflict;
  return `${conflict}. The Work is built on ${foreign[0]!.slice(0, SHORT_OID_CHARS)}, which ` +
    `"${branch}" does not have and must not get. Take its changes out of those files`;
}

/** A squash leaves the Work's commits off the target, so it keeps their messages, oldest first. */
async function messagesOf(merger: Merger, pin: Oid, excluded: Oid, onto: Oid): Promise<string> {
  // An earlier squash that the agent has merged still names its pin. A false trailer costs only words.
  const own = await merger.lines(["rev-list", "--topo-order", `${excluded}..${pin}`]);
  const format = `--format=%(trailers:key=${SQUASHED},valueonly)`;
  const since = `${own.at(-1) ?? pin}..${onto}`;
  const named = new Set(await merger.lines(["log", "--first-parent", format, since]));
  const told = range([pin], [excluded, ...own.filter((commit) => named.has(commit))]);
  const options = ["--no-merges", "--reverse", `--max-count=${MAX_SQUASHED_COMMITS}`];
  return asMessage(await merger.run(["log", ...options, "--format=%B", "--stdin"], told));
}
