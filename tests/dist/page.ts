import assert from "node:assert/strict";
import { ASSETS } from "../../lib/ui/assets.ts";
import { tempRepository } from "../support/git.ts";

/** Asserts that a built command serves the same page as the source does, Preact included. */
export async function assertServesPage(
  [program, ...args]: string[],
  options: Deno.CommandOptions = {},
) {
  await using repo = await tempRepository();
  await using child = new Deno.Command(program!, {
    ...options,
    args: [...args, "-C", repo.dir, "ui", "--json"],
    stdout: "piped",
  }).spawn();
  let printed = "";
  for await (const chunk of child.stdout.pipeThrough(new TextDecoderStream())) {
    if ((printed += chunk).trimEnd().endsWith("}")) break;
  }
  const { origin } = new URL(JSON.parse(printed).url);
  for (const [path, asset] of ASSETS) {
    assert.equal(await (await fetch(origin + path)).text(), asset.text(), path);
  }
}
