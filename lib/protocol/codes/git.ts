/** Failures of a repository or a remote, each with its meaning. */
export const GIT_CODES = {
  not_a_repository: "The directory is not inside a Git repository",
  git_missing: "The step needs the `git` program, and none is on the PATH",
  git_failed: "The repository could not be read or written",
  storage_full: "The disk is full or read-only; nothing was acknowledged",
  machine_fault: "A process was killed or timed out, or the operating system refused a call",
  branch_invalid: "Git does not allow the name for a branch",
  branch_checked_out: "The branch is checked out, and Reprise never moves such a branch",
  remote_invalid: "The remote is unknown, or its URL is malformed or holds a credential",
  remote_unreachable: "The remote did not answer, or answered with a passing fault",
  remote_refused: "The remote rejected the credential or the push",
} as const;
