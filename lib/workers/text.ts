import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";

/** Room for 100,000 Work with payloads of 2 KiB. */
export const MAX_TEXT_BYTES = 256 * 2 ** 20;
const CHUNK_BYTES = 65_536;

/** Reads a text file, which errors call `source`. One that is too large is never loaded. */
export function readText(
  path: string,
  source: string = path,
  maxBytes: number = MAX_TEXT_BYTES,
): string {
  try {
    using file = Deno.openSync(path);
    const { size } = file.statSync();
    if (size > maxBytes) {
      const message = `${source} is ${size} bytes, and the limit is ${maxBytes}`;
      throw new RepriseError("input_too_large", message);
    }
    // A pipe or a device has no size, so the bytes are counted as they come.
    const text = boundedText(source, maxBytes);
    const chunk = new Uint8Array(CHUNK_BYTES);
    for (let count; (count = file.readSync(chunk)) !== null;) text.add(chunk.subarray(0, count));
    return text.end();
  } catch (error) {
    if (isRepriseError(error)) throw error;
    throw new RepriseError("file_unreadable", `Cannot read ${source}: ${messageOf(error)}`);
  }
}

export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Reads a stream of text to its end, and stops as soon as it is too large. */
export async function readStream(
  stream: AsyncIterable<Uint8Array>,
  source: string,
): Promise<string> {
  const text = boundedText(source, MAX_TEXT_BYTES);
  for await (const chunk of stream) text.add(chunk);
  return text.end();
}

/** Decodes UTF-8 as it comes, without a byte order mark, so that the bytes need not be kept. */
function boundedText(
  source: string,
  maxBytes: number,
): { add(chunk: Uint8Array): void; end(): string } {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [text, size] = ["", 0];
  const decode = (chunk?: Uint8Array): string => {
    try {
      return text += decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      const hint = 'save it as UTF-8, which a spreadsheet calls "CSV UTF-8"';
      throw new RepriseError("file_unreadable", `${source} is not UTF-8 text`, hint);
    }
  };
  return {
    add(chunk): void {
      size += chunk.length;
      if (size <= maxBytes) return void decode(chunk);
      throw new RepriseError("input_too_large", `${source} passes the limit of ${maxBytes} bytes`);
    },
    end: () => decode(),
  };
}
