/**
 * Makes text from agents and users inert on a forge. It reads the same afterwards, but notifies
 * nobody, closes nothing and holds no marker.
 *
 * @module
 */

import { utf8Bytes } from "../protocol/canonical.ts";

/** A zero-width space, which ends a word for the forges' patterns and is not seen. */
const BREAK = "\u200b";
const MAX_TITLE_UNITS = 255;
/** Gitea has no flag for a draft, and goes by this start of the title. */
const DRAFT_PREFIX = "WIP:";

const CLOSING_KEYWORD =
  /(?<![a-z])(?=(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)[^a-z\d]{1,16}(?:(?<=[#!])\d|[\w.-]{1,100}\/[\w.-]{1,100}\\?[#!]\d|gh-\d|https?:))[a-z]/gi;
const FENCE = /^(`{3,}(?=[^`]*$)|~{3,})/;
/** A line that may open a block in which a later fence or backtick is not one. */
const UNCLEAR_BLOCK = /```|~~~|\$\$|\\\[|^[\s>*+\d.)-]*</;
/** A code span that no link, table or escape can split. */
const PLAIN_SPAN = /((?<=(?:^|\s)[(*]{0,2})`[^`|]+`(?!`))/;

/** Markdown that cannot mention anyone, close an Issue or hide text. Plain code stays as it is. */
export function inertMarkdown(text: string): string {
  // Keywords are broken in code too, as a pull request's text can become a commit's message.
  const lines = withoutCommands(text.replace(/\r\n?/g, "\n")).split("\n");
  let fence: string | undefined;
  // Only what is surely code is spared. After anything that parsers may differ on, nothing is.
  let blocksClear = true;
  let spansClear = true;
  return lines.map((line) => {
    if (fence !== undefined) {
      if (line.match(/^ {0,3}(`+|~+)[ \t]*$/)?.[1]?.startsWith(fence)) fence = undefined;
      else if (line.trimStart().startsWith(fence)) [fence, blocksClear] = [undefined, false];
      else return line;
      return inertProse(line);
    }
    fence = blocksClear ? line.match(FENCE)?.[1] : undefined;
    blocksClear &&= fence !== undefined || !UNCLEAR_BLOCK.test(line);
    const parts = line.split(PLAIN_SPAN);
    const isProse = (index: number): boolean => index % 2 === 0;
    const isPlain = parts.every((part, index) => !isProse(index) || !/[`\\<[$]/.test(part));
    spansClear = /^[ \t]*$/.test(line) || spansClear && isPlain;
    if (!blocksClear || !spansClear) return inertProse(line);
    return parts.map((part, index) => isProse(index) ? inertProse(part) : part).join("");
  }).join("\n");
}

/** One line with the same guarantees, for a place that is not Markdown. */
export function inertLine(text: string): string {
  return withoutMentions(withoutCommands(text.replace(/\s+/g, " "))).trim();
}

/** A title that the forge will keep as it is: short enough, and marked if drafts are marked there. */
export function titleOn(forge: "github" | "gitea", text: string, isDraft = false): string {
  if (forge === "github") return cutTitle(text, (title) => [...title].length);
  const title = isDraft && !text.startsWith(DRAFT_PREFIX) ? `${DRAFT_PREFIX} ${text}` : text;
  // Gitea cuts a long title in silence, by a measure that is never more than its bytes.
  return cutTitle(title, utf8Bytes);
}

function cutTitle(title: string, sizeOf: (text: string) => number): string {
  if (sizeOf(title) <= MAX_TITLE_UNITS) return title;
  const chars = [...title].slice(0, MAX_TITLE_UNITS);
  while (sizeOf(`${chars.join("")}…`) > MAX_TITLE_UNITS) chars.pop();
  return `${chars.join("")}…`;
}

/** Text on one line, shown exactly and never read as Markdown. */
export function codeSpan(text: string): string {
  return `\`${inertLine(text).replaceAll("`", "'")}\``;
}

function withoutCommands(text: string): string {
  return text.toWellFormed().replace(/[^\P{Cc}\n\t]/gu, "")
    .replace(CLOSING_KEYWORD, `$&${BREAK}`)
    .replace(/<!--(?=\s{0,16}reprise:)/gi, `<${BREAK}!--`);
}

function withoutMentions(text: string): string {
  return text.replace(/(?<![a-z\d])@(?=[^\s\u200b])/gi, `@${BREAK}`);
}

function inertProse(text: string): string {
  // An address keeps working if its @ is escaped, and would not with a break in it.
  const linked = text.replace(/\bhttps?:\/\/[^\s<>]+/g, (url) => url.replaceAll("/@", "/%40"));
  return withoutMentions(linked).replace(/&(?=#|commat|num)/g, `&${BREAK}`)
    .replaceAll("<!--", "&lt;!--");
}
