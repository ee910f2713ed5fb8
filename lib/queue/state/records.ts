/**
 * The records of the state. The core works on the shapes that the newest format stores, and
 * `older_formats.ts` keeps out of an older queue whatever its format does not declare.
 *
 * @module
 */
export type * from "../../protocol/stored/records.ts";
