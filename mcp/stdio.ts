import process from "node:process";
import { isJSONRPCRequest, isJSONRPCResponse, type Transport } from "@modelcontextprotocol/server";
import { serveStdio as serveTransport } from "@modelcontextprotocol/server/stdio";
import type { Session } from "../lib/outputs/session.ts";
import { createServer, type Frame, frameReader } from "./server.ts";

const NEWLINE = 0x0a;

/**
 * Serves standard input until it closes. The SDK's own transport would lose duplicate keys and drop
 * a bad line in silence. Requests are answered one at a time, so a finish never overtakes a push.
 */
export async function serveStdio(session: Session): Promise<void> {
  let answered = Promise.withResolvers<void>();
  const transport: Transport = {
    start: () => Promise.resolve(),
    close: () => Promise.resolve(),
    async send(message): Promise<void> {
      await write(message);
      if (isJSONRPCResponse(message)) answered.resolve();
    },
  };
  const serving = serveTransport(() => createServer(session), { transport });
  // A write fails if the client has gone, and its end of the input closes next.
  process.stdout.on("error", () => {});
  for await (const frame of readFrames()) {
    if (frame && "response" in frame) await write(frame.response);
    if (!frame || "response" in frame) continue;
    const { message } = frame;
    answered = Promise.withResolvers();
    transport.onmessage?.(message);
    // A subscription is answered only when it ends.
    if (isJSONRPCRequest(message) && message.method !== "subscriptions/listen") {
      await answered.promise;
    }
  }
  await serving.close();
}

async function* readFrames(): AsyncGenerator<Frame | undefined> {
  const reader = frameReader();
  for await (let chunk of Deno.stdin.readable) {
    for (let end; (end = chunk.indexOf(NEWLINE)) !== -1; chunk = chunk.subarray(end + 1)) {
      reader.add(chunk.subarray(0, end));
      yield reader.take();
    }
    reader.add(chunk);
  }
  yield reader.take();
}

function write(message: object): Promise<unknown> {
  return new Promise((resolve) => process.stdout.write(`${JSON.stringify(message)}\n`, resolve));
}
