/**
 * GitHub and Gitea: pull requests, safe outputs, Observations, backing Issues and Actions. This
 * loads Octokit. To learn only whether there is a forge, import `locate.ts`.
 *
 * @module
 */
export { stopRuns } from "./actions.ts";
export { connectForge, openForge, type ProjectForge } from "./open.ts";
export type { Forge } from "./port.ts";
