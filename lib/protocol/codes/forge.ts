/** Failures of a forge, such as GitHub or Gitea, each with its meaning. */
export const FORGE_CODES = {
  forge_unreachable: "The forge could not be read, or a write could not be sent",
  forge_rate_limited: "The forge asked for a pause, and did not act on the request",
  forge_refused: "The forge rejected the credential or the request",
  forge_missing: "The forge has no such thing, or hides it from the token",
  forge_uncertain: "A write got no clear reply, so it may or may not have happened",
  forge_unsupported: "This kind of forge cannot do what was asked",
} as const;
