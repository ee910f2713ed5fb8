/** Keeps text from acting on a terminal that it is printed on. @module */

/** Control characters, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const UNSAFE_IN_TEXT = new RegExp(`(?![\\t\\n]|\\r\\n)${UNSAFE.source}`, "gu");

/** A text as one line that can only be read. */
export function plainLine(text: string): string {
  return text.replace(UNSAFE, escape);
}

/** The same, with its tabs and line ends as they are. */
export function plainText(text: string): string {
  return text.replace(UNSAFE_IN_TEXT, escape);
}

/** A character as JSON would spell it out. */
export function escape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
