import assert from "node:assert/strict";

/** Every module that `entry` can load, or with `eager` only those that it loads at once. */
async function reachable(entry: string, eager: boolean) {
  const root = import.meta.resolve(`../../lib/git/${entry}`);
  const info = await new Deno.Command(Deno.execPath(), { args: ["info", "--json", root] }).output();
  const modules: {
    specifier: string;
    dependencies?: { code?: { specifier: string }; isDynamic?: boolean }[];
  }[] = JSON.parse(new TextDecoder().decode(info.stdout)).modules;
  const found = new Set([root]);
  for (const specifier of found) {
    const { dependencies = [] } = modules.find((module) => module.specifier === specifier) ?? {};
    for (const { code, isDynamic } of dependencies) {
      if (code && !(eager && isDynamic)) found.add(code.specifier);
    }
  }
  return [...found].join("\n");
}

Deno.test("the reader can reach no code that publishes", async () => {
  const publishing = /\/git\/(.*\/)?(writer|push|swap|reftable|build|copy)\.ts/;
  assert.match(await reachable("writer.ts", false), publishing);
  assert.doesNotMatch(await reachable("reader.ts", false), publishing);
});

Deno.test("a local repository is used without loading any package", async () => {
  assert.doesNotMatch(await reachable("locate.ts", false), /npm:|node:(zlib|crypto)/);
  // Only the removal of a checkout loads rimraf.
  assert.doesNotMatch(await reachable("writer.ts", false), /npm:(?!rimraf)/);
  assert.doesNotMatch(await reachable("reader.ts", true), /npm:/);
});
