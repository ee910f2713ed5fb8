/** A scratch repository with the real command line pointed at it. @module */
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { GIT_ENV, tempDir, tempRepository } from "./git.ts";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const DENO_RUN = [Deno.execPath(), "run", "-A", "-q", "--config", join(ROOT, "deno.json")];

/** REPRISE_BIN, a JSON array, runs the same tests on a bundle or a binary. */
export const REPRISE: string[] = JSON.parse(
  Deno.env.get("REPRISE_BIN") ?? JSON.stringify([...DENO_RUN, join(ROOT, "cli.ts")]),
);

export const COUNTER_SCHEMA = {
  type: "object",
  additionalProperties: false,
  required: ["n"],
  properties: { n: { type: "integer" } },
};

/** Front matter that declares a result. */
export const withResult = (schema: object = COUNTER_SCHEMA) => ({
  tools: { "work-queue": { result: { schema } } },
});

/** Counts to three over three activations. */
export const COUNTER = `
  const n = ((await read()).resume.result?.value.n ?? 0) + 1;
  await save({ n });
  await finish(n < 3 ? "yielded" : "completed");`;

/** Polls until the condition gives something, for at most a minute. */
export async function until<T>(condition: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const end = Date.now() + 60_000; Date.now() < end;) {
    const value = await condition();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
  throw new Error(`Still not so: ${condition}`);
}

/** Makes a repository with one commit and no backoff between attempts, unless `config` says otherwise. */
export async function testProject(
  options: { config?: object; files?: Record<string, string>; env?: Record<string, string> } = {},
) {
  const repo = await tempRepository({ files: options.files ?? { "README.md": "# Test\n" } });
  const outside = await tempDir();
  const notesFile = join(outside.dir, "notes.jsonl");
  const inherited = ["PATH", "HOME", "DENO_DIR", "XDG_CACHE_HOME", "SYSTEMROOT", "LOCALAPPDATA"]
    .flatMap((name) => Deno.env.has(name) ? [[name, Deno.env.get(name)!]] : []);
  const env: Record<string, string> = {
    ...Object.fromEntries(inherited),
    ...GIT_ENV,
    NO_COLOR: "1",
    REPRISE_ACTOR: "tester",
    REPRISE_WORKSPACES: join(outside.dir, "workspaces"),
    ...options.env,
  };

  function write(path: string, text: string) {
    Deno.mkdirSync(dirname(join(repo.dir, path)), { recursive: true });
    Deno.writeTextFileSync(join(repo.dir, path), text);
  }

  /** Starts the command line. `done` has its status and output. */
  function start(args: string[], { input = "", dir = repo.dir } = {}) {
    const [program, ...first] = REPRISE;
    const streams = { stdin: "piped", stdout: "piped", stderr: "piped" } as const;
    const all = [...first, "-C", dir, ...args];
    const child = new Deno.Command(program!, {
      args: all,
      env,
      clearEnv: true,
      cwd: outside.dir,
      ...streams,
    }).spawn();
    const fed = ReadableStream.from([new TextEncoder().encode(input)]).pipeTo(child.stdin).catch(
      () => {},
    );
    const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
    const done = Promise.all([child.output(), fed])
      .then(([{ code, stdout, stderr }]) => ({ code, stdout: text(stdout), stderr: text(stderr) }));
    return { child, done };
  }

  const config = (value: object) => write(".reprise/config.jsonc", JSON.stringify(value));
  config({ policy: { retry: { backoff_ms: 0 } }, ...options.config });
  return {
    ...repo,
    env,
    outside: outside.dir,
    write,
    config,
    start,
    /** Runs a command, whatever its status. */
    reprise: (...args: string[]) => start(args).done,
    /** Runs a command that must succeed, and returns its JSON. */
    async json(...args: string[]) {
      const { code, stdout, stderr } = await start([...args, "--json"]).done;
      assert.equal(code, 0, `reprise ${args.join(" ")}: ${stderr}`);
      return JSON.parse(stdout);
    },
    /** Runs a command that must fail with the code, and returns what it said. */
    async refused(code: string, ...args: string[]) {
      const result = await start(args).done;
      assert.match(result.stderr, new RegExp(`^error\\[${code}\\]: `, "m"));
      assert.equal(result.code, code === "usage" ? 2 : 1);
      assert.doesNotMatch(result.stderr, /^\s+at /m);
      return result.stderr;
    },
    /**
     * Writes a worker whose agent runs `script`, with everything of `agent.ts` in scope. It has no
     * checkout unless `front` gives it one, and `resumable: true` gives it a resume command.
     */
    worker(
      name: string,
      script: string,
      { resumable = false, ...front }: Record<string, unknown> = {},
      prompt = "Do it.",
    ) {
      const names =
        "call, client, finish, git, hang, identity, note, prompt, read, resumed, save, waitFor";
      const agent = new URL("agent.ts", import.meta.url).href;
      write(
        `.reprise/workers/${name}.js`,
        `import { ${names} } from "${agent}";\n${script}\nawait client.close();\n`,
      );
      const command = [...DENO_RUN, `{worker_dir}/${name}.js`, notesFile];
      const engine = { command, ...resumable ? { resume: [...command, "--resume"] } : {} };
      write(
        `.reprise/workers/${name}.md`,
        `---\n${stringify({ engine, checkout: false, ...front })}---\n${prompt}\n`,
      );
    },
    /** What the agents have passed to `note`. */
    notes() {
      Deno.writeTextFileSync(notesFile, "", { append: true });
      return Deno.readTextFileSync(notesFile).split("\n").slice(0, -1).map((line) =>
        JSON.parse(line)
      );
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([repo.remove(), outside.remove()]);
    },
  };
}

export type TestProject = Awaited<ReturnType<typeof testProject>>;
