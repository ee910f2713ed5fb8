/** Finds the config, and loads nothing that it takes to parse one. @module */

import { resolve } from "node:path";
import { exists } from "../git/files.ts";
import { RepriseError } from "../protocol/errors.ts";
import { MAX_CONFIG_BYTES } from "../protocol/limits.ts";
import { CONFIG_FILE } from "../protocol/names.ts";
import { readText } from "./text.ts";

/** To pass over one of these would start a second queue, beside the remote that it names. */
const MISNOMERS = ["json", "json5", "jsonc.txt", "yaml", "yml", "toml"]
  .map((extension) => CONFIG_FILE.replace(/jsonc$/, extension));

/** The text of the config of the work tree at `root`. Undefined means that it has none. */
export function readConfigText(root: string): string | undefined {
  const path = resolve(root, CONFIG_FILE);
  if (exists(path)) return readText(path, CONFIG_FILE, MAX_CONFIG_BYTES);
  const misnamed = MISNOMERS.find((name) => exists(resolve(root, name)));
  if (misnamed === undefined) return undefined;
  const message = `${misnamed} is not read; the config is ${CONFIG_FILE}`;
  throw new RepriseError("config_invalid", message, "rename it, and write it as JSON");
}
