/** What the real agents printed against the scripted model, less the fields that nothing reads. @module */
import { join } from "node:path";
import { ROOT } from "./project.ts";

/** The lines of one launch, such as `ok`, then `limit` and `resume` in the same conversation. */
export function recording(preset: string, launch: string) {
  const text = Deno.readTextFileSync(join(ROOT, "fixtures/engines", `${preset}.txt`));
  const found = text.split(/^# /m).find((part) => part.startsWith(`${launch}\n`))!;
  return found.slice(launch.length + 1);
}
