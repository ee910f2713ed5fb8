/** One Work: why it stands where it does, what a person can do, its Claims, and what it was given. @module */
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Reason } from "../../../protocol/types/mod.ts";
import type { EdgeStanding } from "../../routes/needs.ts";
import { WorkButtons } from "../kit/actions.tsx";
import type { Get, Replies } from "../kit/api.ts";
import { compact, dollars, plural, subjectName } from "../kit/format.ts";
import {
  badge,
  code,
  oid,
  phrase,
  prose,
  pullLink,
  soft,
  tag,
  time,
  workLink,
} from "../kit/inline.tsx";
import { awaited, Empty, facts, LinkButton, Pager, Section } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useLoad, useReply, useScene } from "../kit/scene.ts";
import { Changes } from "./changes.tsx";
import { GateForms } from "./gates.tsx";
import { deadRunCards, needCard } from "./needs.tsx";
import { FieldsSection } from "./result.tsx";
import { costText, spendingFacts, tokensOf } from "./spending.tsx";
import { messageQuote, Timeline } from "./timeline.tsx";

type Story = { work: Replies["show"] } & Replies["claims"] & Replies["standing"];

/** The state whose colour an Issue's or pull request's state takes. */
const SUBJECT_COLOURS: Partial<Record<string, string>> = { satisfied: "done", pending: "waiting" };

export function WorkView(): VNode {
  const { id, cursor } = useScene().params;
  const story = useLoad((get) => loadStory(get, id, cursor), [id, cursor]);
  // Forecasting the grants ahead of queued Work is by far the slowest part, so it comes apart.
  const explained = useReply("explain", { id }).data;
  return awaited(
    story,
    (data) => <Work {...data} reason={data.work.reason ?? explained?.reason} />,
  );
}

async function loadStory(get: Get, id?: string, cursor?: string): Promise<Story> {
  const [work, claims, standing] = await Promise.all([
    get("show", { id }),
    get("claims", { id, cursor }),
    get("standing", { id }),
  ]);
  return { work, ...claims, ...standing };
}

function Work(
  { work, claims, next, need, actions, after, plans, reason }: Story & { reason?: Reason },
): VNode {
  const { id } = work;
  const { params: { at }, overview: { abandoned } } = useScene();
  const dead = claims.map(({ claim_id }) => claim_id).filter((id) => abandoned.includes(id));
  const open = work.gates.filter((gate) => gate.closed === undefined);
  const isDone = work.state === "done";
  const hasKept = isDone && claims.find(({ landing }) => !landing)?.kept;
  const standing = work.superseded_by
    ? phrase`Replaced by ${workLink(work.superseded_by)}`
    : reason && phrase`${code(reason.code)} ${prose(reason.message)}`;
  return (
    <>
      <header class="title row">
        <h1 class="id">{id}</h1>
        {badge(work.state)}
        {work.landed && tag(`landed on ${work.landed.branch}`, "done")}
        {hasKept && tag("left commits undelivered", "waiting")}
        <div class="buttons">
          <WorkButtons id={id} actions={actions.filter((one) => !need?.remedies.includes(one))} />
          {isDone && plans && (
            <a class="button primary" href={to("submit", { plan: id })}>Open the plan</a>
          )}
          {isDone && work.pin && <a class="button" href={to("review", { work: id })}>Review</a>}
          <a class="button" href={to("graph", { id })}>Graph</a>
        </div>
      </header>
      {work.task && <p class="task">{work.task}</p>}
      {open.length === 0 && !need && <p class="reason soft">{standing ?? "…"}</p>}
      <div class="columns">
        <div>
          <div class="cards stack">
            <GateForms gates={open} />
            {deadRunCards(dead)}
            {need && needCard(need, { brief: true })}
          </div>
          {work.messages.length > 0 && (
            <Section name="Messages" aside="not yet seen by a verified Claim">
              {work.messages.map(messageQuote)}
            </Section>
          )}
          {work.pin && at === undefined && !work.superseded_by && (
            <AllChanges id={id} pin={work.pin.commit} />
          )}
          <Section name="Claims" aside="newest first">
            {claims.length === 0
              ? <Empty>No Claim yet.</Empty>
              : <Timeline work={work} claims={claims} />}
            <Pager next={next} />
          </Section>
        </div>
        <aside>
          <Section name="Work">
            <dl>{factsOf(work, after)}</dl>
          </Section>
          {work.runs > 0 && (
            <Section name="Usage">
              <dl>{facts({ cost: costText(work) })}{spendingFacts(work)}</dl>
            </Section>
          )}
          <FieldsSection name="Payload" value={work.payload} />
          {work.result && <FieldsSection name="Result" aside="last verified" value={work.result} />}
        </aside>
      </div>
    </>
  );
}

