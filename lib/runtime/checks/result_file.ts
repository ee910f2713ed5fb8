/**
 * The file in which a check finds the staged result. Most checks never open it, and their verdict
 * then holds for the same tree with any other result. The time of last access tells.
 *
 * @module
 */
import type { JsonObject } from "../../protocol/types/mod.ts";

/** Writes a result. The function that is returned says whether it has provably not been read since. */
export function writeResultFile(path: string, result: JsonObject): () => boolean {
  Deno.writeTextFileSync(path, `${JSON.stringify(result)}\n`);
  Deno.utimeSync(path, 0, new Date());
  const isUntouched = (): boolean => Number(Deno.statSync(path).atime) === 0;
  return () => {
    try {
      if (!isUntouched()) return false;
      // Some file systems record no access, and then this read shows none either.
      Deno.readFileSync(path);
      return !isUntouched();
    } catch {
      return false;
    }
  };
}
