/** Gives a checkout the tags of its history, which `git describe` and many builds need. @module */

import type { Oid } from "../git/port.ts";
import { copyCommits } from "./copy.ts";
import { type Destination, fetchInto } from "./destination.ts";
import type { Tag } from "./own.ts";
import { distinct, objectsOf, presentCommits, type Repository } from "./repository.ts";

/** Copies the tags whose commits the checkout has, and returns the id for each one's ref. */
export async function copyTags(
  cloned: Repository,
  destination: Destination,
  listed: Map<string, Tag>,
): Promise<Map<string, Oid>> {
  const { kind, project } = destination;
  const all = [...listed];
  const present = await presentCommits(cloned, all.map(([, { commit }]) => commit));
  const tags = all.filter(([, { commit }]) => present.has(commit));
  const annotated = tags.map(([, tag]) => tag).filter(({ id, commit }) => id !== commit);
  const idsOf = (key: keyof Tag): Oid[] => distinct(...annotated.map((tag) => tag[key]));
  if (annotated.length > 0) {
    if (kind === "remote") await fetchInto(cloned, destination, idsOf("id"));
    else await copyCommits(cloned, objectsOf(project.gitDir), idsOf("id"), idsOf("commit"));
  }
  return new Map(tags.map(([ref, { id }]) => [ref, id]));
}
