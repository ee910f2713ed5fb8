/** One mapping for each tool that saves its backlog as JSON or CSV. The shape tells them apart. @module */

import { isObject } from "../protocol/canonical.ts";
import type { Json, JsonObject } from "../protocol/types/mod.ts";
import { invalid, type Job, type Jobs, PRIORITY_WORDS } from "./file.ts";

/** The filled cells of a row under a column, which is named in lower case with underscores. */
export type Cells = (column: string) => string[];

const FINISHED = ["done", "completed", "closed", "resolved", "merged"];
const CANCELLED = ["cancelled", "canceled", "duplicate", "tombstone"];
/** The statuses under which an entry is no work. */
const SKIPPED = new Map<string, Job["skip"]>([
  ...FINISHED.map((status) => [status, "finished"] as const),
  ...CANCELLED.map((status) => [status, "cancelled"] as const),
  ["deferred", "deferred"],
  ["pinned", "pinned"],
]);

/** The jobs of JSON values, if the first has the shape that one of the tools writes. */
export function jobsOfJson(values: unknown[]): Jobs | undefined {
  const [first] = values;
  if (!isObject(first)) return undefined;
  const has = (key: string): boolean => key in first;
  if (["worker", "payload", "task"].some(has)) return undefined;
  if (Array.isArray(first.userStories)) return ralph(only(values));
  if (tagsOf(first).length > 0) return taskMaster(only(values));
  if (has("number") && has("title")) return gitHub(objects(values));
  if (has("_type") || ["id", "title", "status"].every(has)) return beads(objects(values));
}

/** The jobs of a table, if it has the columns that one of the tools writes. */
export function jobsOfTable(columns: string[], rows: Cells[]): Jobs | undefined {
  const has = (name: string): boolean => columns.includes(name);
  if (has("issue_key") && has("summary")) return jira(rows);
  if (["id", "team", "title", "canceled"].every(has)) return linear(rows);
}

function ralph(prd: JsonObject): Jobs {
  const rank = ({ priority }: JsonObject): number => parseFloat(text(priority));
  const stories = objects(prd.userStories)
    .toSorted((a, b) => +isNaN(rank(a)) - +isNaN(rank(b)) || rank(a) - rank(b) || 0);
  const jobs = stories.map((story): Job => ({
    ref: text(story.id),
    title: text(story.title),
    body: [
      text(story.description),
      section("Done when", story.acceptanceCriteria),
      section("Notes", story.notes),
      section("It is part of", prd.description),
    ],
    skip: text(story.passes).toLowerCase() === "true" ? "finished" : undefined,
    after: list(story.dependsOn).map(text),
  }));
  const ordered = !stories.some((story) => "dependsOn" in story);
  return { format: "Ralph", jobs, ordered, series: text(prd.branchName) };
}

function taskMaster(document: JsonObject): Jobs {
  const jobs = tagsOf(document).flatMap(([tag, tasks]) => {
    const ids = new Set(tasks.map(({ id }) => text(id)));
    // An edge to the subtask "3.10" is an edge to task 3.
    const taskOf = (id: string): string => ids.has(id) ? id : id.split(".")[0]!;
    return tasks.map((task): Job => ({
      ref: text(task.id) && `${tag}/${text(task.id)}`,
      title: text(task.title),
      body: [
        ...taskMasterText(task),
        ...objects(task.subtasks).flatMap((subtask) => {
          const skip = skipFor(subtask.status);
          const heading = `Subtask${skip ? ` (${skip})` : ""}: ${text(subtask.title)}`;
          return [heading, ...skip ? [] : taskMasterText(subtask)];
        }),
      ],
      skip: skipFor(task.status),
      after: list(task.dependencies).map((id) => `${tag}/${taskOf(text(id))}`),
      priority: priorityFor(task.priority),
    }));
  });
  return { format: "Task Master", jobs, series: "" };
}

/** A file from before Task Master had tags holds the one that is now called "master". */
function tagsOf(document: JsonObject): [tag: string, tasks: JsonObject[]][] {
  return Object.entries(Array.isArray(document.tasks) ? { master: document } : document)
    .flatMap(([tag, value]) =>
      isObject(value) && Array.isArray(value.tasks) ? [[tag, objects(value.tasks)]] : []
    );
}

function taskMasterText({ description, details, testStrategy }: JsonObject): string[] {
  return [text(description), text(details), section("How to test it", testStrategy)];
}

