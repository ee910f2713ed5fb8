/** Failures of a forge, such as GitHub or Gitea, each with its meaning. */
export const FORGE_CODES = {} as const;
