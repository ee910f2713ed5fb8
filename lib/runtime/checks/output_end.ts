import { Buffer } from "node:buffer";
import { stripVTControlCharacters } from "node:util";
import { endOf, nextBoundary } from "../../protocol/cut.ts";
import { MAX_CHECK_OUTPUT_CHARS } from "../../protocol/limits.ts";
import type { OutputLog } from "../launchers/output_log.ts";

/** Enough for the characters that are kept, even if they are wide and coloured. */
const HELD_BYTES = 8 * MAX_CHECK_OUTPUT_CHARS;

/** Collects the end of what programs print, on its way to a log. */
export function outputEnd(): { watch(log: OutputLog): OutputLog; text(): string } {
  let held = Buffer.alloc(0);
  return {
    watch: (log) => ({
      close: log.close,
      write(chunk): void {
        log.write(chunk);
        held = Buffer.concat([held, chunk]).subarray(-HELD_BYTES);
      },
    }),
    text(): string {
      const printed = stripVTControlCharacters(held.subarray(nextBoundary(held, 0)).toString());
      const plain = printed.replace(/\r\n?/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "");
      return endOf(plain.trimEnd(), MAX_CHECK_OUTPUT_CHARS);
    },
  };
}
