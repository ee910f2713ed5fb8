import { Buffer } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";

/** Room for 100,000 Work with payloads of 2 KiB. */
export const MAX_TEXT_BYTES = 256 * 2 ** 20;

/** The text of UTF-8 bytes, without a byte order mark. */
export function decodeText(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new RepriseError("file_unreadable", `${source} is not UTF-8 text`, "save it as UTF-8");
  }
}

/** Reads a text file, which errors call `source`. One that is too large is never loaded. */
export function readText(
  path: string,
  source: string = path,
  maxBytes: number = MAX_TEXT_BYTES,
): string {
  try {
    const { size } = statSync(path);
    if (size <= maxBytes) return decodeText(readFileSync(path), source);
    throw new RepriseError(
      "input_too_large",
      `${source} is ${size} bytes, and the limit is ${maxBytes}`,
    );
  } catch (error) {
    if (isRepriseError(error)) throw error;
    throw new RepriseError("file_unreadable", `Cannot read ${source}: ${messageOf(error)}`);
  }
}

/** The text with each line ending as one line feed. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Reads a stream of text to its end, and stops as soon as it is too large. */
export async function readStream(
  stream: AsyncIterable<Uint8Array>,
  source: string,
): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    if ((size += chunk.length) <= MAX_TEXT_BYTES) continue;
    throw new RepriseError(
      "input_too_large",
      `${source} passes the limit of ${MAX_TEXT_BYTES} bytes`,
    );
  }
  return decodeText(Buffer.concat(chunks), source);
}
