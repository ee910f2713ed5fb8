/** The Work that matches the filters, and how much of it is in each state. @module */
import type { VNode } from "preact";
import type { WorkState } from "../../../protocol/types/mod.ts";
import { PauseButton } from "../kit/actions.tsx";
import { allPages, type Get, reader, type Replies } from "../kit/api.ts";
import { count, dotted, plural, sumOf } from "../kit/format.ts";
import { badge, prose, workLink } from "../kit/inline.tsx";
import { awaited, Empty, option, Pager, type Row, Table } from "../kit/parts.tsx";
import { adjust, currentRoute, here, type Query, to } from "../kit/route.ts";
import { type Draft, useLoad, useScene } from "../kit/scene.ts";
import { pauseCards } from "./needs.tsx";
import { costText } from "./spending.tsx";

const PAGE_ROWS = 50;
const WIDTHS = ["30%", "112px", "10%", "10%", "76px", "76px", "76px"];

export function QueueView(): VNode {
  const { params, overview: { stats } } = useScene();
  const { lot, worker, pool, key, search } = params;
  const filter = { lot, worker, pool, key, search };
  const query = { ...filter, state: params.state, cursor: params.cursor };
  const list = useLoad((get) => findWork(get, query), Object.values(query));
  const filtered = Object.values(filter).some(Boolean);
  const counts = useLoad(
    async (get) => filtered ? await allPages(get, "counts", filter) : undefined,
    Object.values(filter),
  );
  return (
    <>
      <Tiles pages={filtered ? counts.data : [stats]} />
      <div class="cards stack">{pauseCards(stats)}</div>
      <Toolbar keys={[...new Set(list.data?.work.map((work) => work.key))]} />
      {awaited(list, ({ work, next }) => [
        work.length === 0
          ? <Empty>No Work matches.</Empty>
          : <Table name="work" widths={WIDTHS} rows={work.map(rowOf)} />,
        <Pager next={next} />,
      ])}
    </>
  );
}

/** One request scans only part of a large queue, so this asks until it has a page. */
async function findWork(get: Get, query: Query): Promise<Replies["status"]> {
  let { work, next } = await get("status", query);
  while (next !== undefined && work.length < PAGE_ROWS) {
    const page = await get("status", { ...query, cursor: next });
    [work, next] = [[...work, ...page.work], page.next];
  }
  return { work: work.slice(0, PAGE_ROWS), next: work[PAGE_ROWS]?.position ?? next };
}

function Tiles({ pages }: { pages?: Replies["counts"][] }): VNode {
  const { params, overview: { stats } } = useScene();
  const states = Object.keys(stats.states) as WorkState[];
  const total = (among: WorkState[]): number | undefined =>
    pages && sumOf(pages.map((page) => page.states), ...among);
  return (
    <nav class="counts panel" aria-label="States">
      {[undefined, ...states].map((state) => {
        const value = total(state ? [state] : states);
        return (
          <a
            class={value ? undefined : "none"}
            href={here({ state })}
            aria-current={state === params.state}
          >
            {state ? badge(state) : <span>all</span>}
            <b>{value === undefined ? "…" : count(value)}</b>
          </a>
        );
      })}
    </nav>
  );
}

function Toolbar({ keys }: { keys: string[] }): VNode {
  const { params, overview: { stats } } = useScene();
  const chosen = stats.workers.find(({ name }) => name === params.worker);
  const slots = stats.pools.map((pool) => `pool ${pool.name} ${pool.claims}/${pool.max_claims}`);
  const bound = (name: string): Pick<Draft, "value" | "onInput"> => ({
    value: params[name] ?? "",
    onInput: ({ currentTarget: { value } }) =>
      adjust({ [name]: name === "search" ? value.trimStart() : value }),
  });
  const picker = (name: string, known: { name: string }[]): VNode => {
    const choices = new Set(known.map((one) => one.name).concat(params[name] || []));
    return (
      <select aria-label={name} {...bound(name)}>
        <option value="">Any {name}</option>
        {Array.from(choices, option)}
      </select>
    );
  };
  return (
    <div class="toolbar row">
      <form role="search" onSubmit={openOnlyMatch}>
        <input
          type="search"
          placeholder="Search ids and tasks"
          aria-label="Search ids and tasks"
          data-shortcut="/"
          spellcheck={false}
          {...bound("search")}
        />
      </form>
      {picker("worker", stats.workers)}
      {picker("pool", stats.pools)}
      <input
        type="text"
        list="keys-seen"
        placeholder="Any key"
        aria-label="key"
        {...bound("key")}
      />
      <datalist id="keys-seen">{keys.map((key) => <option value={key} />)}</datalist>
      {params.lot && (
        <a class="button" href={here({ lot: undefined })} title="Remove this filter">
          {params.lot} ×
        </a>
      )}
      {chosen && !chosen.paused && (
        <PauseButton action="pause" worker={chosen.name}>Pause this worker</PauseButton>
      )}
      <span class="soft when">
        {dotted(plural(stats.claims, "Claim"), plural(stats.yields, "yield"), ...slots)}
      </span>
    </div>
  );
}

/** The list on the page may be a keystroke behind, so this asks again. */
async function openOnlyMatch(event: Event): Promise<void> {
  event.preventDefault();
  const { params } = currentRoute();
  const { work } = await findWork(reader(params.at), params).catch(() => ({ work: [] }));
  const [first] = work;
  if (first && (work.length === 1 || first.id === params.search?.trim())) {
    location.assign(to("work", { id: first.id }));
  }
}

function rowOf(work: Replies["status"]["work"][number]): Row {
  const { id, task, worker, key } = work;
  const why = work.reason?.message;
  const cells = {
    Work: [workLink(id), task && <p class="task">{task}</p>],
    State: badge(work.state),
    Worker: <a class="quiet" href={here({ worker })} tabIndex={-1}>{worker}</a>,
    Key: <a class="quiet" href={here({ key })} tabIndex={-1}>{key}</a>,
    ">Priority": work.priority,
    ">Claims": count(work.activations),
    ">Cost": costText(work),
    Reason: why && <div class="clamped soft" title={why}>{prose(why)}</div>,
  };
  return { key: id, cells };
}
