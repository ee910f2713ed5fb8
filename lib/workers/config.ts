import { findNodeAtLocation, parseTree, stripComments } from "jsonc-parser";
import { RepriseError } from "../protocol/errors.ts";
import { CONFIG_FILE } from "../protocol/names.ts";
import { parseJson } from "../protocol/parse.ts";
import { SCHEMAS } from "../protocol/shapes.ts";
import type { Config } from "../protocol/types/mod.ts";
import { findViolation, formatViolation } from "../protocol/validate.ts";
import { findScheduleFault } from "../schedules/schedule.ts";
import { readConfigText } from "./config_text.ts";
import { lineAt } from "./place.ts";

/** Reads the config of the work tree at `root`. Every key is optional, and so is the file. */
export function loadConfig(root: string): Config {
  return parseConfig(readConfigText(root) ?? "");
}

export function parseConfig(text: string, source: string = CONFIG_FILE): Config {
  if (stripComments(text).trim() === "") return {};
  const value = parseJson(text, source, { jsonc: true });
  const violation = findViolation(SCHEMAS.config, value) ?? findScheduleFault(value as Config);
  if (violation === undefined) return value as Config;
  const tree = parseTree(text)!;
  const node = findNodeAtLocation(tree, [...violation.keys]) ??
    findNodeAtLocation(tree, violation.keys.slice(0, -1)) ?? tree;
  throw new RepriseError(
    "config_invalid",
    `${source}:${lineAt(text, node.offset)}: ${formatViolation(violation, "")}`,
  );
}
