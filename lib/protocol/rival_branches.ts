/** Finds Work whose branches cannot both exist, before either has made its own. @module */

import { RepriseError } from "./errors.ts";

/** A branch that a Work is to deliver to. */
export interface WantedBranch {
  id: string;
  branch: string;
}

/**
 * Throws `push_refused` if Git could not hold one of the wanted branches beside another of them, or
 * beside one of `others`. Refs are files, so one cannot be inside another, and on some systems case
 * does not count.
 */
export function assertNoRivals(wanted: WantedBranch[], others: Iterable<WantedBranch> = []): void {
  const byName = new Map<string, WantedBranch>();
  const byDirectory = new Map<string, WantedBranch>();
  const rivalOf = ({ branch }: WantedBranch): WantedBranch | undefined => {
    const name = branch.toLowerCase();
    const namesake = byName.get(name);
    if (namesake !== undefined && namesake.branch !== branch) return namesake;
    return byDirectory.get(name) ?? directoriesOf(name).map((dir) => byName.get(dir)).find(Boolean);
  };
  for (const work of wanted) {
    const rival = rivalOf(work);
    if (rival !== undefined) throw refusal(work, rival);
    const name = work.branch.toLowerCase();
    byName.set(name, work);
    for (const dir of directoriesOf(name)) byDirectory.set(dir, work);
  }
  for (const other of others) {
    const work = rivalOf(other);
    if (work !== undefined) throw refusal(work, other);
  }
}

function directoriesOf(name: string): string[] {
  return Array.from(name.matchAll(/\//g), ({ index }) => name.slice(0, index));
}

function refusal(work: WantedBranch, rival: WantedBranch): RepriseError {
  return new RepriseError(
    "push_refused",
    `Cannot deliver to "${work.branch}": Git cannot have it beside "${rival.branch}", ` +
      `the branch of Work ${JSON.stringify(rival.id)}`,
    "Submit the Work with another branch",
  );
}
