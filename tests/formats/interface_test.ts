/** Whatever a program could rely on in a release is still there. More may have been added. @module */
import assert from "node:assert/strict";
import { join } from "node:path";
import { ROOT, testProject, withResult } from "../support/project.ts";
import { load, RELEASES, runCommands } from "../support/release.ts";

/** Asserts that this build offers every name that `list` finds in a release. */
async function assertKept(atLeast: number, list: (root: string) => Promise<string[]> | string[]) {
  const present = new Set(await list(ROOT));
  for (const { commit, root } of RELEASES) {
    const released = await list(root);
    assert.ok(released.length >= atLeast, `Only ${released.length} names were found in ${commit}`);
    assert.deepEqual([...new Set(released)].filter((name) => !present.has(name)), [], commit);
  }
}

const read = (root: string, path: string) => Deno.readTextFileSync(join(root, path));

/** The path and type of each value in a JSON document. */
function fieldsOf(value, path: string): string[] {
  if (Array.isArray(value)) {
    return [
      `${path}: array`,
      ...value.flatMap((v) => fieldsOf(v, `${path}[]`)),
    ];
  }
  if (value === null || typeof value !== "object") {
    return [`${path}: ${value === null || typeof value}`];
  }
  return Object.entries(value).flatMap(([key, member]) => fieldsOf(member, `${path}.${key}`));
}

/** Each key, type and listed value that a schema accepts. */
function accepted(schema, path: string, root = schema): string[] {
  if (/\/Json(Object)?$/.test(schema.$ref ?? "")) return [`${path}: any`];
  if (schema.$ref) {
    return accepted(root.definitions[decodeURIComponent(schema.$ref.split("/").pop())], path, root);
  }
  const within = (inner, step = "") => inner ? accepted(inner, path + step, root) : [];
  return [
    ...[schema.type ?? []].flat().map((type) => `${path}: ${type}`),
    ...[schema.enum ?? schema.const ?? []].flat().map((value) => `${path} = ${value}`),
    ...(schema.anyOf ?? schema.oneOf ?? []).flatMap((branch) => within(branch)),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, inner]) => within(inner, `.${key}`)),
    ...within(schema.items, "[]"),
    ...within(schema.additionalProperties, ".*"),
  ];
}

/** What a call may leave out. A tool may come to require less, but never more. */
function leeway({ properties = {}, required = [] }, tool: string): string[] {
  return [
    ...Object.keys(properties).filter((key) => !required.includes(key)).map((key) =>
      `${tool} without ${key}`
    ),
    ...[0, 1, 2, 3].filter((most) => required.length <= most).map((most) =>
      `${tool} needs ${most} at most`
    ),
  ];
}

Deno.test("the library keeps its exports, methods, parameters and error codes", () =>
  assertKept(150, async (root) => {
    const exported = read(root, "mod.ts").matchAll(/^export (?:type )?\{([^}]+)\}/gm);
    const declared = Array.from(read(root, "mod.ts").matchAll(/^export type \* from "(.+)"/gm))
      .flatMap(([, path]) => read(root, path).match(/(?<=^export (?:interface|type) )\w+/gm));
    const table = await load(root, `lib/api/${root === ROOT ? "queue" : "parameters"}.ts`);
    const methods = { ...table.PARAMETERS, openQueue: table.QUEUE_OPTIONS };
    for (const name in table.METHODS) methods[name] = table.METHODS[name].parameters;
    return [
      ...Object.keys(await load(root, "mod.ts")).map((name) => `value ${name}`),
      ...Array.from(exported, ([, names]) => names.match(/\w+/g)).flat(),
      ...declared,
      ...Object.entries(methods).flatMap(([name, schema]) => [
        ...Object.keys(schema.properties).map((key, index) => `${name}(${index}: ${key})`),
        ...accepted(schema, `${name}()`),
      ]),
      ...read(root, `docs/${root === ROOT ? "reference/" : ""}errors.md`).match(/^\| `\w+`/gm),
    ];
  }));

Deno.test("the command line keeps its commands, arguments and flags", () =>
  assertKept(100, async (root) => {
    const program = (await load(root, "lib/cli/main.ts")).buildProgram(() => {});
    return [program, ...program.commands].flatMap((command) => [
      `${command.name()} needs ${command.registeredArguments.filter((a) => a.required).length}`,
      ...command.registeredArguments.map((_, index) => `${command.name()} argument ${index}`),
      ...command.options.flatMap(({ short, long, required }) =>
        [short, long].filter(Boolean).map((flag) => `${command.name()} ${flag} ${required}`)
      ),
    ]);
  }));

