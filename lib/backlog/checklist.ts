/**
 * Reads a Markdown checklist. Each box is a job, with all that is indented below it. But spec-kit,
 * OpenSpec and ralphex put small steps under numbered headings, and such a step, like "write a test
 * that fails", cannot pass the checks alone. There each heading is a job.
 *
 * @module
 */
import MarkdownIt from "markdown-it";
import { RepriseError } from "../protocol/errors.ts";
import { type BacklogFile, invalid, type Job, type Jobs } from "./file.ts";

const MAX_MARKDOWN_CHARS = 4 * 2 ** 20;
const BOX = /^\[([ xX/~-]?)\]\*?(?:\s+|$)/;
const MARKS = new Map<string, Job["skip"]>([["x", "finished"], ["-", "cancelled"]]);
/** As in "Phase 3:", "Task 2 -", "Final Phase:" and "1.". */
const NUMBERING =
  /^(?:(?:phase|task|step|iteration)\s+(?:\d[\w.]*|[A-Z]\b)|final phase\b|\d+[.)](?=\s))[\s:.–—-]*/i;

/** A box, a heading or a heading's section. Lines count from 0, and `end` is past the last. */
interface Span {
  title: string;
  start: number;
  /** The first line below the title. */
  body: number;
  end: number;
}
type Box = Span & Pick<Job, "skip">;
type Heading = Span & { depth: number };

export function readChecklist({ text, source }: BacklogFile): Jobs {
  if (text.length > MAX_MARKDOWN_CHARS) {
    throw new RepriseError("input_too_large", `${source} passes ${MAX_MARKDOWN_CHARS} characters`);
  }
  const lines = text.split("\n");
  const between = (start: number, end: number): string =>
    lines.slice(start, end).join("\n").replace(/^\s*\n/, "").trimEnd().replace(/\n\n-{3,}$/, "");
  const { boxes, headings } = outline(text);
  if (boxes.length === 0) {
    throw invalid(
      `${source} has no item that starts with "- [ ]"`,
      "to have an agent divide a text into jobs: reprise plan --file FILE",
    );
  }

  const sections = sectionsOf(headings, lines.length);
  let at = 0;
  const grouped = Map.groupBy(boxes, (box) => {
    while (at < sections.length && sections[at]!.end <= box.start) at++;
    return box.start >= (sections[at]?.start ?? Infinity) ? sections[at] : undefined;
  });
  const first = sections.find((section) => grouped.has(section));
  const background = first && between(0, first.start);
  const entries = [...grouped].flatMap(([section, boxes]): Omit<Job, "ref">[] => {
    if (section === undefined) {
      return boxes.map(({ title, body, end, skip }) => ({
        title,
        body: [between(body, end)],
        skip: skip ?? (first && "under no numbered heading"),
      }));
    }
    const preface = background ? `For background, the plan starts:\n\n${background}` : "";
    const skip = boxes.every(({ skip }) => skip) ? "finished" : undefined;
    return [{ title: section.title, body: [between(section.body, section.end), preface], skip }];
  });

  // A job is known by its title, which stays the same when others are ticked, added or moved.
  const seen = new Map<string, number>();
  const jobs = entries.map((entry) => {
    seen.set(entry.title, (seen.get(entry.title) ?? 0) + 1);
    return { ...entry, ref: `${entry.title} ${seen.get(entry.title)}` };
  });
  const isSpecKit = first !== undefined && boxes.some(({ title }) => /^T\d{3}\b/.test(title));
  const format = isSpecKit ? "spec-kit" : first ? "Markdown plan" : "Markdown checklist";
  return { format, jobs, ordered: true, series: "" };
}

/** The outermost boxes and the headings. Code holds neither. */
function outline(text: string): { boxes: Box[]; headings: Heading[] } {
  const tokens = new MarkdownIt({ html: true }).disable("inline").parse(text, {});
  const [boxes, headings]: [Box[], Heading[]] = [[], []];
  for (const [index, { type, tag, map, level }] of tokens.entries()) {
    if (map === null || map[0] < (boxes.at(-1)?.end ?? 0)) continue;
    if (type === "heading_open" && level === 0) {
      const title = tokens[index + 1]!.content;
      headings.push({ title, start: map[0], body: map[1], end: map[1], depth: +tag[1]! });
    }
    if (type !== "list_item_open" || tokens[index + 1]!.type !== "paragraph_open") continue;
    const paragraph = tokens[index + 2]!;
    const box = BOX.exec(paragraph.content);
    const title = paragraph.content.slice(box?.[0].length).replace(/\s+/g, " ").trim();
    if (box === null || title === "") continue;
    const skip = MARKS.get(box[1]!.toLowerCase());
    boxes.push({ title, start: map[0], body: paragraph.map![1], end: map[1], skip });
  }
  return { boxes, headings };
}

/** What lies below each numbered heading, up to the next that is numbered or is no deeper. */
function sectionsOf(headings: Heading[], lineCount: number): Span[] {
  const sections: Heading[] = [];
  for (const heading of headings) {
    const { title, start, depth } = heading;
    const isNumbered = NUMBERING.test(title);
    const open = sections.at(-1);
    if (open?.end === lineCount && (isNumbered || depth <= open.depth)) open.end = start;
    if (!isNumbered) continue;
    sections.push({ ...heading, title: title.replace(NUMBERING, "") || title, end: lineCount });
  }
  return sections;
}
