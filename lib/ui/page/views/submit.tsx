/** Hands over a job, a backlog or a drafted plan. A dry run shows what will be submitted. @module */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Submitted } from "../../../api/replies.ts";
import type { AllowKind } from "../../../protocol/types/mod.ts";
import { type Body, post, problemOf, type Reply } from "../kit/api.ts";
import { act, type Outcome, performNow } from "../kit/dialog.tsx";
import { count, dotted, plural, subjectName } from "../kit/format.ts";
import { prose, workLink } from "../kit/inline.tsx";
import { awaited, Button, Empty, Input, ProblemNote, Section, warningText } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import {
  type Loaded,
  takeDraft,
  useDrafts,
  useReply,
  useScene,
  useWritable,
} from "../kit/scene.ts";
import { Drawing } from "./graph.tsx";

/** What is typed into the large field: one task, or the text of a backlog file. */
interface FormProps {
  kind: "job" | "backlog";
  /** Names the drafts that belong to that text. */
  name: string;
  initial?: string;
  workers: string[];
}

const TYPING_PAUSE_MS = 400;
const MAX_SHOWN_JOBS = 80;
const MAX_FILE_BYTES = 2 ** 20;
const PLACEHOLDERS = {
  job: "A title, and then all that the agent must know",
  backlog: "- task: …",
};

/** What a job can be allowed, which would otherwise stop it. */
const ALLOWANCES: Record<AllowKind, string> = {
  tests_changed: "It may change what the existing tests expect",
  no_change: "It may deliver no commit",
  secrets: "It may commit what looks like a secret",
  red_target: "It may start while its target fails the checks",
};

export function SubmitView(): VNode {
  const { plan, backlog } = useScene().params;
  const loaded = useReply("workers", {}, "once");
  const kind = plan ?? backlog ? "backlog" : "job";
  if (!useWritable()) {
    return <Empty>{prose("Nothing can be changed here. Use `reprise submit`.")}</Empty>;
  }
  return (
    <>
      <header class="title row">
        <h1>{plan ? "Plan" : `New ${kind}`}</h1>
        <div class="buttons">
          {kind === "job"
            ? <a href={to("submit", { backlog: 1 })}>Submit a backlog instead</a>
            : <a href={to("submit")}>Submit one job instead</a>}
        </div>
      </header>
      {awaited(loaded, ({ workers }) =>
        plan
          ? <Plan key={plan} id={plan} workers={workers} />
          : <Form key={kind} kind={kind} name={kind} workers={workers} />)}
    </>
  );
}

function Plan({ id, workers }: { id: string; workers: string[] }): VNode {
  const advice = prose("`reprise run` works the queue.");
  return awaited(useReply("draft", { id }), ({ plan }) => {
    if (!plan) return <Empty>The plan appears here when {workLink(id)} is done. {advice}</Empty>;
    return [
      <p class="cause">{plan.summary}</p>,
      <Form kind="backlog" name={`plan ${id}`} initial={plan.yaml} workers={workers} />,
    ];
  });
}

