/** The Claims of a Work. @module */
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { LastAttempt, MessageView, OutputReceipt, Wait } from "../../../protocol/types/mod.ts";
import type { GateView } from "../../../queue/views/gates.ts";
import type { TimelineClaim } from "../../routes/claims.ts";
import { ClaimButtons } from "../kit/actions.tsx";
import type { Replies } from "../kit/api.ts";
import { dotted, duration } from "../kit/format.ts";
import {
  ago,
  code,
  commitLink,
  oid,
  phrase,
  prose,
  quote,
  shell,
  soft,
  time,
  workLink,
} from "../kit/inline.tsx";
import { Button, fact, facts } from "../kit/parts.tsx";
import { useScene } from "../kit/scene.ts";
import { Changes } from "./changes.tsx";
import { Checks, Flags } from "./checks.tsx";
import { hasTimedOut } from "./gates.tsx";
import { ResultDiff } from "./result.tsx";
import { spentText } from "./spending.tsx";
import { Transcript } from "./transcript.tsx";

/** For each delivery: the state whose colour it takes, and what it adds to the outcome. */
const DELIVERIES: Record<TimelineClaim["delivery"], [state: string, words: string]> = {
  none: ["cancelled", ""],
  pending: ["verifying", ", being verified"],
  verified: ["done", ", verified"],
  failed: ["failed", ", delivery failed"],
};

/** A Claim, and the Work that it is of. */
interface EntryProps {
  work: Replies["show"];
  claim: TimelineClaim;
  newest: boolean;
}

export function Timeline({ work, claims }: Pick<EntryProps, "work"> & Replies["claims"]): VNode {
  const isFirstPage = useScene().params.cursor === undefined;
  return (
    <ol class="timeline">
      {claims.map((claim, index) => (
        <Entry key={claim.claim_id} work={work} claim={claim} newest={isFirstPage && index === 0} />
      ))}
    </ol>
  );
}

function Entry(props: EntryProps): VNode {
  const { work, claim } = props;
  const { abandoned, now } = useScene().overview;
  const { claim_id, landing, engine, granted_at, ended_at, ended_in, diff } = claim;
  const gates = work.gates.filter((gate) => gate.claim_id === claim_id);
  const isAbandoned = abandoned.includes(claim_id);
  const [state, verdict] = isAbandoned ? ["failed", "its run is gone"] : verdictOf(claim, gates);
  const what = landing ? `landing on ${landing}` : `activation ${claim.activation}`;
  return (
    <li data-claim={claim_id} data-state={state} data-row tabIndex={-1}>
      <header class="heading">
        <h3 class="id" title={claim.worker_agent_id ?? undefined}>{claim_id}</h3>
        <strong>{verdict}</strong>
        {soft(dotted(what, engine && `by ${engine}`, spentText(claim)))}
        <span class="soft when">
          {time(granted_at)}
          {ended_at && ` · ${duration(granted_at, ended_at)}`} · {commitLink(claim.granted_in)}
          {ended_in && phrase` – ${commitLink(ended_in)}`}
        </span>
      </header>
      <dl>{factsOf(claim, gates, now)}</dl>
      {landing === undefined && <Folds {...props} />}
      {diff && <ResultDiff {...diff} />}
    </li>
  );
}

function factsOf(claim: TimelineClaim, gates: GateView[], now: string): ComponentChildren {
  const { last_attempt, cause, checks, kept, kept_directory, wait, outdated_by } = claim;
  const isVerified = claim.delivery === "verified";
  const carried = isVerified && !claim.diff && !claim.landing && claim.resume_ref?.result;
  const fetching = kept && shell(`git fetch ${kept.where} ${kept.ref}`);
  return [
    facts({
      "was told": last_attempt && attemptText(last_attempt),
      "was given": claim.messages?.map(messageQuote),
      cause: cause && phrase`${code(cause)} ${prose(claim.detail ?? "")}`,
      checks: checks.length > 0 && <Checks verdicts={checks} delivered={isVerified} />,
      flags: claim.flags?.length && <Flags {...claim} />,
    }),
    gates.map((gate) => fact(`gate ${gate.gate_id}`, gateText(gate, now))),
    claim.outputs?.map((output) => outputFact(output, claim)),
    facts({
      "not delivered": kept
        ? phrase`it left commits, up to ${oid(kept.commit)}: ${fetching}`
        : kept_directory && phrase`it left files in ${code(kept_directory)}`,
    }),
    wait && waitFact(wait),
    facts({
      "goes on": outdated_by && `since a ${outdated_by} came too late for this return`,
      result: carried && `carried forward from ${carried.claim_id}`,
    }),
  ];
}