function beads(lines: JsonObject[]): Jobs {
  const jobs = lines.filter(({ _type = "issue" }) => _type === "issue").map((issue): Job => {
    const linked = (type: string): string[] =>
      objects(issue.dependencies).filter((link) => link.type === type)
        .map((link) => text(link.depends_on_id));
    return {
      ref: text(issue.id),
      title: text(issue.title),
      body: [
        text(issue.description),
        section("Design", issue.design),
        section("Done when", issue.acceptance_criteria),
        section("Notes", issue.notes),
      ],
      skip: skipFor(issue.status) ?? epicFor(issue.issue_type),
      after: linked("blocks"),
      parent: linked("parent-child")[0],
      priority: /^[0-4]$/.test(text(issue.priority)) ? Number(issue.priority) + 1 : undefined,
    };
  });
  return { format: "beads", jobs };
}

function gitHub(issues: JsonObject[]): Jobs {
  const nameOf = (label: Json): Json => isObject(label) ? label.name ?? "" : label;
  const jobs = issues.map(({ number, title, body, state, labels }): Job => ({
    ref: text(number) && `issue-${text(number)}`,
    title: text(title),
    body: [text(body), section("Labels", list(labels).map(nameOf))],
    skip: skipFor(state),
  }));
  return { format: "GitHub issues", jobs, public: true };
}

function jira(rows: Cells[]): Jobs {
  // A parent is named by its key in some exports, and by its number in others.
  const keys = new Map(rows.map((cells) => [cells("issue_id")[0], cells("issue_key")[0]]));
  const jobs = rows.map((cells): Job => {
    const [parent] = ["parent", "parent_id", "custom_field_(epic_link)"].flatMap(cells);
    const [status] = ["status_category", "status"].flatMap(cells);
    const isResolved = cells("resolution").some((word) => !/^unresolved$/i.test(word));
    return {
      ref: text(cells("issue_key")[0]),
      title: text(cells("summary")[0]),
      body: [
        ...cells("description"),
        section("Done when", cells("custom_field_(acceptance_criteria)")[0]),
        section("Labels", cells("labels")),
      ],
      skip: isResolved ? "finished" : skipFor(status) ?? epicFor(cells("issue_type")[0]),
      // Jira's inward name for this kind of link is "is blocked by".
      after: cells("inward_issue_link_(blocks)").map((link) => keys.get(link) ?? link),
      parent: parent && (keys.get(parent) ?? parent),
      priority: priorityFor(cells("priority")[0]),
    };
  });
  return { format: "Jira", jobs };
}

function linear(rows: Cells[]): Jobs {
  const jobs = rows.map((cells): Job => {
    // Each of these columns holds the date on which the issue got that status.
    const dated = ["canceled", "completed", "archived"].find((name) => cells(name).length > 0);
    return {
      ref: text(cells("id")[0]),
      title: text(cells("title")[0]),
      body: [...cells("description"), section("Labels", cells("labels")[0])],
      skip: dated === "archived" ? "finished" : skipFor(dated ?? cells("status")[0]),
      after: cells("blocked_by").flatMap((cell) => cell.match(/[^\s,;]+/g) ?? []),
      priority: priorityFor(cells("priority")[0]),
    };
  });
  return { format: "Linear", jobs };
}

/** The items of a list, which must all be objects. */
function objects(value: unknown): JsonObject[] {
  return list(value as Json).map((item, index) => {
    if (isObject(item)) return item;
    throw invalid(`item ${index + 1} of a list is not an object`);
  });
}

function only(values: unknown[]): JsonObject {
  const [document, other] = objects(values);
  if (other === undefined) return document!;
  throw invalid("the file holds more than one backlog");
}

function list(value: Json | undefined): Json[] {
  return value === undefined || value === null || value === "" ? [] : [value].flat();
}

/** Models write most of these files, and mix numbers with text, and text with lists. */
function text(value: Json | undefined): string {
  if (Array.isArray(value)) return value.map((item) => `- ${text(item)}`).join("\n");
  return isObject(value) ? JSON.stringify(value) : String(value ?? "").trim();
}

function section(heading: string, value: Json | undefined): string {
  return text(value) && `${heading}:\n${text(value)}`;
}

function skipFor(status: Json | undefined): Job["skip"] {
  return SKIPPED.get(text(status).toLowerCase());
}

function epicFor(type: Json | undefined): Job["skip"] {
  return text(type).toLowerCase() === "epic" ? "epic" : undefined;
}

function priorityFor(word: Json | undefined): Job["priority"] {
  return PRIORITY_WORDS.get(text(word).toLowerCase());
}
