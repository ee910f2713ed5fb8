/** Removes whitespace that nobody meant, and leaves any that could have a meaning. @module */

/** What shows that a file may hold a string of several lines, whose spaces are data. */
const MULTILINE_STRINGS: [extensions: string, sign: RegExp][] = [
  ["js mjs cjs jsx ts mts tsx go", /`/],
  ["py toml java kt swift", /"""|'''/],
  ["c h cc cpp hpp", /R"/],
  ["json jsonc css", /(?!)/],
];

/** The file's text made tidy. A kind of file that is not known here comes back as it is. */
export function tidied(path: string, text: string): string {
  const extension = path.split(".").at(-1)!.toLowerCase();
  const sign = MULTILINE_STRINGS.find(([names]) => names.split(" ").includes(extension))?.[1];
  if (extension !== "md" && sign === undefined || text.includes("\0") || text === "") return text;
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const lines = (text.endsWith("\n") ? text : text + newline).split(/(\r?\n)/);
  const trim = sign === undefined ? markdownTrimmer() : sign.test(text) ? undefined : trimLine;
  // The split leaves each line's own ending at the odd places.
  return lines.map((part, index) => trim && index % 2 === 0 ? trim(part) : part).join("");
}

/** Without its spaces, a final backslash would join the line to the next. */
function trimLine(line: string): string {
  const trimmed = line.replace(/(?<![ \t])[ \t]+$/, "");
  return trimmed.endsWith("\\") ? line : trimmed;
}

/** Leaves code blocks alone, and the two spaces that make a line break. */
function markdownTrimmer(): (line: string) => string {
  let fence: string | undefined;
  return (line) => {
    const mark = line.match(/^\s*(`{3,}|~{3,})/)?.[1];
    const isCode = fence !== undefined || /^( {4}|\t)/.test(line);
    fence = fence === undefined ? mark : mark?.startsWith(fence) ? undefined : fence;
    return isCode || line.trim() !== "" && line.endsWith("  ") ? line : trimLine(line);
  };
}
