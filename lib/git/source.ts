import type { ReadObject } from "./objects/format.ts";
import type { GitReader } from "./port.ts";

/** The heads and objects of a repository, local or remote. */
export interface Source extends Pick<GitReader, "head" | "close"> {
  read: ReadObject;
}
