/** A real Gitea on loopback, with its data in a temporary directory. @module */

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tempDir } from "./git.ts";

const START_TIMEOUT_MS = 60_000;

export type Gitea = Awaited<ReturnType<typeof startGitea>>;

/** Starts Gitea with the accounts `acme` and `stranger`. It fails if there is no `gitea` program. */
export async function startGitea({ pageItems = 50 } = {}) {
  const temp = await tempDir();
  const probe = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const { port } = probe.addr;
  probe.close();
  const site = `http://127.0.0.1:${port}`;
  const config = join(temp.dir, "app.ini");
  await Deno.writeTextFile(config, settings(temp.dir, port, pageItems));

  function spawn(...args: string[]) {
    const env = { PATH: Deno.env.get("PATH") ?? "", HOME: temp.dir, GITEA_WORK_DIR: temp.dir };
    const options = {
      env,
      clearEnv: true,
      stdin: "null",
      stdout: "piped",
      stderr: "piped",
    } as const;
    try {
      return new Deno.Command("gitea", { args: ["--config", config, ...args], ...options }).spawn();
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
      Deno.removeSync(temp.dir, { recursive: true });
      throw new Error(
        'These tests need gitea on the PATH: PATH="$PATH:$(.ci/install-forge)" deno task test:forge',
      );
    }
  }

  const textOf = ({ stdout, stderr }: Deno.CommandOutput) =>
    new TextDecoder().decode(stdout) + new TextDecoder().decode(stderr);

  async function command(...args: string[]) {
    const output = await spawn(...args).output();
    if (!output.success) throw new Error(`gitea ${args.join(" ")} failed: ${textOf(output)}`);
    return textOf(output);
  }

  async function addAccount(name: string) {
    const identity = ["--username", name, "--email", `${name}@example.com`];
    const access = ["--random-password", "--must-change-password=false", "--access-token"];
    return (await command("admin", "user", "create", ...identity, ...access)).match(
      /\b[0-9a-f]{40}\b/,
    )![0];
  }

  await command("migrate");
  const tokens = { acme: await addAccount("acme"), stranger: await addAccount("stranger") };
  const server = spawn("web");
  let ending: string | undefined;
  const ended = server.output().then((output) => ending = textOf(output));

  async function close() {
    if (ending === undefined) server.kill("SIGKILL");
    await ended;
    // A hook that Gitea started can still be writing.
    await temp.remove().catch(() => sleep(500).then(temp.remove));
  }

  const isUp = () =>
    fetch(`${site}/api/v1/version`).then((r) => r.text().then(() => r.ok), () => false);
  for (const deadline = Date.now() + START_TIMEOUT_MS; !await isUp(); await sleep(100)) {
    if (ending === undefined && Date.now() < deadline) continue;
    await close();
    throw new Error(`Gitea did not start: ${ending}`);
  }

  /** Calls the API as an account, and throws unless that succeeds. */
  async function api(as: keyof typeof tokens, method: string, path: string, body?: object) {
    const headers = { authorization: `token ${tokens[as]}`, "content-type": "application/json" };
    const response = await fetch(`${site}/api/v1${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const reply = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${reply}`);
    return reply === "" ? undefined : JSON.parse(reply);
  }

  let repositories = 0;

  /** Makes a public repository of `acme`, whose branch `main` has one commit. */
  async function addRepository() {
    const name = `site${++repositories}`;
    await api("acme", "POST", "/user/repos", { name, auto_init: true, default_branch: "main" });
    const repository = `acme/${name}`;
    return {
      settings: { kind: "gitea" as const, api_url: `${site}/api/v1`, repository },
      url: `${site}/${repository}.git`,
    };
  }

  /** Where Gitea keeps a repository, for reading. */
  const gitDirOf = (repository: string) => join(temp.dir, "repositories", `${repository}.git`);

  return { site, tokens, api, addRepository, gitDirOf, close, [Symbol.asyncDispose]: close };
}

function settings(dir: string, port: number, pageItems: number): string {
  return `
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = ${dir}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = ${dir}/repositories
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = ${pageItems}
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`;
}