function AllChanges({ id, pin }: { id: string; pin: string }): VNode {
  const [open, setOpen] = useState(false);
  const toggle = (
    <LinkButton aria-expanded={open} onClick={() => setOpen(!open)}>
      {open ? "hide" : "show all that it changed"}
    </LinkButton>
  );
  return <Section name="Code" aside={toggle}>{open && <Changes id={id} pin={pin} />}</Section>;
}

function factsOf(work: Replies["show"], after: EdgeStanding[]): ComponentChildren {
  const { max_tokens, max_cost, pin, land, landed, not_landed, issue, replaces, rewound_to } = work;
  const fork = work.forked_from;
  const filter = (name: "worker" | "pool" | "key"): VNode => (
    <a href={to("queue", { [name]: work[name] })}>{work[name]}</a>
  );
  return facts({
    worker: filter("worker"),
    pool: filter("pool"),
    key: filter("key"),
    priority: work.priority,
    budget: lines(
      `${work.activations} of ${plural(work.max_activations, "activation")}`,
      max_tokens && `${compact(tokensOf(work) ?? 0)} of ${compact(max_tokens)} tokens`,
      max_cost && `${dollars(work.usage.cost_usd ?? 0)} of ${dollars(max_cost)}`,
    ),
    "failed attempts": work.attempts,
    after: after.length > 0 && after.map(edgeStanding),
    branch: code(work.branch ?? pin?.branch),
    base: code(work.base),
    pinned: oid(pin?.commit),
    landing: (land ?? landed) && lines(
      landed && phrase`on ${code(landed.branch)} as ${oid(landed.commit)}`,
      land && land !== landed?.branch && phrase`not landed on ${code(land)}`,
      not_landed &&
        soft(phrase`${not_landed.claim_id} sent it back with ${code(not_landed.cause)}`),
    ),
    "proposed in": work.pull && pullLink(work.pull),
    [work.reverted ? "reverted by" : "to be reverted by"]: workLink(work.revert),
    reverts: workLink(work.reverts),
    allowed: work.allow?.join(", "),
    review: workLink(work.review),
    reviews: workLink(work.reviews),
    approval: work.approved ? `given by ${work.approved.by}` : work.approval && "required",
    "pull request": work.pull_request && `#${work.pull_request}`,
    issue: issue && `${issue.repository}#${issue.number}`,
    signals: work.signals.join(", "),
    replaces: replaces && [workLink(replaces), rewound_to && `, rewound to ${rewound_to}`],
    "forked from": fork && phrase`${workLink(fork.work_id)} at ${fork.claim_id}`,
    submitted: [time(work.submitted_at), work.submitted_by && ` by ${work.submitted_by}`],
    expires: time(work.expires_at),
  });
}

function lines(...all: ComponentChildren[]): VNode[] {
  return all.filter(Boolean).map((line) => <div>{line}</div>);
}

function edgeStanding({ edge, replacement, state }: EdgeStanding): VNode {
  const name = typeof edge === "string" ? workLink(replacement ?? edge) : subjectName(edge);
  const words = replacement ? `${state}, in place of ${edge}` : state;
  return (
    <div class="edge-standing">{badge(SUBJECT_COLOURS[state] ?? state, name)} {soft(words)}</div>
  );
}
