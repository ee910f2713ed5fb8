import type { Transport } from "@modelcontextprotocol/sdk/shared/transport";
import type { Session } from "../lib/outputs/session.ts";
import { type Frame, frameReader } from "./frame.ts";
import { createServer } from "./server.ts";

const NEWLINE = 0x0a;

/**
 * Serves standard input until it closes. The SDK's own transport would lose duplicate keys and drop
 * a bad line in silence. Requests are answered one at a time, so a finish never overtakes a push.
 */
export async function serveStdio(session: Session): Promise<void> {
  let answered = (): void => {};
  const transport: Transport = {
    start: () => Promise.resolve(),
    close: () => Promise.resolve(),
    send: (message) => write(message).finally(answered),
  };
  await createServer(session).connect(transport);

  const handle = async (frame: Frame | undefined): Promise<void> => {
    if (frame === undefined) return;
    if ("rejection" in frame) return await write(frame.rejection);
    const { message } = frame;
    const isRequest = "method" in message && "id" in message;
    // Whatever a cancellation names has been answered already.
    if (!isRequest && "method" in message && message.method === "notifications/cancelled") return;
    const answer = new Promise<void>((resolve) => answered = resolve);
    transport.onmessage?.(message);
    if (isRequest) await answer;
  };

  const reader = frameReader();
  for await (let chunk of Deno.stdin.readable) {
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
