/** The most that one push may add, as the sum of its new blobs' sizes. */
export const MAX_PUSH_BYTES = 100_000_000;

/** The most that one push may add to Git LFS. */
export const MAX_PUSH_LFS_BYTES = 2_000_000_000;

/** The largest file of refs that is read from a checkout. */
export const MAX_REF_FILE_BYTES = 16 * 2 ** 20;

export const MAX_MESSAGE_CHARS = 4_096;
