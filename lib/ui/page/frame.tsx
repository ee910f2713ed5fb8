/** What surrounds every view: the tabs, how fresh the data is, the past, and the keys. @module */
import type { VNode } from "preact";
import type { Problem } from "../routes/http.ts";
import type { Overview } from "../routes/overview.ts";
import { count, dotted, duration } from "./kit/format.ts";
import { badge, commitLink, tag, time } from "./kit/inline.tsx";
import { fact, ProblemNote } from "./kit/parts.tsx";
import { adjust, here, type Route, to } from "./kit/route.ts";
import type { Poll } from "./kit/scene.ts";

/** Each tab, and the views that count as its own. It leads to the first. */
const TABS = {
  Overview: ["overview", "gates"],
  Queue: ["queue", "work"],
  Review: ["review"],
  Graph: ["graph"],
  Shares: ["shares"],
  Ledger: ["ledger", "commit"],
};

/** The server reads a remote every five seconds, so an older reading means that one hangs. */
const MAX_READING_AGE_MS = 9_000;

export function Frame({ route, overview, failure }: { route: Route } & Poll): VNode {
  // The first reading of a long ledger takes its time, and that is no fault.
  const starting = overview === undefined && failure?.code === "server_silent";
  const problem = starting ? undefined : failure ?? overview?.error ?? lateness(overview);
  const freshness = overview?.at ? badge("waiting", "past") : badge("done", "live");
  return (
    <>
      <header class="top">
        <a class="brand" href={to("overview")}>
          <img src="/assets/icon.svg" alt="Reprise" width={22} height={22} />
          <strong>{overview?.name ?? "Reprise"}</strong>
        </a>
        <Tabs view={route.view} gates={overview?.open_gates ?? 0} />
        <span class="where soft one-line">{dotted(overview?.remote, overview?.branch)}</span>
        {overview?.read_only && tag("read-only")}
        <span role="status" title={overview?.checked_at && `Last read at ${overview.checked_at}`}>
          {problem ? badge("failed", "stale") : overview && freshness}
        </span>
        {overview && !overview.read_only && !route.params.at && (
          <a class="button" href={to("submit")} data-shortcut="c">New job</a>
        )}
        <button type="button" class="key" popovertarget="keys" aria-label="Keyboard shortcuts">
          ?
        </button>
      </header>
      <div class="banners">
        {route.params.at && <Past overview={failure ? undefined : overview} />}
        {problem && (
          <ProblemNote problem={problem}>
            {overview?.head && "This is the last state that was verified."}
          </ProblemNote>
        )}
      </div>
      <aside id="keys" popover="auto">
        <dl>{KEYS.map(([key, text]) => fact(<kbd>{key}</kbd>, text))}</dl>
      </aside>
    </>
  );
}

function lateness(overview: Overview | undefined): Problem | undefined {
  if (overview?.checked_at === undefined || overview.at !== undefined) return undefined;
  const { checked_at, now } = overview;
  if (Date.parse(now) - Date.parse(checked_at) <= MAX_READING_AGE_MS) return undefined;
  const message = `The queue was last read ${duration(checked_at, now)} ago`;
  return { code: "remote_silent", message };
}

function Tabs({ view, gates }: { view: string; gates: number }): VNode {
  return (
    <nav aria-label="Views">
      {Object.entries(TABS).map(([label, views], index) => (
        <a
          href={to(views[0]!)}
          data-shortcut={index + 1}
          aria-current={views.includes(view) && "page"}
        >
          {label}
          {views.includes("gates") && gates > 0 && (
            <span class="pill" title="Gates that wait for an answer">
              {gates > 999 ? "999+" : gates}
            </span>
          )}
        </a>
      ))}
    </nav>
  );
}

function Past({ overview }: { overview: Overview | undefined }): VNode {
  const { at, commits = 0 } = overview ?? {};
  const within = (number: number): string | undefined =>
    number >= 1 && number <= commits ? here({ at: `q${number}` }) : undefined;
  return (
    <div class="past row">
      {at && (
        <>
          <span>As it was after {commitLink(at.id)} of {count(commits)}, {time(at.at)}</span>
          <a class="button" href={within(at.number - 1)} data-shortcut="[">← Earlier</a>
          <input
            type="range"
            min={1}
            max={commits}
            defaultValue={at.number}
            ref={(slider) => {
              // A poll must not pull the knob from under a pointer that is dragging it.
              if (slider && !slider.matches(":active")) slider.value = `${at.number}`;
            }}
            aria-label="Queue commit"
            onChange={(event) => adjust({ at: `q${event.currentTarget.value}` })}
          />
          <a class="button" href={within(at.number + 1)} data-shortcut="]">Later →</a>
        </>
      )}
      <a class="button" href={here({ at: undefined })} data-shortcut="n">Back to now</a>
    </div>
  );
}

/** What the help lists. */
const KEYS = [
  ["1 – 6", "Go to a view"],
  ["/", "In the queue: search ids and tasks"],
  ["c", "Hand over a new job"],
  ["j, k", "Next row, previous row"],
  ["Enter", "Open the row"],
  ["a, s, r", "In the review: approve, send back, revert"],
  ["Ctrl Enter", "Confirm a dialog"],
  ["[, ]", "In the past: one commit earlier, later"],
  ["n", "Back to now"],
  ["Esc", "Leave a field"],
  ["?", "Show these keys"],
];

const FIELDS = "textarea, select, input:not([type=range])";
const STOPS = "a[href], summary, input, [tabindex]";

/** Presses or focuses what a key stands for, unless it is meant for a field or a dialog. */
export function onKey(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.metaKey || event.ctrlKey !== event.altKey || !(target instanceof Element)) return;
  if (document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLElement && target.matches(FIELDS)) {
    if (key !== "Escape") return;
    target.blur();
  } else if (key === "?") document.getElementById("keys")?.togglePopover();
  else if (!press(key)) {
    if (key !== "j" && key !== "k") return;
    moveFocus(key === "j" ? 1 : -1);
  }
  event.preventDefault();
}

function press(key: string): boolean {
  const control = document.querySelector<HTMLElement>(`[data-shortcut="${CSS.escape(key)}"]`);
  if (control instanceof HTMLInputElement) {
    control.select();
    control.focus();
  } else control?.click();
  return control !== null;
}

function moveFocus(step: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const index = rows.findIndex((row) => row.contains(document.activeElement));
  const row = rows[index < 0 ? 0 : index + step];
  if (row === undefined) return;
  const stop = row.matches(STOPS) ? row : row.querySelector<HTMLElement>(STOPS);
  if (stop === null) row.tabIndex = -1;
  (stop ?? row).focus();
}

/** The first click of two may remove a card, and the second would press the next card's button. */
export function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target as Element).closest("button.button")) return;
  event.preventDefault();
  event.stopPropagation();
}