function Form({ kind, name, initial, workers }: FormProps): VNode {
  const draft = useDrafts();
  const text = draft(name, initial);
  const file = draft(`${name} file`, "backlog.yaml");
  const worker = draft("worker", workers.includes("task") ? "task" : workers[0]);
  const [land, via, approval] = [draft("land"), draft("via"), draft("approval")];
  const allowances = Object.keys(ALLOWANCES) as AllowKind[];
  const allow = allowances.filter((what) => draft(`${name} ${what}`).value);
  const terms = {
    worker: worker.value,
    land: land.value.trim() || undefined,
    via: via.value && land.value.trim() ? "pull-request" as const : undefined,
    approval: approval.value ? true : undefined,
    allow: allow.length > 0 ? allow : undefined,
  };
  const isJob = kind === "job";
  const isEmpty = text.value.trim() === "";
  const body = isJob
    ? { work: { ...terms, task: text.value } }
    : { work: terms, file: { name: file.value, text: text.value } };
  const { data: reply, problem } = useDryRun(isEmpty ? undefined : body);
  const fresh = reply?.work.filter(({ created }) => created) ?? [];

  async function submit(): Promise<Outcome> {
    const { work } = await act("submit", body);
    takeDraft(name);
    // What one job was allowed must not pass to the next unnoticed.
    for (const what of allowances) takeDraft(`${name} ${what}`);
    location.assign(isJob ? to("work", { id: work[0]!.id }) : to("queue"));
    return { text: `Submitted ${plural(work.filter(({ created }) => created).length, "job")}` };
  }

  async function plan(): Promise<Outcome> {
    const { id, written } = await act("plan", { goal: text.value, worker: worker.value });
    takeDraft(name);
    location.assign(to("submit", { plan: id }));
    return { id, text: `plans it${written ? `, with the new worker file ${written}` : ""}` };
  }

  async function open(
    { currentTarget: input }: { currentTarget: HTMLInputElement },
  ): Promise<void> {
    const chosen = input.files![0]!;
    const isTooLarge = chosen.size > MAX_FILE_BYTES;
    input.setCustomValidity(isTooLarge ? "This is over 1 MiB. Use reprise submit --file." : "");
    if (!input.reportValidity()) return;
    file.set(chosen.name);
    text.set(await chosen.text());
  }

  const label = isJob ? "Task" : `Backlog, read as ${file.value}`;
  return (
    <div class="columns halves">
      <form class="submission stack" onSubmit={(event) => event.preventDefault()}>
        <Input
          label={label}
          kind={isJob ? "text" : "code"}
          placeholder={PLACEHOLDERS[kind]}
          draft={text}
        />
        {!isJob && initial === undefined && (
          <input type="file" aria-label="Open a file" onChange={open} />
        )}
        <div class="pair">
          <Input label="Worker" kind={workers} draft={worker} />
          <Input label="Land on" kind="line" placeholder="a branch, such as main" draft={land} />
        </div>
        <Input label="Land through a pull request" kind="tick" draft={via} />
        <Input label="Wait for my approval before landing" kind="tick" draft={approval} />
        {allowances.map((what) => (
          <Input label={ALLOWANCES[what]} kind="tick" draft={draft(`${name} ${what}`)} />
        ))}
        {problem && <ProblemNote problem={problem} />}
        <div class="buttons">
          {isJob && (
            <Button disabled={isEmpty} onClick={() => performNow(plan)}>Plan it first</Button>
          )}
          <Button usual disabled={fresh.length === 0} onClick={() => performNow(submit)}>
            Submit{fresh.length > 1 && ` ${count(fresh.length)} jobs`}
          </Button>
        </div>
      </form>
      <div>{reply && <Preview {...reply} />}</div>
    </div>
  );
}

/** What the library makes of exactly this submission. There is nothing while a person is typing. */
function useDryRun(body: Body<"submit"> | undefined): Loaded<Reply<"submit">> {
  const asked = JSON.stringify(body);
  const [last, setLast] = useState<Loaded<Reply<"submit">> & { asked?: string }>({});
  useEffect(() => {
    if (body === undefined) return;
    let isCurrent = true;
    const timer = setTimeout(async () => {
      const outcome = await post("submit", { ...body, dry_run: true })
        .then((data) => ({ data }), (error) => ({ problem: problemOf(error) }));
      if (isCurrent) setLast({ asked, ...outcome });
    }, TYPING_PAUSE_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [asked]);
  return last.asked === asked ? last : {};
}

function Preview({ work, left_out, warnings }: Reply<"submit">): VNode {
  const shown = work.slice(0, MAX_SHOWN_JOBS);
  const boxes = shown.map((job) => ({ id: job.id, detail: titleOf(job) }));
  const edges = shown.flatMap(({ id: to, after = [] }) =>
    after.flatMap((edge) => shown.filter(({ id }) => id === edge))
      .map(({ id: from }) => ({ from, to, kind: "after" as const }))
  );
  const reasons = [...Map.groupBy(left_out, ({ reason }) => reason)];
  const extent = work.length > shown.length && `the first ${shown.length} of ${count(work.length)}`;
  return (
    <Section name="What will be submitted" aside={extent}>
      {warnings.map((warning) => <div class="notice">{warningText(warning)}</div>)}
      {edges.length > 0 && <Drawing boxes={boxes} edges={edges} />}
      <ul class="list panel">
        {shown.map((job) => (
          <li key={job.id}>
            <span class="id">{job.id}</span>
            <p class="task">{titleOf(job)}</p>
            <small>{termsOf(job)}</small>
          </li>
        ))}
        {reasons.map(([why, { length }]) => <li class="soft">Left out: {count(length)} {why}</li>)}
      </ul>
    </Section>
  );
}

function titleOf({ payload }: Submitted): string {
  const { task } = (payload ?? {}) as { task?: unknown };
  return typeof task === "string" ? task.trim().split("\n")[0]! : JSON.stringify(payload);
}

function termsOf({ created, worker, after = [], land, via, approval, allow }: Submitted): string {
  if (!created) return "is in the queue already, and stays as it is";
  const names = after.map((edge) => typeof edge === "string" ? edge : subjectName(edge));
  return dotted(
    worker,
    names.length > 0 && `after ${names.join(", ")}`,
    land ? `lands on ${land}${approval ? " once approved" : ""}` : "lands nowhere",
    via && "through a pull request",
    allow && `is allowed ${allow.join(", ")}`,
  );
}
