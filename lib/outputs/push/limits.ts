/** The most that one push may add, as the sum of its new blobs' sizes. */
export const MAX_PUSH_BYTES = 100_000_000;

export const MAX_MESSAGE_CHARS = 4_096;
