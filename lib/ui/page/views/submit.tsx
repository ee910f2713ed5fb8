/** Hands over a job, a backlog or a drafted plan. A dry run shows what will be submitted. @module */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Submitted } from "../../../api/replies.ts";
import type { AllowKind } from "../../../protocol/types/mod.ts";
import type { Problem } from "../../routes/http.ts";
import { type Body, post, problemOf, type Reply } from "../kit/api.ts";
import { act, performNow } from "../kit/dialog.tsx";
import { count, plural, subjectName } from "../kit/format.ts";
import {
  Await,
  Button,
  Empty,
  type Parent,
  ProblemNote,
  Prose,
  Section,
  WarningText,
  WorkLink,
} from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { takeDraft, useDraft, useLoad, useScene, useWritable } from "../kit/scene.ts";
import { type Box, Drawing } from "./graph.tsx";

/** What is typed into the large field: one task, or the text of a backlog file. */
interface FormProps {
  kind: "job" | "backlog";
  /** Names the draft of that text. */
  draft: string;
  initial?: string;
  workers: string[];
}

type Rehearsal = { reply: Reply<"submit">; problem?: never } | { problem: Problem; reply?: never };

const TYPING_PAUSE_MS = 400;
const MAX_SHOWN_JOBS = 80;
const MAX_FILE_BYTES = 2 ** 20;

/** What a job can be allowed, which would otherwise stop it. */
const ALLOWANCES: Record<AllowKind, string> = {
  tests_changed: "It may change what the existing tests expect",
  no_change: "It may deliver no commit",
  secrets: "It may commit what looks like a secret",
  red_target: "It may start while its target fails the checks",
};

export function SubmitView(): VNode {
  const { plan, backlog } = useScene().params;
  const loaded = useLoad((get) => get("workers"), [], "once");
  const kind = plan ?? backlog ? "backlog" : "job";
  if (!useWritable()) {
    return (
      <Empty>
        <Prose text="Nothing can be changed here. Use `reprise submit`." />
      </Empty>
    );
  }
  return (
    <>
      <header class="title">
        <h1>{plan ? "Plan" : `New ${kind}`}</h1>
        <div class="buttons">
          {kind === "job"
            ? <a href={to("submit", { backlog: 1 })}>Submit a backlog instead</a>
            : <a href={to("submit")}>Submit one job instead</a>}
        </div>
      </header>
      <Await loaded={loaded}>
        {({ workers }) =>
          plan
            ? <Plan key={plan} id={plan} workers={workers} />
            : <Form key={kind} kind={kind} draft={kind} workers={workers} />}
      </Await>
    </>
  );
}

function Plan({ id, workers }: { id: string; workers: string[] }): VNode {
  return (
    <Await loaded={useLoad((get) => get("draft", { id }), [id])}>
      {({ plan }) =>
        plan
          ? (
            <>
              <p class="cause">{plan.summary}</p>
              <Form kind="backlog" draft={`plan ${id}`} initial={plan.yaml} workers={workers} />
            </>
          )
          : (
            <Empty>
              The plan appears here when <WorkLink id={id} /> is done.{" "}
              <Prose text="`reprise run` works the queue." />
            </Empty>
          )}
    </Await>
  );
}

function Form({ kind, draft, initial, workers }: FormProps): VNode {
  const [text, setText] = useDraft(draft, initial);
  const [name, setName] = useDraft(`${draft} file`, "backlog.yaml");
  const [worker, setWorker] = useDraft("worker", workers.includes("task") ? "task" : workers[0]);
  const [land, setLand] = useDraft("land");
  const [approval, setApproval] = useDraft("approval");
  const [via, setVia] = useDraft("via");
  const [allowed, setAllowed] = useDraft(`${draft} allow`);
  const allow = allowed.split(" ").filter(Boolean) as AllowKind[];
  const terms = {
    worker,
    land: land.trim() || undefined,
    via: via && land.trim() ? "pull-request" as const : undefined,
    approval: approval ? true : undefined,
    allow: allow.length > 0 ? allow : undefined,
  };
  const body = kind === "job"
    ? { work: { ...terms, task: text } }
    : { work: terms, file: { name, text } };
  const { reply, problem } = useDryRun(text.trim() === "" ? undefined : body) ?? {};
  const fresh = reply?.work.filter(({ created }) => created) ?? [];

  const submit = (): Promise<void> =>
    performNow(async () => {
      const { work } = await act("submit", body);
      takeDraft(draft);
      // What one job was allowed must not pass to the next unnoticed.
      takeDraft(`${draft} allow`);
      location.assign(kind === "job" ? to("work", { id: work[0]!.id }) : to("queue"));
      return { text: `Submitted ${plural(work.filter(({ created }) => created).length, "job")}` };
    });
  const plan = (): Promise<void> =>
    performNow(async () => {
      const { id, written } = await act("plan", { goal: text, worker });
      takeDraft(draft);
      location.assign(to("submit", { plan: id }));
      return { id, text: `plans it${written ? `, with the new worker file ${written}` : ""}` };
    });
  const open = async (input: HTMLInputElement): Promise<void> => {
    const file = input.files![0]!;
    const isTooLarge = file.size > MAX_FILE_BYTES;
    input.setCustomValidity(isTooLarge ? "This is over 1 MiB. Use reprise submit --file." : "");
    if (!input.reportValidity()) return;
    setName(file.name);
    setText(await file.text());
  };

  return (
    <div class="columns halves">
      <form class="submission" onSubmit={(event) => event.preventDefault()}>
        <Labelled label={kind === "job" ? "Task" : `Backlog, read as ${name}`}>
          <textarea
            class={kind}
            value={text}
            placeholder={kind === "job"
              ? "A title, and then all that the agent must know"
              : "- task: …"}
            spellcheck={kind === "job"}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </Labelled>
        {kind === "backlog" && initial === undefined && (
          <input
            type="file"
            aria-label="Open a file"
            onChange={(event) => open(event.currentTarget)}
          />
        )}
        <div class="pair">
          <Labelled label="Worker">
            <select value={worker} onChange={(event) => setWorker(event.currentTarget.value)}>
              {workers.map((name) => <option key={name} value={name}>{name}</option>)}
            </select>
          </Labelled>
          <Labelled label="Land on">
            <input
              type="text"
              value={land}
              placeholder="a branch, such as main"
              spellcheck={false}
              onInput={(event) => setLand(event.currentTarget.value)}
            />
          </Labelled>
        </div>
        <Tick checked={via !== ""} onChange={(is) => setVia(is ? "yes" : "")}>
          Land through a pull request
        </Tick>
        <Tick checked={approval !== ""} onChange={(is) => setApproval(is ? "yes" : "")}>
          Wait for my approval before landing
        </Tick>
        {(Object.keys(ALLOWANCES) as AllowKind[]).map((name) => (
          <Tick
            checked={allow.includes(name)}
            onChange={(is) => setAllowed(is ? `${allowed} ${name}` : allowed.replace(name, ""))}
          >
            {ALLOWANCES[name]}
          </Tick>
        ))}
        {problem && <ProblemNote problem={problem} />}
        <div class="buttons">
          {kind === "job" && (
            <Button disabled={text.trim() === ""} onClick={plan}>Plan it first</Button>
          )}
          <Button usual disabled={fresh.length === 0} onClick={submit}>
            Submit{fresh.length > 1 && ` ${count(fresh.length)} jobs`}
          </Button>
        </div>
      </form>
      <div>{reply && <Preview {...reply} />}</div>
    </div>
  );
}

