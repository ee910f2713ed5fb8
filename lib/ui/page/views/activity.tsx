/** What needs nobody: what is running, what goes on by itself, and what is done. @module */
import type { ComponentChildren, VNode } from "preact";
import type { Reason } from "../../../protocol/types/mod.ts";
import type { ScheduleView } from "../../../schedules/standing.ts";
import type { ActiveWork, Activity } from "../../routes/overview.ts";
import type { PendingLanding } from "../../routes/lists.ts";
import { PauseButton } from "../kit/actions.tsx";
import { count, duration, whereabouts } from "../kit/format.ts";
import { Ago, Badge, type Parent, Prose, PullLink, Section, WorkLink } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useScene } from "../kit/scene.ts";
import { LastStep } from "./transcript.tsx";

type ItemProps = { id?: string; name?: string; state: string; when?: ComponentChildren } & Parent;

/** Each of them costs a request a second. */
const MAX_FOLLOWED_AGENTS = 16;
const MAX_SHOWN_LANDINGS = 12;

export function Running({ running }: Activity): VNode {
  const { now, at, abandoned, stats: { states } } = useScene().overview;
  const unlisted = states.running + states.verifying - running.length;
  return (
    <List name="Running" aside={states.queued > 0 && `${count(states.queued)} queued`}>
      {running.map((work, index) => {
        const { id, state, worker, task, claim_id, activation, place, since, landing } = work;
        const isGone = abandoned.includes(claim_id);
        const where = state === "running" ? `on ${place}` : state;
        return (
          <Item
            key={claim_id}
            id={id}
            state={isGone ? "failed" : state}
            when={duration(since, now)}
          >
            {task && <p class="task">{task}</p>}
            <small>
              {worker} · {landing ? `landing on ${landing}` : `activation ${activation}`} ·{" "}
              {isGone ? `its run on ${place} is gone` : where}
            </small>
            {at === undefined && !landing && index < MAX_FOLLOWED_AGENTS && (
              <LastStep id={id} claim={claim_id} />
            )}
          </Item>
        );
      })}
      {unlisted > 0 && (
        <li>
          <a href={to("queue", { state: "running" })}>and {count(unlisted)} more</a>
        </li>
      )}
      {running.length === 0 && (
        <li class="soft">
          <span>
            Nothing is running.{" "}
            {states.queued > 0 && <Prose text="`reprise run` works the queue." />}
          </span>
        </li>
      )}
    </List>
  );
}

/** For each target: its line of landings in order, and then the Work that waits to join it. */
export function Targets({ landings }: { landings: PendingLanding[] }): VNode {
  const { red_targets } = useScene().overview;
  const inOrder = landings.toReversed().sort((a, b) =>
    (a.place ?? Infinity) - (b.place ?? Infinity) || 0
  );
  return (
    <>
      {Array.from(Map.groupBy(inOrder, ({ target }) => target), ([target, line]) => (
        <List
          key={target}
          name={`Landing on ${target}`}
          aside={red_targets.some(({ branch }) => branch === target) && (
            <span class="tag" data-state="failed">red</span>
          )}
        >
          {line.slice(0, MAX_SHOWN_LANDINGS).map(({ id, task, state, place, pull, reason }) => (
            <Item
              key={id}
              id={id}
              state={state}
              when={pull ? <PullLink pull={pull} /> : place ? `number ${place} in line` : "waits"}
            >
              {task && <p class="task">{task}</p>}
              <Why reason={reason} />
            </Item>
          ))}
          {line.length > MAX_SHOWN_LANDINGS && (
            <li>
              <a href={to("queue")}>and more in the queue</a>
            </li>
          )}
        </List>
      ))}
    </>
  );
}

export function FlakyChecks(): VNode | null {
  const { flaky_checks } = useScene().overview.stats;
  if (flaky_checks.length === 0) return null;
  return (
    <List name="Flaky checks">
      {flaky_checks.map(({ worker, name, passes, flaky, first, since }) => (
        <Item key={`${worker} ${name}`} name={name} state="waiting" when={worker}>
          <small>
            {count(flaky)} of {count(passes)} passes came only after a failure, first{" "}
            <Ago at={first.at} />
            {since && (
              <>
                , after <WorkLink id={since.work_id} /> had landed
              </>
            )}
          </small>
        </Item>
      ))}
    </List>
  );
}

/** The workers that a usage limit or an outage holds, and the Work that waits for a time. */
export function Resuming({ resuming }: Activity): VNode | null {
  const { workers, today } = useScene().overview.stats;
  // A worker with several engines goes on while some of them are stopped.
  const held = workers.filter((worker) => !worker.needs_person)
    .flatMap(({ engines, ...worker }) =>
      engines?.map((one) => ({ ...one, name: worker.name })) ?? [worker]
    )
    .filter(({ reason }) => reason);
  if (held.length + resuming.length === 0 && !today?.reason) return null;
  return (
    <List name="Goes on by itself" aside="the soonest">
      {today?.reason && (
        <Item name="the queue" state="waiting">
          <Why reason={today.reason} />
        </Item>
      )}
      {held.map(({ name, held_until, reason }) => (
        <Item
          key={reason!.message}
          name={`worker ${name}`}
          state="waiting"
          when={held_until && <Ago at={held_until} />}
        >
          <Why reason={reason} />
          <div class="buttons">
            <PauseButton action="resume" worker={name}>Go on now</PauseButton>
          </div>
        </Item>
      ))}
      {resuming.map(({ id, until, reason }) => (
        <Item key={id} id={id} state="waiting" when={<Ago at={until} />}>
          <small class="clamped">
            <Prose text={reason?.message ?? "is due, and waits for a run"} />
          </small>
        </Item>
      ))}
    </List>
  );
}

export function Schedules({ schedules }: { schedules: ScheduleView[] }): VNode | null {
  if (schedules.length === 0) return null;
  return (
    <List name="Schedules">
      {schedules.map(({ name, cron, timezone, next, last, reason }) => (
        <Item
          key={name}
          name={name}
          state={reason ? "waiting" : "queued"}
          when={next && <Ago at={next} />}
        >
          <small>
            <code>{cron}</code> {timezone}
          </small>
          {last && (
            <small>
              last: <WorkLink id={last.work_id} />, {last.state}
            </small>
          )}
          <Why reason={reason} />
        </Item>
      ))}
    </List>
  );
}

export function Done({ done }: { done: ActiveWork[] }): VNode | null {
  if (done.length === 0) return null;
  return (
    <List name="Done" aside={<a href={to("queue", { state: "done" })}>see all</a>}>
      {done.map((work) => (
        <Item key={work.id} id={work.id} state="done" when={<Ago at={work.since} />}>
          {work.task && <p class="task">{work.task}</p>}
          {(work.landed ?? work.branch) && <small>{whereabouts(work)}</small>}
        </Item>
      ))}
    </List>
  );
}

function List(
  { name, aside, children }: { name: string; aside?: ComponentChildren } & Parent,
): VNode {
  return (
    <Section name={name} aside={aside}>
      <ul class="list panel">{children}</ul>
    </Section>
  );
}

/** A line of a list, about the Work with an `id` or else about something with a `name`. */
function Item({ id, name, state, when, children }: ItemProps): VNode {
  return (
    <li data-row={id && true}>
      <Badge state={state}>{id ? <WorkLink id={id} /> : name}</Badge>
      <span class="soft when">{when}</span>
      {children}
    </li>
  );
}

function Why({ reason }: { reason?: Reason }): VNode | undefined {
  return reason && (
    <small>
      <Prose text={reason.message} />
    </small>
  );
}
