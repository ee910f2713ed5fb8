import { randomBytes } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { messageOf, RepriseError } from "../lib/protocol/errors.ts";
import { readText } from "../lib/workers/text.ts";

const MIN_SECRET_CHARS = 16;
const MAX_SECRET_BYTES = 4_096;
const NEW_SECRET_BYTES = 32;

/** The bearer secret that is given, or else a new one, which is saved if a file is named. */
export function bearerSecret(given: { secret?: string; secretFile?: string }): string {
  const { secretFile } = given;
  const saved = secretFile !== undefined && existsSync(secretFile)
    ? readText(secretFile, secretFile, MAX_SECRET_BYTES).trim()
    : undefined;
  const secret = given.secret ?? saved ?? newSecret(secretFile);
  if (secret.length >= MIN_SECRET_CHARS && /^[!-~]+$/.test(secret)) return secret;
  throw new RepriseError(
    "input_invalid",
    `The bearer secret must be at least ${MIN_SECRET_CHARS} ASCII characters, with no space`,
  );
}

function newSecret(file: string | undefined): string {
  const secret = randomBytes(NEW_SECRET_BYTES).toString("base64url");
  try {
    if (file !== undefined) writeFileSync(file, `${secret}\n`, { mode: 0o600, flag: "wx" });
    return secret;
  } catch (error) {
    throw new RepriseError("file_unreadable", `Cannot write ${file}: ${messageOf(error)}`);
  }
}