Deno.test("worker files, the config, Work and what agents are given keep their keys", () =>
  assertKept(
    300,
    (root) =>
      ["worker", "config", "work", "assignment", "snapshot", "intent"].flatMap((name) =>
        accepted(JSON.parse(read(root, `schemas/${name}.json`)), name)
        // Only Reprise read this, to tell which of its features an older queue lacked.
      ).filter((key) => !key.startsWith("snapshot.format")),
  ));

const SCENE = [
  "init",
  "check",
  "submit w --id a --branch agent/a --base main",
  "submit w --id b --after a",
  "submit broken --id c",
  "signal a go",
  "run --jobs 1",
  "gates",
  "explain b",
  "status",
  "answer g1 yes",
  "prioritize b 1",
  "extend b",
  "cancel b",
  "run",
  "show a",
  "show c",
  "retry c",
  "pause",
  "resume",
  "deploy",
  "policy",
  "stats",
  "verify a",
  "compact",
  "replay",
  "log",
];

/** What the first release does not have. It comes last, so that the rest of the scene is the same. */
const LATER_SCENE = [
  "diff a",
  "transcript a",
  "fork a --at c1 --id f",
  "tell f Hello",
  "reopen a --note Again",
  "rewind a --to c1",
  "gc --dry-run",
  "upgrade",
];

const AGENT = `
  const view = await read();
  const replies = { view, tools: (await client.listTools()).tools, list: await read({ list: true }) };
  replies.save = await save({ n: view.activation });
  if (view.activation === 1) {
    git("commit", "--allow-empty", "-m", "Step");
    replies.push = await call("push_to_pull_request_branch");
    replies.ask = await call("work_queue_ask", { question: "Ship?", options: ["yes"] });
  }
  replies.finish = await finish(view.activation === 1 ? "yielded" : "completed");
  note(replies);`;

const ROUTES = "queue status show explain claims graph shares gates log commit".split(" ");
const ROUTES_OF_WORK = "show explain claims standing transcript diff".split(" ");
const LATER_ROUTES = "needs activity schedules counts standing transcript diff".split(" ");

/** What a build prints, tells its agents and serves to the page, in one and the same scene. */
async function observe(root: string) {
  await using p = await testProject({
    config: { policy: { retry: { backoff_ms: 0, max_attempts: 1 } } },
  });
  const outputs = { "push-to-pull-request-branch": null };
  p.worker("w", AGENT, { ...withResult(), checkout: true, "safe-outputs": outputs });
  p.worker("broken", "");
  const isFirst = root === RELEASES[0].root;
  const names = (await runCommands(root, p, isFirst ? SCENE : [...SCENE, ...LATER_SCENE])).flatMap(
    ({ line, text, code }, index) => {
      const documents = line === "log" && !text.startsWith("{\n") ? text.split("\n") : [text];
      const fields = documents.flatMap((json) => fieldsOf(JSON.parse(json), line));
      return [`${index}: ${line} exits with ${code}`, ...fields];
    },
  );

  assert.equal(p.notes().length, 2);
  for (const { tools, ...replies } of p.notes()) {
    names.push(...fieldsOf(replies, "agent"));
    for (const { name, inputSchema } of tools) {
      names.push(...accepted(inputSchema, name), ...leeway(inputSchema, name));
    }
  }

  const { openContext } = await load(root, `lib/api/${root === ROOT ? "context" : "queue"}.ts`);
  const context = await openContext({ dir: p.dir, env: p.env });
  await using _ledger = { [Symbol.asyncDispose]: () => context.ledger.close() };
  await using server = await (await load(root, "lib/ui/server.ts")).serveUi(context);
  const headers = { authorization: `Bearer ${server.secret}` };
  for (const route of isFirst ? ROUTES : [...ROUTES, ...LATER_ROUTES]) {
    const query = route === "commit" ? "q1" : ROUTES_OF_WORK.includes(route) && "a";
    const url = new URL(`/api/${route}${query ? `?id=${query}` : ""}`, server.url);
    const response = await fetch(url, { headers });
    assert.equal(response.status, 200, route);
    names.push(...fieldsOf(await response.json(), url.pathname));
  }
  const table = root === ROOT ? "lib/ui/routes/routes.ts" : "lib/ui/routes.ts";
  const routes = (await load(root, table)).ROUTES;
  // The log shows lines as they are stored, and in format 6 a local grant has one step.
  const kept = names.filter((name) => !/\.operations\[\]\.step\.(run|nonce)\b/.test(name));
  return [...kept, ...Array.from(routes, ([path, { method }]) => `${method} ${path}`)];
}

Deno.test("JSON output, exit statuses, the agent's tools and the routes keep their fields", () =>
  assertKept(600, observe));
