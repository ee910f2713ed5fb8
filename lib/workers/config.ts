import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { findNodeAtLocation, parseTree, stripComments } from "jsonc-parser";
import { RepriseError } from "../protocol/errors.ts";
import { MAX_CONFIG_BYTES } from "../protocol/limits.ts";
import { CONFIG_FILE } from "../protocol/names.ts";
import { parseJson } from "../protocol/parse.ts";
import { SCHEMAS } from "../protocol/shapes.ts";
import type { Config } from "../protocol/types/mod.ts";
import { findViolation, formatViolation } from "../protocol/validate.ts";
import { lineAt } from "./place.ts";
import { readText } from "./text.ts";

export { CONFIG_FILE };

/** To pass over one of these would start a second queue, beside the remote that it names. */
const MISNOMERS = ["json", "json5", "jsonc.txt", "yaml", "yml", "toml"]
  .map((extension) => CONFIG_FILE.replace(/jsonc$/, extension));

/** Reads the config of the work tree at `root`. Every key is optional, and so is the file. */
export function loadConfig(root: string): Config {
  const path = resolve(root, CONFIG_FILE);
  if (existsSync(path)) return parseConfig(readText(path, CONFIG_FILE, MAX_CONFIG_BYTES));
  const misnamed = MISNOMERS.find((name) => existsSync(resolve(root, name)));
  if (misnamed === undefined) return {};
  const message = `${misnamed} is not read; the config is ${CONFIG_FILE}`;
  throw new RepriseError("config_invalid", message, "rename it, and write it as JSON");
}

/** Reads the text of a config file. */
export function parseConfig(text: string, source: string = CONFIG_FILE): Config {
  if (stripComments(text).trim() === "") return {};
  const value = parseJson(text, source, { jsonc: true });
  const violation = findViolation(SCHEMAS.config, value);
  if (violation === undefined) return value as Config;
  const tree = parseTree(text)!;
  const node = findNodeAtLocation(tree, [...violation.keys]) ??
    findNodeAtLocation(tree, violation.keys.slice(0, -1)) ?? tree;
  throw new RepriseError(
    "config_invalid",
    `${source}:${lineAt(text, node.offset)}: ${formatViolation(violation, "")}`,
  );
}
