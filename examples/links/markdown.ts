/** Just enough Markdown to find links and the headings that they can point to. @module */

/** A link's destination, and the line that it is on. */
export interface Link {
  line: number;
  target: string;
}

const INLINE_LINK = /\]\(\s*(?:<([^>]*)>|((?:[^\s()]|\([^\s()]*\))+))/g;
const LINK_DEFINITION = /^ {0,3}\[[^\]^][^\]]*\]:\s*(?:<([^>]*)>|(\S+))/g;

/** The links of a document, apart from those in code. */
export function linksOf(text: string): Link[] {
  return proseOf(text).flatMap((prose, index) => {
    const line = prose.replace(/(`+).+?\1/g, "");
    return [...line.matchAll(INLINE_LINK), ...line.matchAll(LINK_DEFINITION)]
      .map((match) => ({ line: index + 1, target: match[1] ?? match[2]! }));
  });
}

/** The fragments that a document has, named as GitHub names them. */
export function anchorsOf(text: string): Set<string> {
  const anchors = new Set(["", "top"]);
  const repeats = new Map<string, number>();
  const lines = proseOf(text);
  for (const [index, line] of lines.entries()) {
    for (const [, id] of line.matchAll(/\s(?:id|name)=["']([^"']+)/g)) {
      anchors.add(id!.toLowerCase());
    }
    const underlined = /^ {0,3}(=+|-+)\s*$/.test(lines[index + 1] ?? "");
    const heading = line.match(/^ {0,3}#{1,6}\s+(.*?)(\s+#+)?\s*$/)?.[1] ??
      (underlined && line.trim());
    if (!heading) continue;
    const slug = heading.replace(/\]\([^)]*\)/g, "").toLowerCase()
      .replace(/[^\p{L}\p{M}\p{N} _-]/gu, "").replaceAll(" ", "-");
    const seen = repeats.get(slug) ?? 0;
    repeats.set(slug, seen + 1);
    anchors.add(seen === 0 ? slug : `${slug}-${seen}`);
  }
  return anchors;
}

/** The lines of a document, with those of fenced code left empty. */
function proseOf(text: string): string[] {
  let fence: string | undefined;
  return text.split(/\r?\n/).map((line) => {
    const mark = line.match(/^\s*(`{3,}(?!.*`)|~{3,})/)?.[1];
    if (fence === undefined && mark === undefined) return line;
    fence = fence === undefined ? mark : mark?.startsWith(fence) ? undefined : fence;
    return "";
  });
}
