import manifest from "../../deno.json" with { type: "json" };

/** The release of Reprise. The protocol has a version of its own. */
export const VERSION: string = manifest.version;
