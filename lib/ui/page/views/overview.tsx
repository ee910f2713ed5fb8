/** The first screen: what needs a person, then what is running, and what it all cost. @module */
import type { VNode } from "preact";
import type { Lot, PendingLanding } from "../../routes/lists.ts";
import type { Replies } from "../../routes/routes.ts";
import { PauseButton } from "../kit/actions.tsx";
import { allPages, type Get } from "../kit/api.ts";
import { count, plural, sumOf } from "../kit/format.ts";
import { Await, Badge, Section } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useLoad, useScene } from "../kit/scene.ts";
import { Done, FlakyChecks, Resuming, Running, Schedules, Targets } from "./activity.tsx";
import { GateForms, hasTimedOut } from "./gates.tsx";
import { DeadRunCard, NeedCard, PauseCard, pausesOf, RedTargetCard } from "./needs.tsx";
import { Cost } from "./spending.tsx";

interface Survey extends Pick<Replies["gates"], "gates"> {
  needs: Replies["needs"]["needs"];
  lots: Replies["needs"]["lots"][];
  landings: PendingLanding[];
  /** Whether older Work is still to be looked through. */
  partial: boolean;
}

const MAX_SHOWN_NEEDS = 50;
/** The order of the bar. Failed Work is either stuck or replaced. */
const LOTS: Lot[] = [
  "done",
  "verifying",
  "running",
  "waiting",
  "queued",
  "blocked",
  "stuck",
  "replaced",
  "cancelled",
];

export function OverviewView(): VNode {
  const { stats } = useScene().overview;
  const survey = useLoad(loadSurvey, []);
  const activity = useLoad((get) => get("activity"), []);
  const schedules = useLoad((get) => get("schedules"), []);
  return (
    <>
      <header class="title">
        <Headline survey={survey.data} />
        <div class="buttons">
          {!stats.paused.grants && <PauseButton action="pause">Pause the queue</PauseButton>}
        </div>
      </header>
      <Progress lots={survey.data?.partial === false ? survey.data.lots : []} />
      {stats.moved_to && <p class="notice">This queue was handed over to {stats.moved_to}.</p>}
      <div class="columns">
        <div>
          <Await loaded={survey}>{(data) => <Needs {...data} />}</Await>
          <Await loaded={activity}>
            {(data) => (
              <>
                <Running {...data} />
                <Targets landings={survey.data?.landings ?? []} />
                <Resuming {...data} />
              </>
            )}
          </Await>
        </div>
        <aside>
          <Cost />
          {activity.data && <Done done={activity.data.done} />}
          <FlakyChecks />
          <Await loaded={schedules}>{(data) => <Schedules {...data} />}</Await>
        </aside>
      </div>
    </>
  );
}

async function loadSurvey(get: Get, preview: (survey: Survey) => void): Promise<Survey> {
  const { gates } = await get("gates");
  const surveyOf = (pages: Replies["needs"][]): Survey => ({
    gates,
    needs: pages.flatMap((page) => page.needs).slice(0, MAX_SHOWN_NEEDS),
    landings: pages.flatMap((page) => page.landings ?? []),
    lots: pages.map((page) => page.lots),
    partial: pages.at(-1)!.next !== undefined,
  });
  return surveyOf(await allPages(get, "needs", {}, (pages) => preview(surveyOf(pages))));
}

function Headline({ survey }: { survey?: Survey }): VNode {
  const { stats, open_gates, abandoned, red_targets } = useScene().overview;
  if (survey === undefined || survey.partial) return <h1 class="soft">…</h1>;
  const total = open_gates + sumOf(survey.lots, "stuck") + pausesOf(stats).length +
    red_targets.length + Math.min(abandoned.length, 1);
  if (total === 0) return <h1>Nothing needs you</h1>;
  return <h1>{total === 1 ? "1 thing needs" : `${count(total)} things need`} you</h1>;
}

function Progress({ lots }: Pick<Survey, "lots">): VNode {
  const present = LOTS.map((lot) => ({ lot, size: sumOf(lots, lot) })).filter(({ size }) =>
    size > 0
  );
  return (
    <div class="progress">
      <div aria-hidden>
        {present.map(({ lot, size }) => (
          <span key={lot} data-state={lot} style={{ flexGrow: size }} />
        ))}
      </div>
      <nav aria-label="States">
        {present.map(({ lot, size }) => (
          <a key={lot} class="quiet" href={to("queue", { lot })}>
            <Badge state={lot}>
              <b>{count(size)}</b> {lot}
            </Badge>
          </a>
        ))}
      </nav>
    </div>
  );
}

function Needs({ gates, needs, lots, partial }: Survey): VNode {
  const { stats, now, abandoned, red_targets, open_gates } = useScene().overview;
  const pauses = pausesOf(stats);
  const late = gates.filter((gate) => hasTimedOut(gate, now));
  const open = gates.filter((gate) => !late.includes(gate));
  const isClear = [abandoned, red_targets, pauses, open, needs].every(({ length }) => length === 0);
  const unshown = [
    { size: open_gates - open.length, noun: "more question", href: to("gates") },
    {
      size: sumOf(lots, "stuck") - needs.length,
      noun: "more stuck job",
      href: to("queue", { lot: "stuck" }),
    },
  ].filter(({ size }) => size > 0);
  return (
    <>
      <Section name="Needs you">
        <div class="cards">
          {abandoned.length > 0 && <DeadRunCard claims={abandoned} />}
          {red_targets.map((red) => <RedTargetCard key={red.branch} {...red} />)}
          {pauses.map((pause) => <PauseCard key={pause.subject} {...pause} />)}
          <GateForms gates={open} />
          {needs.map((need) => <NeedCard key={need.id} need={need} />)}
          {partial && <p class="empty" aria-busy>Looking through older Work…</p>}
          {!partial && isClear && (
            <p class="empty panel">
              <strong>All clear</strong>
              No question is open, and no Work is stuck.
            </p>
          )}
        </div>
        {unshown.map(({ size, noun, href }) => (
          <p class="note">
            <a href={href}>and {plural(size, noun)}</a>
          </p>
        ))}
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
