/** The files that pass between the stages. @module */

import { dirname, join } from "node:path";
import { ifPresent, listNames, onDiskNow } from "../../git/files.ts";
import { type ErrorCode, ignoring, RepriseError } from "../../protocol/errors.ts";
import {
  MAX_DETAIL_CHARS,
  MAX_DISPATCH_CLAIMS,
  MAX_MENDING_ROUNDS,
  MAX_RETURN_FLAGS,
  MAX_WORKER_CHECKS,
} from "../../protocol/limits.ts";
import { parseJson } from "../../protocol/parse.ts";
import { assertVersion, SCHEMAS } from "../../protocol/shapes.ts";
import type {
  Assignment,
  CheckoutView,
  DispatchId,
  Snapshot,
  Usage,
} from "../../protocol/types/mod.ts";
import { assertSchema } from "../../protocol/validate.ts";
import type { Outcome, Verdicts } from "../../run/job.ts";
import { readStream, readText } from "../../workers/text.ts";

/** What activation tells publication. It must not pass through the agent's hands. */
export interface ActivationFile {
  assignment: Assignment;
  /** Present if no agent is to run: the earlier dispatches that have finished the work. */
  finished_in?: DispatchId[];
  /** The commit that the agent starts from, and the tip that a push must replace. */
  checkout?: CheckoutView;
  /** For the workflow: which of several engines is to run, and whose undelivered commits to fetch. */
  engine?: string;
  earlier_run_id?: number;
}

/** Whose commits a bundle holds. Nothing vouches for it. */
interface Origin {
  claim_id: string;
  /** The commit that the Claim started from, and the one that it asked to push. */
  start?: string;
  staged?: string;
}

/** How the agent's stage says that it ended. The intents lie beside it. Nothing vouches for it. */
export interface Report extends Pick<Outcome, "failure" | "used" | "last_words"> {
  worker_agent_id: string;
  /** What the checks that ran beside the agent found. */
  checked?: Verdicts;
  /** The agent stopped to wait, and the outcome has a handover. */
  handed_over?: true;
  /** With a handover: tells this outcome from those of the same worker's later runs. */
  epoch?: number;
}

/** What a handover says of itself. Nothing vouches for it. */
interface Handover {
  worker_agent_id: string;
  /** The epoch of the run that wrote it. */
  epoch: number;
  checkout?: CheckoutView;
  /** What the conversation has used, since some engines report running totals. */
  usage?: Usage;
}

/** What the stage that ran the checks tells publication. It must not pass through the agent's hands. */
export interface Judged {
  worker_agent_id: string;
  checked: Verdicts;
}

interface Files {
  assignment: Assignment;
  activation: ActivationFile;
  snapshot: Snapshot;
  report: Report;
  handover: Handover;
  origin: Origin;
  verdicts: Judged;
}

/** In activation's directory. */
export const ACTIVATION_FILE = "activation.json";
/** The outcome of an earlier Claim, which the agent's stage only has to hand on. */
export const FINISHED_DIR = "finished";
/** In the agent's directory. */
export const REPORT_FILE = "report.json";

/**
 * What a stage that runs an agent's code may say of a failure. A lie gains nothing: publication checks
 * a moved branch for itself, counts any bad luck as late, and charges an attempt for the others.
 */
export const REPORTED_CAUSES: string[] = [
  ["engine_failed", "setup_failed", "timeout", "check_failed", "missing_finish", "output_refused"],
  ["input_resolution", "bad_luck", "late_bad_luck", "branch_moved"],
].flat();

const definitions = {
  ...(SCHEMAS.commit as { definitions: object }).definitions,
  ...(SCHEMAS.snapshot as { definitions: object }).definitions,
};

/** A type of the ledger or of a snapshot. */
const named = (type: string): object => ({ $ref: `#/definitions/${type}` });
const list = (items: object, maxItems?: number): object => ({ type: "array", maxItems, items });
const closed = (required: string[], properties: object): object => (
  { type: "object", additionalProperties: false, required, properties }
);
const cancellation = (cause: object, more?: object): object =>
  closed(["cause"], { cause, detail: { type: "string", maxLength: MAX_DETAIL_CHARS }, ...more });
const [ID, INTEGER, TRUE] = [{ type: "string" }, { type: "integer" }, { const: true }];

