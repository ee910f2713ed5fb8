/**
 * Cuts text between characters, never inside one. Half of a surrogate pair has no canonical JSON,
 * and half of a UTF-8 sequence makes a whole file invalid for a strict reader. Lengths are in UTF-16
 * code units, as `String.length` counts them.
 *
 * @module
 */

const MAX_CONTINUATION_BYTES = 3;

/** The start of the text, of at most that length. */
export function startOf(text: string, maxChars: number): string {
  return text.slice(0, splitsPair(text, maxChars) ? maxChars - 1 : maxChars);
}

/** The end of the text, of at most that length. */
export function endOf(text: string, maxChars: number): string {
  const start = Math.max(0, text.length - maxChars);
  return text.slice(splitsPair(text, start) ? start + 1 : start);
}

/** The text if it fits, and otherwise its start and an ellipsis, which together do. */
export function shortened(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : `${startOf(text, maxChars - 1)}…`;
}

/** The first offset, from the given one on, at which UTF-8 can be cut. */
export function nextBoundary(bytes: Uint8Array, offset: number): number {
  const last = Math.min(bytes.length, offset + MAX_CONTINUATION_BYTES);
  while (offset < last && (bytes[offset]! & 0xc0) === 0x80) offset++;
  return offset;
}

function splitsPair(text: string, offset: number): boolean {
  return (text.codePointAt(offset - 1) ?? 0) > 0xffff;
}

const LAST_WORD = /[\w+/=.-]{0,200}…$/;

/** Like {@link shortened}, but it cuts no word. A log's masking knows a secret only when it is whole. */
export function shortenedAtWord(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : shortened(text, maxChars).replace(LAST_WORD, "…");
}
