// One activation of the link audit. It knows nothing but what `work_queue_read` tells it.
import { posix } from "node:path";
import { unescape as decode } from "node:querystring";
import { type Claim, connect, git } from "../agent.ts";
import { anchorsOf, linksOf } from "./markdown.ts";

/** The audit so far. It has the shape that audit-links.md declares. */
export interface Audit {
  cursor: string;
  files: number;
  links: number;
  external: number;
  broken: number;
  findings: string[];
}

const DEFAULT_FILES_PER_ACTIVATION = 4;
/** An inline result holds 16 KiB. Past this, broken links are only counted. */
const MAX_FINDINGS_BYTES = 10_000;
const MARKDOWN = /\.(md|markdown)$/i;

// Each entry is "MODE OID STAGE<tab>PATH". Only modes 100644 and 100755 are files that can be read.
const entries = git("ls-files", "--stage", "-z").split("\0").slice(0, -1)
  .map((entry) => ({
    regular: entry.startsWith("100"),
    path: entry.slice(entry.indexOf("\t") + 1),
  }));
const documents = new Set(
  entries.filter(({ regular, path }) => regular && MARKDOWN.test(path)).map(({ path }) => path)
    .sort(),
);
const read = (path: string): string => new TextDecoder().decode(Deno.readFileSync(path));

/** What is wrong with a link inside the repository, if anything is. */
function fault(from: string, target: string): string | undefined {
  const url = new URL(target, `file:///${from.split("/").map(encodeURIComponent).join("/")}`);
  const path = posix.normalize(`.${decode(url.pathname)}`).replace(/\/$/, "");
  const exists = path === "." || entries.some((entry) => `${entry.path}/`.startsWith(`${path}/`));
  if (!exists) return "no such file";
  const anchor = decode(url.hash.slice(1)).toLowerCase();
  if (documents.has(path) && !anchorsOf(read(path)).has(anchor)) return "no such heading";
}

using tools = await connect();
const { payload, resume } = await tools.call<Claim<{ files?: number } | null, Audit>>(
  "work_queue_read",
);
const audit = resume.result?.value ??
  { cursor: "", files: 0, links: 0, external: 0, broken: 0, findings: [] };

const left = [...documents].filter((path) => path > audit.cursor);
for (const path of left.splice(0, payload?.files ?? DEFAULT_FILES_PER_ACTIVATION)) {
  console.log(`Auditing ${path}`);
  for (const { line, target } of linksOf(read(path))) {
    audit.links++;
    const external = /^([a-z][a-z0-9+.-]*:|[/\\]{2})/i.test(target.trim());
    const wrong = external ? undefined : fault(path, target);
    if (external) audit.external++;
    if (wrong === undefined) continue;
    audit.broken++;
    const findings = [...audit.findings, `${path}:${line}: ${target} (${wrong})`];
    if (new Blob([JSON.stringify(findings)]).size <= MAX_FINDINGS_BYTES) audit.findings = findings;
  }
  audit.cursor = path;
  audit.files++;
}

await tools.call("set_work_queue_result", { result: audit });
await tools.call("work_queue_claim_finish", { outcome: left.length > 0 ? "yielded" : "completed" });
