import { Buffer } from "node:buffer";
import { appendFileSync, linkSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { nextBoundary } from "../../protocol/cut.ts";
import type { ClaimId } from "../../protocol/types/mod.ts";
import type { Project } from "../../project/project.ts";

/** Of an output that is longer than both together, the middle is left out. */
const HEAD_BYTES = 4 * 2 ** 20;
const TAIL_BYTES = 2 ** 20;
/** A preset's events hold all that its tools returned, and an hour of them is no flood. */
export const EVENTS_HEAD_BYTES = 64 * 2 ** 20;

/** What an agent prints. It is for people, and is never a way to return anything. */
export interface OutputLog {
  write(chunk: Uint8Array): void;
  close(): void;
}

/** Where the output of a Claim's agent is kept. */
export function logPath({ stateDir }: Pick<Project, "stateDir">, claim: ClaimId): string {
  return join(stateDir, "logs", `${claim}.log`);
}

/** Opens one log under each of the paths, for the Claims of one run. A full disk only loses output. */
export function openLog([path, ...aliases]: string[], headBytes: number = HEAD_BYTES): OutputLog {
  const quietly = (io: () => unknown): void => void Promise.try(io).catch(() => {});
  const append = (data: Uint8Array | string): void => quietly(() => appendFileSync(path!, data));
  quietly(() => mkdirSync(dirname(path!), { recursive: true }));
  append("");
  for (const alias of aliases) quietly(() => linkSync(path!, alias));

  const tail: Uint8Array[] = [];
  let [written, held, omitted] = [0, 0, 0];
  return {
    write(chunk): void {
      if (written < headBytes) {
        written += chunk.length;
        return append(chunk);
      }
      if (held === 0) {
        // The head ends with a whole character.
        const rest = nextBoundary(chunk, 0);
        append(chunk.subarray(0, rest));
        chunk = chunk.subarray(rest);
      }
      tail.push(Buffer.from(chunk));
      for (held += chunk.length; held - tail[0]!.length >= TAIL_BYTES;) {
        held -= tail[0]!.length;
        omitted += tail.shift()!.length;
      }
    },
    close(): void {
      const end = Buffer.concat(tail);
      const start = omitted > 0 ? nextBoundary(end, 0) : 0;
      if (omitted > 0) append(`\n[${omitted + start} bytes of output are left out]\n`);
      append(end.subarray(start));
    },
  };
}
