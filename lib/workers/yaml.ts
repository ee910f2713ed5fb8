import { isAlias, isMap, isScalar, isSeq, type ParsedNode, parseDocument } from "yaml";
import { childPath } from "../protocol/canonical.ts";
import { type ErrorCode, RepriseError } from "../protocol/errors.ts";
import { MAX_RECORD_DEPTH_LEVELS } from "../protocol/limits.ts";
import { lineAt } from "./place.ts";

/** How many values the aliases of a file may stand for, for each of its characters. */
const MAX_ALIASED_VALUES_PER_CHAR = 8;
const MIN_ALIASED_VALUES = 10_000;

/** Reads the part of a file between two offsets, and reports where each key and item starts. */
export type YamlReader = (
  start: number,
  end: number,
  found: (path: string, offset: number) => void,
) => unknown;

/**
 * A reader of one file's YAML, whose parts share their anchors. It converts the nodes itself
 * because the library takes quadratic time over duplicate keys and aliases, and has no depth limit.
 */
export function yamlReader(text: string, source: string, code: ErrorCode): YamlReader {
  const anchors = new Map<string, { value: unknown; values: number }>();
  const maxValues = MIN_ALIASED_VALUES + text.length * MAX_ALIASED_VALUES_PER_CHAR;
  let values = 0;

  return (start, end, found) => {
    const refuse = (offset: number, cause: string): never => {
      throw new RepriseError(code, `${source}:${lineAt(text, start + offset)}: ${cause}`);
    };

    const convert = (node: ParsedNode | null, path: string, depth: number): unknown => {
      if (node === null) return null;
      const [offset] = node.range;
      if (depth > MAX_RECORD_DEPTH_LEVELS) refuse(offset, "nested too deeply");
      if (isAlias(node)) {
        const anchor = anchors.get(node.source) ?? refuse(offset, "the alias has no anchor above");
        values += anchor.values;
        return values > maxValues ? refuse(offset, "aliases repeat too much data") : anchor.value;
      }
      const before = values++;
      const value = contents(node, path, depth + 1);
      if (node.anchor) anchors.set(node.anchor, { value, values: values - before });
      return value;
    };

    const contents = (node: ParsedNode, path: string, depth: number): unknown => {
      const member = (key: string | number, at: ParsedNode, value: ParsedNode | null): unknown => {
        const place = childPath(path, key);
        found(place, start + at.range[0]);
        return convert(value, place, depth);
      };
      if (isSeq<ParsedNode>(node)) return node.items.map((item, i) => member(i, item, item));
      if (!isMap(node)) return isScalar(node) ? node.value : null;
      const members = new Map<string, unknown>();
      for (const { key, value } of node.items) {
        const name = String(key);
        if (members.has(name)) refuse(key.range[0], `${childPath(path, name)} appears twice`);
        members.set(name, member(name, key, value));
      }
      if (!members.has("<<")) return Object.fromEntries(members);
      const merged = [members.get("<<")].flat().toReversed().flatMap((map) =>
        typeof map === "object" && map !== null && !Array.isArray(map)
          ? Object.entries(map)
          : refuse(node.range[0], "<< must name a map")
      );
      members.delete("<<");
      return Object.fromEntries([...merged, ...members]);
    };

    const document = parseDocument(text.slice(start, end), {
      schema: "core",
      resolveKnownTags: false,
      stringKeys: true,
      uniqueKeys: false,
      prettyErrors: false,
    });
    const fault = document.errors[0] ?? document.warnings[0];
    if (fault === undefined) return convert(document.contents, "", 0);
    return refuse(fault.pos[0], CAUSES[fault.code] ?? `not valid YAML (${fault.message})`);
  };
}

/** Faults that the library words for its own callers. */
const CAUSES: Record<string, string> = {
  MULTIPLE_DOCS: "a second YAML document starts here, and only one is allowed",
  NON_STRING_KEY: "a key must be text; quote a value that starts with { or [",
  RESOURCE_EXHAUSTION: "nested too deeply",
};