function Labelled({ label, children }: { label: string } & Parent): VNode {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

function Tick(
  { checked, onChange, children }: { checked: boolean; onChange(checked: boolean): void } & Parent,
): VNode {
  return (
    <label>
      <input
        type="checkbox"
        checked={checked}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />{" "}
      {children}
    </label>
  );
}

/** What the library makes of exactly this submission. There is nothing while a person is typing. */
function useDryRun(body: Body<"submit"> | undefined): Rehearsal | undefined {
  const asked = JSON.stringify(body);
  const [last, setLast] = useState<{ asked: string; rehearsal: Rehearsal }>();
  useEffect(() => {
    if (body === undefined) return;
    let isCurrent = true;
    const timer = setTimeout(async () => {
      const rehearsal = await post("submit", { ...body, dry_run: true })
        .then((reply) => ({ reply }), (error) => ({ problem: problemOf(error) }));
      if (isCurrent) setLast({ asked, rehearsal });
    }, TYPING_PAUSE_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [asked]);
  return last?.asked === asked ? last?.rehearsal : undefined;
}

function Preview({ work, left_out, warnings }: Reply<"submit">): VNode {
  const shown = work.slice(0, MAX_SHOWN_JOBS);
  const boxes = new Map(
    shown.map((
      job,
    ): [string, Box] => [job.id, { id: job.id, label: job.id, detail: titleOf(job) }]),
  );
  const edges = shown.flatMap(({ id, after = [] }) =>
    after.filter((from) => typeof from === "string").filter((from) => boxes.has(from))
      .map((from) => ({ from, to: id, kind: "after" as const }))
  );
  const reasons = Map.groupBy(left_out, ({ reason }) => reason);
  return (
    <Section
      name="What will be submitted"
      aside={work.length > shown.length && `the first ${shown.length} of ${count(work.length)}`}
    >
      {warnings.map((warning) => (
        <div class="notice">
          <WarningText warning={warning} />
        </div>
      ))}
      {edges.length > 0 && <Drawing boxes={boxes} edges={edges} />}
      <ul class="list panel">
        {shown.map((job) => (
          <li key={job.id}>
            <span class="id">{job.id}</span>
            <p class="task">{titleOf(job)}</p>
            <small>
              {job.created ? termsOf(job) : "is in the queue already, and stays as it is"}
            </small>
          </li>
        ))}
        {Array.from(
          reasons,
          ([reason, { length }]) => <li class="soft">Left out: {count(length)} {reason}</li>,
        )}
      </ul>
    </Section>
  );
}

function titleOf({ payload }: Submitted): string {
  const { task } = (payload ?? {}) as { task?: unknown };
  return typeof task === "string" ? task.trim().split("\n")[0]! : JSON.stringify(payload);
}

function termsOf({ worker, after = [], land, via, approval, allow }: Submitted): string {
  const names = after.map((edge) => typeof edge === "string" ? edge : subjectName(edge));
  return [
    worker,
    names.length > 0 && `after ${names.join(", ")}`,
    land ? `lands on ${land}${approval ? " once approved" : ""}` : "lands nowhere",
    via && "through a pull request",
    allow && `is allowed ${allow.join(", ")}`,
  ].filter(Boolean).join(" · ");
}
