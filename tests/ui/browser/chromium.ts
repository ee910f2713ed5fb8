import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

/** Starts the Chromium that the CHROMIUM variable names, or else the one on the PATH. */
export function launchChromium(): Promise<Browser> {
  const named = Deno.env.get("CHROMIUM");
  const directories = Deno.env.get("PATH")?.split(delimiter) ?? [];
  const executablePath = (named ? [named] : ["chromium", "chromium-browser"])
    .flatMap((name) => name.includes("/") ? name : directories.map((dir) => join(dir, name)))
    .find((path) => existsSync(path));
  if (executablePath === undefined) {
    const cause = named ? `CHROMIUM names ${named}, which is not there` : "none is on the PATH";
    throw new Error(
      `This needs Chromium, and ${cause}. Run .ci/install-browser, or set CHROMIUM to its program.`,
    );
  }
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
