import { resolve } from "node:path";
import type { ObjectFormat } from "../objects/format.ts";

/** Makes a directory a bare repository, which also reads the objects of `cacheDir` if given one. */
export function initRepository(dir: string, format: ObjectFormat, cacheDir?: string): void {
  for (const inner of ["refs/heads", "objects/info", "objects/pack"]) {
    Deno.mkdirSync(`${dir}/${inner}`, { recursive: true });
  }
  // `HEAD` comes last, because Git takes a directory for a repository once that is there.
  const files = {
    "config": "[core]\nrepositoryformatversion = 1\nbare = true\n" +
      `[extensions]\nobjectformat = ${format}\n`,
    "objects/info/alternates": cacheDir === undefined ? "" : `${resolve(cacheDir, "objects")}\n`,
    "HEAD": "ref: refs/heads/unborn\n",
  };
  for (const [name, text] of Object.entries(files)) {
    Deno.writeTextFileSync(`${dir}/${name}`, text);
  }
}
