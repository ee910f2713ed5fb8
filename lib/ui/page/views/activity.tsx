/** What needs nobody: what is running, what goes on by itself, and what is done. @module */
import type { ComponentChild, ComponentChildren, VNode } from "preact";
import type { NamedWork, Reason } from "../../../protocol/types/mod.ts";
import type { PendingLanding } from "../../routes/lists.ts";
import type { Activity } from "../../routes/overview.ts";
import { PauseButton } from "../kit/actions.tsx";
import type { Replies } from "../kit/api.ts";
import { count, dotted, duration, whereabouts } from "../kit/format.ts";
import { ago, badge, code, phrase, prose, pullLink, tag, workLink } from "../kit/inline.tsx";
import { List, type Parent } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useScene } from "../kit/scene.ts";
import { LastStep } from "./transcript.tsx";

/** A line of a list, about the Work with an `id` or else about something with a `name`. */
interface ItemProps extends Partial<NamedWork>, Parent {
  name?: string;
  state: string;
  when?: ComponentChild;
  reason?: Reason;
}

/** Each of them costs a request a second. */
const MAX_FOLLOWED_AGENTS = 16;
const MAX_SHOWN_LANDINGS = 12;

export function Running({ running }: Activity): VNode {
  const { now, at, abandoned, stats: { states } } = useScene().overview;
  const unlisted = states.running + states.verifying - running.length;
  const advice = states.queued > 0 && prose("`reprise run` works the queue.");
  return (
    <List name="Running" aside={states.queued > 0 && `${count(states.queued)} queued`}>
      {running.map((work, index) => {
        const { id, state, worker, claim_id, activation, place, since, landing } = work;
        const isGone = abandoned.includes(claim_id);
        const isFollowed = at === undefined && !landing && index < MAX_FOLLOWED_AGENTS;
        const what = landing ? `landing on ${landing}` : `activation ${activation}`;
        const where = state === "running" ? `on ${place}` : state;
        return (
          <Item
            key={claim_id}
            {...work}
            state={isGone ? "failed" : state}
            when={duration(since, now)}
          >
            <small>{dotted(worker, what, isGone ? `its run on ${place} is gone` : where)}</small>
            {isFollowed && <LastStep id={id} claim={claim_id} />}
          </Item>
        );
      })}
      {unlisted > 0 && onward(`and ${count(unlisted)} more`, to("queue", { state: "running" }))}
      {running.length === 0 && (
        <li class="soft">
          <span>Nothing is running. {advice}</span>
        </li>
      )}
    </List>
  );
}

/** For each target: its line of landings in order, and then the Work that waits to join it. */
export function Targets({ landings }: { landings: PendingLanding[] }): VNode[] {
  const red = useScene().overview.red_targets.map(({ branch }) => branch);
  const inOrder = landings.toReversed()
    .sort((a, b) => (a.place ?? Infinity) - (b.place ?? Infinity) || 0);
  const standing = ({ pull, place }: PendingLanding): ComponentChild =>
    pull ? pullLink(pull) : place ? `number ${place} in line` : "waits";
  return [...Map.groupBy(inOrder, ({ target }) => target)].map(([target, line]) => (
    <List
      key={target}
      name={`Landing on ${target}`}
      aside={red.includes(target) && tag("red", "failed")}
    >
      {line.slice(0, MAX_SHOWN_LANDINGS)
        .map((work) => <Item {...work} key={work.id} when={standing(work)} />)}
      {line.length > MAX_SHOWN_LANDINGS && onward("and more in the queue", to("queue"))}
    </List>
  ));
}

export function FlakyChecks(): ComponentChildren {
  const { flaky_checks } = useScene().overview.stats;
  return flaky_checks.length > 0 && (
    <List name="Flaky checks">
      {flaky_checks.map(({ worker, name, passes, flaky, first, since }) => (
        <Item key={`${worker} ${name}`} name={name} state="waiting" when={worker}>
          <small>
            {count(flaky)} of {count(passes)} passes came only after a failure, first{" "}
            {ago(first.at)}
            {since && phrase`, after ${workLink(since.work_id)} had landed`}
          </small>
        </Item>
      ))}
    </List>
  );
}

/** The workers that a usage limit or an outage holds, and the Work that waits for a time. */
export function Resuming({ resuming }: Activity): ComponentChildren {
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
      {today?.reason && <Item name="the queue" state="waiting" reason={today.reason} />}
      {held.map(({ name, held_until, reason }) => (
        <Item key={reason!.message} name={`worker ${name}`} state="waiting" when={ago(held_until)}>
          <small>{prose(reason!.message)}</small>
          <div class="buttons">
            <PauseButton action="resume" worker={name}>Go on now</PauseButton>
          </div>
        </Item>
      ))}
      {resuming.map(({ id, until, reason }) => (
        <Item key={id} id={id} state="waiting" when={ago(until)}>
          <small class="clamped">{prose(reason?.message ?? "is due, and waits for a run")}</small>
        </Item>
      ))}
    </List>
  );
}

export function Schedules({ schedules }: Replies["schedules"]): ComponentChildren {
  return schedules.length > 0 && (
    <List name="Schedules">
      {schedules.map(({ name, cron, timezone, next, last, reason }) => (
        <Item
          key={name}
          name={name}
          state={reason ? "waiting" : "queued"}
          when={ago(next)}
          reason={reason}
        >
          <small>{code(cron)} {timezone}</small>
          {last && <small>last: {workLink(last.work_id)}, {last.state}</small>}
        </Item>
      ))}
    </List>
  );
}

export function Done({ done }: Activity): ComponentChildren {
  return done.length > 0 && (
    <List name="Done" aside={<a href={to("queue", { state: "done" })}>see all</a>}>
      {done.map((work) => (
        <Item key={work.id} {...work} when={ago(work.since)}>
          {(work.landed ?? work.branch) && <small>{whereabouts(work)}</small>}
        </Item>
      ))}
    </List>
  );
}

function Item({ id, task, name, state, when, reason, children }: ItemProps): VNode {
  return (
    <li data-row={id && true}>
      {badge(state, workLink(id) ?? name)}
      <span class="soft when">{when}</span>
      {task && <p class="task">{task}</p>}
      {children}
      {reason && <small>{prose(reason.message)}</small>}
    </li>
  );
}

function onward(text: string, href: string): VNode {
  return (
    <li>
      <a href={href}>{text}</a>
    </li>
  );
}
