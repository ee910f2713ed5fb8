/** The Work that matches the filters, and how much of it is in each state. @module */
import type { VNode } from "preact";
import type { WorkState } from "../../../protocol/types/mod.ts";
import type { Replies } from "../../routes/routes.ts";
import { PauseButton } from "../kit/actions.tsx";
import { allPages, type Get, reader } from "../kit/api.ts";
import { count, plural, sumOf } from "../kit/format.ts";
import { Await, Badge, Empty, Pager, Prose, Table, WorkLink } from "../kit/parts.tsx";
import { adjust, currentRoute, here, type Query, to } from "../kit/route.ts";
import { useLoad, useScene } from "../kit/scene.ts";
import { PauseCard, pausesOf } from "./needs.tsx";
import { costText } from "./spending.tsx";

const PAGE_ROWS = 50;
const HEADINGS = ["Work", "State", "Worker", "Key", ">Priority", ">Claims", ">Cost", "Reason"];

export function QueueView(): VNode {
  const { params: { state, lot, worker, pool, key, search, cursor }, overview: { stats } } =
    useScene();
  const filter = { lot, worker, pool, key, search };
  const inputs = Object.values(filter);
  const filtered = inputs.some(Boolean);
  const list = useLoad((get) => findWork(get, { ...filter, state, cursor }), [
    ...inputs,
    state,
    cursor,
  ]);
  const counts = useLoad(
    async (get) => filtered ? await allPages(get, "counts", filter) : [],
    inputs,
  );
  const pages = filtered ? counts.data : [{ states: stats.states }];
  return (
    <>
      <Tiles pages={pages?.length ? pages : undefined} />
      <div class="cards">
        {pausesOf(stats).map((pause) => <PauseCard key={pause.subject} {...pause} />)}
      </div>
      <Toolbar keys={[...new Set(list.data?.work.map((work) => work.key))]} />
      <Await loaded={list}>
        {({ work, next }) => (
          <>
            {work.length === 0
              ? <Empty>No Work matches.</Empty>
              : (
                <Table name="work" headings={HEADINGS}>
                  {work.map((one) => <Row key={one.id} work={one} />)}
                </Table>
              )}
            <Pager next={next} />
          </>
        )}
      </Await>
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
            {state ? <Badge state={state} /> : <span>all</span>}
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
  const slots = stats.pools.map(({ name, claims, max_claims }) =>
    `pool ${name} ${claims}/${max_claims}`
  );
  return (
    <div class="toolbar">
      <form
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          openOnlyMatch();
        }}
      >
        <input
          type="search"
          value={params.search ?? ""}
          placeholder="Search ids and tasks"
          aria-label="Search ids and tasks"
          data-shortcut="/"
          spellcheck={false}
          onInput={(event) => adjust({ search: event.currentTarget.value.trimStart() })}
        />
      </form>
      <Picker name="worker" choices={stats.workers.map(({ name }) => name)} />
      <Picker name="pool" choices={stats.pools.map(({ name }) => name)} />
      <input
        type="text"
        list="keys-seen"
        value={params.key ?? ""}
        placeholder="Any key"
        aria-label="key"
        onInput={(event) => adjust({ key: event.currentTarget.value })}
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
        {[plural(stats.claims, "Claim"), plural(stats.yields, "yield"), ...slots].join(" · ")}
      </span>
    </div>
  );
}

/** The list on the page may be a keystroke behind, so this asks again. */
async function openOnlyMatch(): Promise<void> {
  const { params } = currentRoute();
  const { work } = await findWork(reader(params.at), params).catch(() => ({ work: [] }));
  const [first] = work;
  if (first && (work.length === 1 || first.id === params.search?.trim())) {
    location.assign(to("work", { id: first.id }));
  }
}

function Picker({ name, choices }: { name: "worker" | "pool"; choices: string[] }): VNode {
  const chosen = useScene().params[name];
  return (
    <select
      aria-label={name}
      value={chosen ?? ""}
      onChange={(event) => adjust({ [name]: event.currentTarget.value })}
    >
      <option value="">Any {name}</option>
      {[...new Set(chosen ? [...choices, chosen] : choices)].map((choice) => (
        <option key={choice} value={choice}>{choice}</option>
      ))}
    </select>
  );
}

function Row({ work }: { work: Replies["status"]["work"][number] }): VNode {
  const { id, task, state, worker, key, priority, activations, reason } = work;
  return (
    <tr data-row>
      <td>
        <WorkLink id={id} />
        {task && <p class="task">{task}</p>}
      </td>
      <td>
        <Badge state={state} />
      </td>
      <td>
        <a class="quiet" href={here({ worker })} tabIndex={-1}>{worker}</a>
      </td>
      <td>
        <a class="quiet" href={here({ key })} tabIndex={-1}>{key}</a>
      </td>
      <td class="number">{priority}</td>
      <td class="number">{count(activations)}</td>
      <td class="number">{costText(work)}</td>
      <td class="soft" title={reason?.message}>
        {reason && (
          <div class="clamped">
            <Prose text={reason.message} />
          </div>
        )}
      </td>
    </tr>
  );
}
