/** The `setup`, the check and the `sandbox` that `init` writes into a first worker. @module */

import { join } from "node:path";
import { Document, visit } from "yaml";
import { exists, ifPresent } from "../git/files.ts";
import { runGit } from "../git/program.ts";
import { findProgram } from "../host/environment.ts";
import { likelyLocalFiles } from "../host/local_files.ts";
import type { Project } from "../project/project.ts";
import { ignoredAmong, type Warning } from "../project/sharing.ts";
import { isRepriseError } from "../protocol/errors.ts";
import type { SandboxSettings } from "../protocol/types/mod.ts";
import { findToolchain, MANIFEST_FILES, type Toolchain } from "../workers/manifests.ts";
import { readText } from "../workers/text.ts";

/** What `init` took from the repository's manifest. */
export interface Offered extends Pick<Toolchain, "manifest" | "setup" | "check"> {
  /** False if they are written as comments, since they could not run here yet. */
  enabled: boolean;
}

/** Lines of front matter, what they hold, and what the person should know about them. */
export interface Offer {
  text: string;
  offered?: Offered;
  warnings: Warning[];
}

const MAX_MANIFEST_BYTES = 4 * 2 ** 20;
const NPM_REGISTRY = "registry.npmjs.org";
const NPM = { network: [NPM_REGISTRY] };
/** Without its interpreters, a version manager falls back to the system's and says nothing. */
const PYTHON = {
  network: ["pypi.org", "files.pythonhosted.org"],
  read: ["~/.pyenv", "~/.local/share/uv/python"],
};

/** What each program of an offered `setup` or check needs, with its default settings. */
const NEEDS: Record<string, SandboxSettings> = {
  npm: NPM,
  pnpm: NPM,
  bun: NPM,
  yarn: { network: [...NPM.network, "registry.yarnpkg.com", "repo.yarnpkg.com"] },
  deno: { network: [...NPM.network, "jsr.io", "deno.land"] },
  cargo: { network: ["index.crates.io", "static.crates.io"], read: ["~/.rustup"] },
  go: { network: ["proxy.golang.org", "sum.golang.org", "storage.googleapis.com"] },
  uv: PYTHON,
  poetry: PYTHON,
  python3: PYTHON,
};

/** Reads the manifest. One that cannot be read costs only the offer. */
export async function offerChecks(project: Project): Promise<Offer> {
  const warnings: Warning[] = [];
  const warn = (message: string, hint: string): void => void warnings.push({ message, hint });
  const toolchain = await readToolchain(project).catch((error) => {
    if (!isRepriseError(error)) throw error;
    const hint = "add `setup` and `checks` to its file";
    warn(`The worker has no setup and no check, because ${error.message}`, hint);
  });
  if (!toolchain) return { text: sandboxText(project.root), warnings };
  const { manifest, program, setup, check, makes = [] } = toolchain;
  // A worker that could not run at all would be a worse start than one with no check.
  const enabled = Boolean(findProgram(program, project.env));
  if (!enabled) {
    const why = `${program} is not on the PATH`;
    const hint = "install it, then remove the # before them";
    warn(`The worker's setup and check are commented out, because ${why}`, hint);
  }
  const ignored = await ignoredAmong(project, makes);
  for (const made of makes.filter((line) => !ignored.includes(line))) {
    const ignore = `add the line \`${made}\` to .gitignore, and commit that`;
    const hint = made.endsWith("/") ? ignore : `make and commit that file, or ${ignore}`;
    warn(`Git does not ignore ${made}, so it would count as an agent's uncommitted work`, hint);
  }
  const untracked = (await untrackedManifests(project)).join(", ");
  if (untracked !== "") {
    const hint = "commit that before you submit Work";
    warn(`The setup and check may need what no checkout has yet: ${untracked}`, hint);
  }
  const local = (await likelyLocalFiles(project)).join(", ");
  if (local !== "") {
    const hint =
      "if the tests need one, list it under local-files; `reprise doctor --checks` tells";
    warn(`No checkout has these files, which Git ignores: ${local}`, hint);
  }
  const keys = frontMatter({ setup, checks: check && { tests: check } });
  const text = sandboxText(project.root, NEEDS[program]) +
    `# From ${manifest}. A check must pass before anything is delivered.\n` +
    (enabled ? keys : keys.replace(/^(?=.)/gm, "# "));
  return { text, offered: { manifest, setup, check, enabled }, warnings };
}

async function readToolchain(project: Project): Promise<Toolchain | undefined> {
  const present = MANIFEST_FILES.filter((name) => exists(join(project.root, name)));
  const names = new Set(present).difference(new Set(await ignoredAmong(project, present)));
  return findToolchain({
    has: (name) => names.has(name),
    text: (name) =>
      names.has(name) ? readText(join(project.root, name), name, MAX_MANIFEST_BYTES) : "",
  });
}

async function untrackedManifests({ root }: Project): Promise<string[]> {
  const files = MANIFEST_FILES.filter((name) => name !== "tests" && name !== ".npmrc");
  const args = ["ls-files", "--others", "--exclude-standard", "--", ...files];
  // With no git or no work tree, there is nothing to commit.
  return (await runGit(args, { cwd: root }).catch(() => "")).split("\n").filter(Boolean);
}

/** Lines of front matter that open to a toolchain what it needs. */
function sandboxText(root: string, needs?: SandboxSettings): string {
  const network = needs?.network?.includes(NPM_REGISTRY)
    ? [...new Set([...needs.network, ...ownRegistries(root)])]
    : needs?.network;
  return "# Hides your files, and every host but the model's and those under `network`.\n" +
    frontMatter({ sandbox: needs ? { ...needs, network } : true });
}

/** The hosts of the registries that the repository's `.npmrc` names. */
function ownRegistries(root: string): string[] {
  const text = new TextDecoder().decode(ifPresent(() => Deno.readFileSync(join(root, ".npmrc"))));
  return [...text.matchAll(/^[ \t]*(?:@[\w.-]+:)?registry[ \t]*=[ \t]*["']?([^\s"']+)/gm)]
    .map(([, url]) => URL.parse(url!)?.host ?? "")
    .filter((host) => /^[\w-]+((\.[\w-]+)+(:\d+)?|:\d+)$/.test(host));
}

/** YAML with each list on one line. */
function frontMatter(keys: object): string {
  const document = new Document(keys);
  visit(document, { Seq: (_key, list) => void (list.flow = true) });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}
