import type { Session } from "../lib/outputs/session.ts";
import { type Frame, frameReader } from "./frame.ts";
import { createServer } from "./server.ts";

const NEWLINE = 0x0a;
const CHUNK_BYTES = 65_536;

/**
 * Serves standard input until it closes. The SDK's own transport would lose duplicate keys and drop
 * a bad line in silence. Requests are answered one at a time, so a finish never overtakes a push.
 */
export async function serveStdio(session: Session): Promise<void> {
  const server = createServer(session);
  const handle = async (frame: Frame | undefined): Promise<void> => {
    if (frame?.kind === "rejected") await write(frame.response);
    if (frame?.kind === "request") await write(await server(frame.message));
  };

  const reader = frameReader();
  // A web stream would be neater, but Deno takes some milliseconds to load their code.
  const buffer = new Uint8Array(CHUNK_BYTES);
  for (let count; (count = await Deno.stdin.read(buffer)) !== null;) {
    let chunk = buffer.slice(0, count);
    for (let end; (end = chunk.indexOf(NEWLINE)) !== -1; chunk = chunk.subarray(end + 1)) {
      reader.add(chunk.subarray(0, end));
      await handle(reader.take());
    }
    reader.add(chunk);
  }
  await handle(reader.take());
}

async function write(message: object): Promise<void> {
  const line = new TextEncoder().encode(`${JSON.stringify(message)}\n`);
  try {
    for (let at = 0; at < line.length;) at += await Deno.stdout.write(line.subarray(at));
  } catch (error) {
    // The client has gone, and its end of the input closes next.
    if (!(error instanceof Deno.errors.BrokenPipe)) throw error;
  }
}
