/**
 * Agents' checkouts, and the delivery of their commits to branches.
 *
 * @module
 */
export { exportCommits } from "./export.ts";
export type { BranchForge, CommitRequest, PullRequestHead } from "../ports/branch_forge.ts";
export { type KeptCommits, keptCommits } from "./kept.ts";
export { openBranches } from "./open.ts";
export { assertDeliverable } from "./target.ts";
