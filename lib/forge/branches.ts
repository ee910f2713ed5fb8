/** What branch delivery needs of the forge. @module */

import type { BranchForge } from "../ports/branch_forge.ts";
import { RepriseError } from "../protocol/errors.ts";
import { repositoryUrl, sameRepository } from "./locate.ts";
import { outcomeOf } from "./outputs.ts";
import type { Forge } from "./port.ts";

/** Pull requests and signed commits, for a queue whose remote is at `remoteUrl`. */
export function branchForge(forge: Forge, remoteUrl: string | undefined): BranchForge {
  const { settings } = forge;
  return {
    async pullRequest(number) {
      const { head, base, state } = await forge.pullRequest({
        repository: settings.repository,
        number,
      });
      if (head === undefined) {
        const message = `The repository that pull request #${number} came from has been deleted`;
        throw new RepriseError("forge_missing", message);
      }
      // The base is named as the forge names it now, which after a rename the config may not.
      const isFork = !sameRepository(head.repository, base.repository);
      return {
        repository: isFork ? head.repository : undefined,
        branch: head.branch,
        open: state === "open",
        base: base.branch,
      };
    },
    repositoryUrl: (repository) => repositoryUrl(settings, remoteUrl, repository),
    createCommit({ repository = settings.repository, expected, ...commit }) {
      if (forge.createSignedCommit === undefined) {
        const detail = "forge_unsupported: Gitea cannot create signed commits; use `sign: local`";
        return Promise.resolve({ kind: "rejected", detail });
      }
      return outcomeOf(
        forge.createSignedCommit({ ...commit, repository, createBranch: expected === undefined }),
      );
    },
  };
}
