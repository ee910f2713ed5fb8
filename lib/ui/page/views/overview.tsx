/** The first screen: what needs a person, then what is running, and what it all cost. @module */
import type { VNode } from "preact";
import type { Lot } from "../../routes/lists.ts";
import { PauseButton } from "../kit/actions.tsx";
import { allPages, type Get, type Replies } from "../kit/api.ts";
import { count, plural, sumOf } from "../kit/format.ts";
import { badge, phrase } from "../kit/inline.tsx";
import { awaited, Section } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useLoad, useReply, useScene } from "../kit/scene.ts";
import { Done, FlakyChecks, Resuming, Running, Schedules, Targets } from "./activity.tsx";
import { GateForms, hasTimedOut } from "./gates.tsx";
import { needCard, queueCards } from "./needs.tsx";
import { Cost } from "./spending.tsx";

/** The gates, and the stretches of the queue that have been looked through. */
interface Survey extends Pick<Replies["gates"], "gates"> {
  pages: Replies["needs"][];
  /** Whether older Work is still to be looked through. */
  partial?: true;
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
  const activity = useReply("activity");
  const whole = survey.data?.partial ? undefined : survey.data;
  const landings = survey.data?.pages.flatMap((page) => page.landings ?? []) ?? [];
  return (
    <>
      <header class="title row">
        {whole ? <Headline {...whole} /> : <h1 class="soft">…</h1>}
        <div class="buttons">
          {!stats.paused.grants && <PauseButton action="pause">Pause the queue</PauseButton>}
        </div>
      </header>
      <Progress pages={whole?.pages ?? []} />
      {stats.moved_to && <p class="notice">This queue was handed over to {stats.moved_to}.</p>}
      <div class="columns">
        <div>
          {awaited(survey, (data) => <Needs {...data} />)}
          {awaited(activity, (data) => [
            <Running {...data} />,
            <Targets landings={landings} />,
            <Resuming {...data} />,
          ])}
        </div>
        <aside>
          <Cost />
          {activity.data && <Done {...activity.data} />}
          <FlakyChecks />
          {awaited(useReply("schedules"), (data) => <Schedules {...data} />)}
        </aside>
      </div>
    </>
  );
}

async function loadSurvey(get: Get, preview: (survey: Survey) => void): Promise<Survey> {
  const { gates } = await get("gates");
  const show = (pages: Survey["pages"]): void => preview({ gates, pages, partial: true });
  return { gates, pages: await allPages(get, "needs", {}, show) };
}

function sizeOf(pages: Survey["pages"], lot: Lot): number {
  return sumOf(pages.map(({ lots }) => lots), lot);
}

function Headline({ pages }: Survey): VNode {
  const { overview } = useScene();
  const total = overview.open_gates + sizeOf(pages, "stuck") + queueCards(overview).length;
  if (total === 0) return <h1>Nothing needs you</h1>;
  return <h1>{total === 1 ? "1 thing needs" : `${count(total)} things need`} you</h1>;
}

function Progress({ pages }: Pick<Survey, "pages">): VNode {
  const lots = LOTS.filter((lot) => sizeOf(pages, lot) > 0);
  return (
    <div class="progress">
      <div aria-hidden>
        {lots.map((lot) => <span data-state={lot} style={{ flexGrow: sizeOf(pages, lot) }} />)}
      </div>
      <nav class="row soft" aria-label="States">
        {lots.map((lot) => (
          <a key={lot} class="quiet" href={to("queue", { lot })}>
            {badge(lot, phrase`${<b>{count(sizeOf(pages, lot))}</b>} ${lot}`)}
          </a>
        ))}
      </nav>
    </div>
  );
}

function Needs({ gates, pages, partial }: Survey): VNode {
  const { overview } = useScene();
  const late = gates.filter((gate) => hasTimedOut(gate, overview.now));
  const open = gates.filter((gate) => !late.includes(gate));
  const general = queueCards(overview);
  const needs = pages.flatMap((page) => page.needs).slice(0, MAX_SHOWN_NEEDS);
  const stuck = sizeOf(pages, "stuck");
  const more = (size: number, noun: string, href: string): VNode | false =>
    size > 0 && (
      <p class="note">
        <a href={href}>and {plural(size, noun)}</a>
      </p>
    );
  return (
    <>
      <Section name="Needs you">
        <div class="cards stack">
          {general}
          <GateForms gates={open} />
          {needs.map((need) => needCard(need))}
          {partial && <p class="empty" aria-busy>Looking through older Work…</p>}
          {!partial && general.length + open.length + needs.length === 0 && (
            <p class="empty panel">
              <strong>All clear</strong>
              No question is open, and no Work is stuck.
            </p>
          )}
        </div>
        {more(overview.open_gates - open.length, "more question", to("gates"))}
        {more(stuck - needs.length, "more stuck job", to("queue", { lot: "stuck" }))}
      </Section>
      {late.length > 0 && (
        <Section name="Timed out">
          <div class="cards stack">
            <GateForms gates={late} />
          </div>
        </Section>
      )}
    </>
  );
}
