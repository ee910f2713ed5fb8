/** The checkout that a check runs in. It has the agent's commits, and nothing else of the agent's. @module */

import type { Oid } from "../git/port.ts";
import { knownCommits } from "../outputs/push/merges.ts";
import type { CheckedClaim } from "../ports/delivery.ts";
import { receive } from "./claim_repo.ts";
import { fillWorkTree } from "./clone.ts";
import { create, homeOf, UNNAMED_BRANCH } from "./create.ts";
import { type Context, openDestination } from "./destination.ts";
import { readCommit } from "./history.ts";
import { fillLfs } from "./lfs/checkout.ts";
import type { Repository } from "./repository.ts";
import { agentDirOf } from "./undelivered.ts";

/**
 * Makes a checkout of `commit` at `path`, and returns its tree. The history comes from the
 * destination, and the new objects from the agent's checkout, as untrusted data. Throws
 * `push_refused` if they are not sound.
 */
export function checkoutForCheck(
  context: Context,
  path: string,
  commit: Oid,
  of: CheckedClaim,
): Promise<Oid> {
  const { checkout } = of;
  return checkoutOf(context, path, commit, of, {
    takeIn: (repository) => receive(repository, checkout, commit, knownCommits(checkout)),
    lfsDirs: [agentDirOf(checkout)],
  });
}

/** Where a checkout finds what its destination does not have yet. */
interface NewObjects {
  takeIn(repository: Repository): Promise<void>;
  lfsDirs: string[];
}

/** Makes a checkout of the Claim's start, moves it to `commit`, and returns that one's tree. */
export async function checkoutOf(
  context: Context,
  path: string,
  commit: Oid,
  { claim, worker, checkout }: CheckedClaim,
  { takeIn, lfsDirs }: NewObjects,
): Promise<Oid> {
  const destination = await openDestination(context, checkout.repository, "CHECKOUT");
  const { cloned: repository } = await create(
    context,
    destination,
    await homeOf(context, destination),
    {
      start: { ...checkout, path },
      base: checkout.base,
      claim,
      // The whole tree is delivered, however little of it the agent was shown.
      worker: { name: worker.name, checkout: { ...worker.checkout, sparse: undefined } },
    },
  );
  if (commit !== checkout.commit) {
    await takeIn(repository);
    await fillWorkTree(repository, checkout.branch ?? UNNAMED_BRANCH, commit);
  }
  await fillLfs(repository, destination, [commit], lfsDirs);
  return (await readCommit(repository, commit)).tree;
}
