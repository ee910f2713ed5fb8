import type { PolicyInput } from "./policy.ts";
import type { Count, RefName, RepositoryName } from "./scalars.ts";

/** Where the repository's Issues, pull requests and workflows are. */
export interface ForgeConfig {
  kind: "github" | "gitea";
  /** The root of the REST API. The default for GitHub is https://api.github.com. */
  api_url?: string;
  /** The default comes from the remote's URL. */
  repository?: RepositoryName;
}

/** The file `.reprise/config.jsonc`. */
export interface Config {
  $schema?: string;
  /**
   * A remote's name or a URL. Without it, this repository is the authority.
   * @minLength 1
   */
  remote?: string;
  /** The branch that holds the ledger. The default is work-queue. */
  branch?: RefName;
  /** The cap on each process's pushes to the ledger: 6 for github.com, otherwise 0, which is none. */
  max_pushes_per_minute?: Count;
  /** A remote on github.com needs none. */
  forge?: ForgeConfig;
  /** Installed by the first submission, and afterwards by `reprise policy --apply`. */
  policy?: PolicyInput;
}
