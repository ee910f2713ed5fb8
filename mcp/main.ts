// The server on its own: main.ts SNAPSHOT INTENTS [PORT SECRET_FILE]. Over HTTP it writes its URL.
import { serve } from "./serve.ts";

const [snapshotPath = "", intentsPath = "", port, secretFile] = Deno.args;
const http = port === undefined ? undefined : { port: Number(port), secretFile };
const serving = await serve({ snapshotPath, intentsPath, http });
// An agent may wait for this process to end, and Deno is slow to wind down by itself.
if (serving === undefined) Deno.exit();
await Deno.stdout.write(new TextEncoder().encode(`${serving.url}\n`));
