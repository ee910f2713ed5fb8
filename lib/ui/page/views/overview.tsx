/** The first screen: what needs a person, then what is running. @module */
import type { VNode } from "preact";
import type { Stats } from "../../../queue/views/stats.ts";
import type { ActiveWork } from "../../views/activity.ts";
import { PauseButton } from "../actions.tsx";
import { allPages, type Get, type Replies } from "../api.ts";
import { count, duration } from "../format.ts";
import { Ago, Await, Badge, Section, WorkLink } from "../parts.tsx";
import { to } from "../route.ts";
import { useLoad, useScene } from "../scene.ts";
import { GateForms, hasTimedOut } from "./gates.tsx";
import { NeedCard, PauseCard, pausesOf } from "./needs.tsx";

type Wanting = Replies["gates"] & Omit<Replies["needs"], "next">;

const MAX_SHOWN_NEEDS = 50;
/** The order of the bar, from what is over to what has not begun. */
const BAR_STATES = [
  "done",
  "verifying",
  "running",
  "waiting",
  "queued",
  "blocked",
  "failed",
  "cancelled",
] as const;

export function OverviewView(): VNode {
  const { stats } = useScene().overview;
  const wanting = useLoad(loadWanting, []);
  const activity = useLoad((get) => get("activity"), []);
  return (
    <>
      <header class="title">
        <Headline wanting={wanting.data} />
        <div class="buttons">
          {!stats.paused.grants && <PauseButton action="pause">Pause the queue</PauseButton>}
        </div>
      </header>
      <Progress stats={stats} />
      {stats.moved_to && <p class="notice">This queue was handed over to {stats.moved_to}.</p>}
      <div class="columns">
        <div>
          <Await loaded={wanting}>{(data) => <Needs {...data} />}</Await>
        </div>
        <aside>
          <Await loaded={activity}>
            {({ running, done }) => (
              <>
                <Running work={running} />
                {done.length > 0 && <Done work={done} />}
              </>
            )}
          </Await>
        </aside>
      </div>
    </>
  );
}

async function loadWanting(get: Get): Promise<Wanting> {
  const [gates, pages] = await Promise.all([get("gates"), allPages(get, "needs")]);
  return {
    ...gates,
    needs: pages.flatMap((page) => page.needs).slice(0, MAX_SHOWN_NEEDS),
    total: pages.reduce((sum, page) => sum + page.total, 0),
  };
}

function Headline({ wanting }: { wanting?: Wanting }): VNode {
  const { stats, open_gates } = useScene().overview;
  if (wanting === undefined) return <h1 class="soft">…</h1>;
  const total = open_gates + wanting.total + pausesOf(stats).length;
  if (total === 0) return <h1>Nothing needs you</h1>;
  return <h1>{total === 1 ? "1 thing needs" : `${count(total)} things need`} you</h1>;
}

function Progress({ stats: { states } }: { stats: Stats }): VNode {
  const present = BAR_STATES.filter((state) => states[state] > 0);
  return (
    <div class="progress">
      <div aria-hidden>
        {present.map((state) => (
          <span key={state} data-state={state} style={{ flexGrow: states[state] }} />
        ))}
      </div>
      <nav aria-label="States">
        {present.map((state) => (
          <a key={state} class="quiet" href={to("queue", { state })}>
            <Badge state={state}>
              <b>{count(states[state])}</b> {state}
            </Badge>
          </a>
        ))}
      </nav>
    </div>
  );
}

function Needs({ gates, more, needs, total }: Wanting): VNode {
  const { stats, now } = useScene().overview;
  const pauses = pausesOf(stats);
  const late = gates.filter((gate) => hasTimedOut(gate, now));
  const open = gates.filter((gate) => !late.includes(gate));
  return (
    <>
      <Section name="Needs you">
        <div class="cards">
          {pauses.map((pause) => <PauseCard key={pause.subject} {...pause} />)}
          <GateForms gates={open} />
          {needs.map((need) => <NeedCard key={need.id} need={need} />)}
          {pauses.length + open.length + total === 0 && (
            <p class="empty panel">
              <strong>All clear</strong>
              No question is open, and no Work is stuck.
            </p>
          )}
        </div>
        {(more || total > needs.length) && (
          <p class="soft note">More appear as you deal with these.</p>
        )}
      </Section>
      {late.length > 0 && (
        <Section name="Timed out">
          <div class="cards">
            <GateForms gates={late} />
          </div>
        </Section>
      )}
    </>
  );
}

function Running({ work }: { work: ActiveWork[] }): VNode {
  const { now, stats: { states } } = useScene().overview;
  return (
    <Section name="Running" aside={states.queued > 0 && `${count(states.queued)} queued`}>
      <ul class="list panel">
        {work.map(({ id, state, worker, activation, place, since }) => (
          <li key={id} data-row>
            <Badge state={state}>
              <WorkLink id={id} />
            </Badge>
            <span class="soft when">{duration(since, now)}</span>
            <small>
              {worker} · activation {activation} · {state === "running" ? place : state}
            </small>
          </li>
        ))}
        {work.length === 0 && (
          <li class="soft">
            <span>
              Nothing is running.{states.queued > 0 && (
                <>
                  {" "}
                  <code>reprise run</code> works the queue.
                </>
              )}
            </span>
          </li>
        )}
      </ul>
    </Section>
  );
}

function Done({ work }: { work: ActiveWork[] }): VNode {
  return (
    <Section name="Done" aside={<a href={to("queue", { state: "done" })}>see all</a>}>
      <ul class="list panel">
        {work.map(({ id, since }) => (
          <li key={id} data-row>
            <Badge state="done">
              <WorkLink id={id} />
            </Badge>
            <span class="soft when">
              <Ago at={since} />
            </span>
          </li>
        ))}
      </ul>
    </Section>
  );
}