/** What is too large to load for every Claim. An agent that is at work, or failed last, shows its own. */
function Folds({ work, claim, newest }: EntryProps): VNode {
  const { at } = useScene().params;
  const speaker = { id: work.id, claim: claim.claim_id };
  const { outcome, delivery, outputs = [] } = claim;
  const pushed = outputs.some(({ type }) => type === "push_to_pull_request_branch");
  const hasBranch = (work.branch ?? work.pull_request) !== undefined;
  const hasCommits = pushed || claim.kept !== undefined ||
    hasBranch && (outcome === "cancelled" || delivery === "failed");
  const hasAgent = claim.worker_agent_id !== null;
  const folds = {
    Transcript: hasAgent && <Transcript {...speaker} open={outcome === null} />,
    Changes: hasCommits && <Changes {...speaker} />,
  };
  const [open, setOpen] = useState<string | undefined>(
    newest && at === undefined && delivery !== "verified" ? "Transcript" : undefined,
  );
  const offered = Object.entries(folds).filter(([, content]) => content);
  return (
    <>
      <div class="folds row">
        {offered.map(([name]) => (
          <Button
            key={name}
            aria-expanded={name === open}
            onClick={() => setOpen(name === open ? undefined : name)}
          >
            {name}
          </Button>
        ))}
        {delivery === "verified" && <ClaimButtons work={work} claim={claim.claim_id} />}
      </div>
      {offered.find(([name]) => name === open)?.[1]}
    </>
  );
}

function verdictOf(
  { outcome, delivery, landing }: TimelineClaim,
  gates: GateView[],
): [state: string, verdict: string] {
  if (outcome === null) {
    return gates.some((gate) => !gate.closed) ? ["waiting", "at a gate"] : ["running", "open"];
  }
  const [state, words] = DELIVERIES[delivery];
  if (landing !== undefined && delivery === "verified") return [state, "landed, verified"];
  return [state, outcome + words];
}

function attemptText({ claim_id, delivered, cause }: LastAttempt): ComponentChildren {
  return delivered
    ? `that ${claim_id} was delivered, and did not yet pass the checks of a return`
    : phrase`that ${claim_id} ended with ${code(cause)}`;
}

function gateText(gate: GateView, now: string): ComponentChildren {
  const { question, closed } = gate;
  if (closed === undefined) return hasTimedOut(gate, now) ? "timed out" : "waits for an answer";
  return [
    <div>{question}</div>,
    <strong>{closed.option ?? "no answer"}</strong>,
    soft(` by ${closed.by ?? closed.source} `),
    quote(closed.note),
  ];
}

function outputFact(output: OutputReceipt, claim: TimelineClaim): ComponentChildren {
  switch (output.type) {
    case "result":
      return null;
    case "work":
      return fact("submitted", workLink(output.work_id));
    case "push_to_pull_request_branch": {
      const start = claim.landing === undefined && claim.checkout_commit;
      return fact(claim.landing ? "landed" : "pinned", [
        phrase`${oid(output.commit)} ${soft("on")} ${code(output.branch)}`,
        start && soft(phrase`, after ${oid(start)}`),
      ]);
    }
    default:
      return fact(output.type.replaceAll("_", " "), `${output.repository}#${output.number}`);
  }
}

function waitFact(wait: Wait): ComponentChildren {
  if (wait.kind === "gate") return null;
  if (wait.kind === "time") return fact("waits until", time(wait.until));
  if (wait.kind === "revision") {
    return fact("sent back", phrase`${workLink(wait.work_id)} ${quote(wait.note)}`);
  }
  const limit = wait.until && phrase`until ${time(wait.until)}`;
  return fact("waits for", phrase`the signal ${code(wait.name)} ${limit}`);
}

/** What a person or a reviewer has told a Work. */
export function messageQuote({ text, by, claim_id, at }: MessageView): VNode {
  return (
    <blockquote>
      <p>{text}</p>
      <small>{claim_id ? phrase`the reviewer ${workLink(by)}` : by}, {ago(at)}</small>
    </blockquote>
  );
}