/** A check has a verdict for each round of mending, or for a landing's guess and its real start. */
const verdicts = (cause: object): object => ({
  type: "object",
  additionalProperties: closed(["verdicts"], {
    verdicts: list(named("CheckVerdict"), (1 + MAX_MENDING_ROUNDS) * MAX_WORKER_CHECKS),
    rejection: cancellation(cause),
    yields: TRUE,
    flags: list(named("Flag"), MAX_RETURN_FLAGS),
  }),
});

/** Each file's shape, and a limit that leaves room for a tool to indent it. */
const KINDS: Record<keyof Files, { schema: object; maxBytes: number; code?: ErrorCode }> = {
  assignment: { schema: SCHEMAS.assignment, maxBytes: 2 ** 20, code: "assignment_invalid" },
  activation: {
    schema: closed(["assignment"], {
      assignment: named("Assignment"),
      finished_in: list(ID),
      checkout: named("CheckoutView"),
      engine: ID,
      earlier_run_id: INTEGER,
    }),
    maxBytes: 2 ** 20,
    code: "assignment_invalid",
  },
  snapshot: { schema: SCHEMAS.snapshot, maxBytes: 2 ** 26 },
  report: {
    schema: closed(["worker_agent_id"], {
      worker_agent_id: ID,
      // A cause that publication does not believe must not cost the rest of the report.
      failure: cancellation(named("CancellationCause"), {
        retry_at: named("Timestamp"),
        silent: TRUE,
      }),
      used: closed(["claims"], {
        claims: list(named("Usage"), MAX_DISPATCH_CLAIMS),
        run_ms: named("Milliseconds"),
      }),
      last_words: named("AgentReason"),
      handed_over: TRUE,
      epoch: INTEGER,
      checked: verdicts(named("CancellationCause")),
    }),
    maxBytes: 2 ** 21,
  },
  handover: {
    schema: closed(["worker_agent_id", "epoch"], {
      worker_agent_id: ID,
      epoch: INTEGER,
      checkout: named("CheckoutView"),
      usage: named("Usage"),
    }),
    maxBytes: 2 ** 20,
  },
  origin: {
    schema: closed(["claim_id"], {
      claim_id: named("ClaimId"),
      start: named("GitOid"),
      staged: named("GitOid"),
    }),
    maxBytes: 2 ** 10,
  },
  verdicts: {
    schema: closed(["worker_agent_id", "checked"], {
      worker_agent_id: ID,
      checked: verdicts({ enum: [...REPORTED_CAUSES, "target_red"] }),
    }),
    maxBytes: 2 ** 21,
  },
};

/** Reads a stage's input, from standard input if the path is `-`. */
export async function readInput<Kind extends keyof Files>(
  kind: Kind,
  path: string,
): Promise<Files[Kind]> {
  const { schema, maxBytes, code = "input_invalid" } = KINDS[kind];
  const source = path === "-" ? "standard input" : path;
  const text = path === "-"
    ? await readStream(Deno.stdin.readable, source)
    : readText(path, source, maxBytes);
  if (text.length > maxBytes) {
    throw new RepriseError("input_too_large", `${source} passes the limit of ${maxBytes} bytes`);
  }
  const value = parseJson(text, source);
  assertVersion(value, source);
  assertSchema({ definitions, ...schema }, value, `${source}: ${kind}`, code);
  return value as unknown as Files[Kind];
}

/** The report in an agent's directory, unless it is missing or unfit. */
export async function readReport(dir: string): Promise<Report | undefined> {
  const path = join(dir, REPORT_FILE);
  if (!ifPresent(() => Deno.lstatSync(path))?.isFile) return undefined;
  return await readInput("report", path).catch(ignoring());
}

/** Makes a stage's output directory. Files of an earlier run must not pass for this one's. */
export function makeEmptyDirectory(dir: string): void {
  if (listNames(dir).length > 0) {
    throw new RepriseError("usage", `${dir} is not empty`, "name a new directory with --out");
  }
  onDiskNow(dir, () => Deno.mkdirSync(dir, { recursive: true }));
}

/** Writes values as JSON, one a line. */
export function writeLines(path: string, values: unknown[]): void {
  const text = values.map((value) => `${JSON.stringify(value)}\n`).join("");
  onDiskNow(dirname(path), () => Deno.writeTextFileSync(path, text));
}
