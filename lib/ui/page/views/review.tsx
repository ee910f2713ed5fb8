/** Steps through the changes that wait for approval, and then those that are done. @module */
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { NamedWork } from "../../../protocol/types/mod.ts";

import { VerdictButtons } from "../kit/actions.tsx";
import { allPages, type Get, type Replies } from "../kit/api.ts";
import { whereabouts, withoutCommand } from "../kit/format.ts";
import { Await, Badge, Empty, LinkButton, Prose, Section, WorkLink } from "../kit/parts.tsx";
import { here, to } from "../kit/route.ts";
import { useLoad, useScene } from "../kit/scene.ts";
import { Changes } from "./changes.tsx";
import { Checks, Flags } from "./checks.tsx";
import { Fields } from "./result.tsx";

/** A line of the list, with the state whose colour it takes. */
interface Entry extends NamedWork {
  state: string;
  standing: string;
}

/** A Work, its newest Claims, and the Work that reviewed it. */
interface Evidence extends Pick<Replies["claims"], "claims"> {
  work: Replies["show"];
  review?: Replies["show"];
}

export function ReviewView(): VNode {
  const loaded = useLoad((get) => allPages(get, "review"), []);
  return <Await loaded={loaded}>{(pages) => <Night pages={pages} />}</Await>;
}

function Night({ pages }: { pages: Replies["review"][] }): VNode {
  const entries = useEntries(pages);
  const { work: id = entries[0]?.id } = useScene().params;
  if (id === undefined) {
    return <Empty>No change waits for approval, and none was done lately.</Empty>;
  }
  const index = entries.findIndex((entry) => entry.id === id);
  const step = (key: string, label: string, entry: Entry | undefined): VNode => (
    <a
      class="button"
      href={entry && here({ work: entry.id })}
      data-shortcut={key}
      title={`Key: ${key}`}
    >
      {label}
    </a>
  );
  return (
    <div class="columns">
      <div>
        <nav class="title" aria-label="Steps">
          {step("k", "← Previous", entries[index - 1])}
          {step("j", "Next →", entries[index + 1])}
          {index >= 0 && <span class="soft">{index + 1} of {entries.length}</span>}
        </nav>
        <Change key={id} id={id} />
      </div>
      <aside>
        <Section name="Changes" aside={<a href={to("queue", { state: "done" })}>see older ones</a>}>
          <ul class="list panel">
            {entries.map((entry) => (
              <li key={entry.id} aria-current={entry.id === id}>
                <Badge state={entry.state}>
                  <a class="quiet" href={here({ work: entry.id })}>{entry.task ?? entry.id}</a>
                </Badge>
                <small>{entry.standing}</small>
              </li>
            ))}
          </ul>
        </Section>
      </aside>
    </div>
  );
}

/** A verdict takes its Work off the server's list. Here it keeps its place, so that no step is lost. */
function useEntries(pages: Replies["review"][]): Entry[] {
  const entries = useRef(new Map<string, Entry>()).current;
  for (const entry of entries.values()) {
    Object.assign(entry, { state: "queued", standing: "dealt with" });
  }
  for (const { id, task } of pages.flatMap(({ held }) => held).reverse()) {
    entries.set(id, { id, task, state: "waiting", standing: "needs approval" });
  }
  for (const work of pages[0]!.done) {
    entries.set(work.id, { ...work, standing: whereabouts(work) });
  }
  return [...entries.values()];
}

function Change({ id }: { id: string }): VNode {
  const loaded = useLoad((get) => loadEvidence(get, id), [id]);
  return <Await loaded={loaded}>{(evidence) => <Verdict {...evidence} />}</Await>;
}

async function loadEvidence(get: Get, id: string): Promise<Evidence> {
  const [work, { claims }] = await Promise.all([get("show", { id }), get("claims", { id })]);
  const review = work.review === undefined ? undefined : await get("show", { id: work.review });
  return { work, claims, review };
}

/** A new return could take the place of the one that was read, just before the key is pressed. */
function Verdict(evidence: Evidence): VNode {
  const { work } = evidence;
  const [read, setRead] = useState(work.returned);
  const isUnread = work.returned !== undefined && work.returned !== read;
  return (
    <>
      <header class="title">
        <h1 class="change">{work.task ?? work.id}</h1>
        <div class="buttons">{!isUnread && <VerdictButtons work={work} />}</div>
      </header>
      <p class="reason">
        <WorkLink id={work.id} /> · {work.revert
          ? (
            <>
              {work.reverted ? "reverted" : "to be reverted"} by <WorkLink id={work.revert} />
            </>
          )
          : work.landed && work.state === "done"
          ? `landed on ${work.landed.branch}`
          : <Prose text={withoutCommand(work.reason?.message ?? work.state)} />}
      </p>
      {isUnread
        ? (
          <p class="notice note">
            Its agent has returned again since you opened this.{" "}
            <LinkButton onClick={() => setRead(work.returned)}>Read the new change</LinkButton>
          </p>
        )
        : <Findings {...evidence} />}
    </>
  );
}

function Findings({ work, claims, review }: Evidence): VNode {
  const { at } = useScene().params;
  const returned = claims.find(({ claim_id }) => claim_id === work.returned);
  const { checks = [], flags = [], agent_reason } = returned ?? {};
  return (
    <>
      {flags.length > 0 && (
        <Section name="Flags" aside={work.allow && `allowed: ${work.allow.join(", ")}`}>
          <Flags flags={flags} agent_reason={agent_reason} />
        </Section>
      )}
      <Section name="Asked for">
        <Fields value={work.payload} />
      </Section>
      {work.result && (
        <Section name="Its agent's summary">
          <Fields value={work.result} />
        </Section>
      )}
      {review && (
        <Section
          name="Review"
          aside={
            <>
              <WorkLink id={review.id} />, {review.state}
            </>
          }
        >
          {review.result && <Fields value={review.result} />}
        </Section>
      )}
      <Section name="Checks" aside={checks.length === 0 && "none has judged it"}>
        <Checks verdicts={checks} delivered={false} />
      </Section>
      {at === undefined && (
        <Section name="Code" aside={!work.pin && "it delivered no commit"}>
          {work.pin && <Changes id={work.id} pin={work.pin.commit} />}
        </Section>
      )}
    </>
  );
}
