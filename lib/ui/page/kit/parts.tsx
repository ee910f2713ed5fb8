/** The blocks that every view is made of. @module */
import type { ComponentChild, ComponentChildren, ComponentProps, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Problem } from "../../routes/http.ts";
import { asPrinted, plural } from "./format.ts";
import { code, prose, soft } from "./inline.tsx";
import { currentRoute, here } from "./route.ts";
import type { Draft, Loaded } from "./scene.ts";

export interface Parent {
  children?: ComponentChildren;
}

/** As the library's methods give them. */
export type Warning = string | { message: string; hint?: string };

const EXCERPT_LINES = 6;
/** Test runners end with their totals, so what went wrong is further up. */
const FAILURE = /^\s*(not ok|✖|✗|×|●|(--- )?FAIL|E {3}|\w*error\b)|\bFAILED\b/i;

/** A button that looks like a link. */
export function LinkButton(props: ComponentProps<"button">): VNode {
  return <button type="button" class="link" {...props} />;
}

/** A button, which stands out if it is the usual one to press. */
export function Button({ usual, ...props }: { usual?: boolean } & ComponentProps<"button">): VNode {
  return <button type="button" class={usual ? "button primary" : "button"} {...props} />;
}

export function ProblemNote({ problem, children }: { problem: Problem } & Parent): VNode {
  return (
    <div class="problem" role="alert">
      <p>{code(problem.code)} {problem.message}</p>
      {hintOf(problem)}
      {children && <p class="soft">{children}</p>}
    </div>
  );
}

export function warningText(warning: Warning): ComponentChildren {
  return typeof warning === "string" ? prose(warning) : [prose(warning.message), hintOf(warning)];
}

function hintOf({ hint }: { hint?: string }): ComponentChild {
  return hint && <p class="soft">hint: {prose(hint)}</p>;
}

/** A few lines of output, from its first failure or else from its end. The rest can be unfolded. */
export function Excerpt({ output }: { output: string }): VNode {
  const [whole, setWhole] = useState(false);
  const lines = asPrinted(output).trimEnd().split("\n");
  const folded = whole ? 0 : Math.max(0, lines.length - EXCERPT_LINES);
  const failure = lines.findIndex((line) => FAILURE.test(line));
  const start = failure < 0 ? folded : Math.min(failure, folded);
  return (
    <>
      <pre class="output panel">{lines.slice(start, start + lines.length - folded).join("\n")}</pre>
      {folded > 0 && (
        <LinkButton onClick={() => setWhole(true)}>Show {plural(folded, "more line")}</LinkButton>
      )}
    </>
  );
}

/** Draws data once it is there. A failure to reload it is shown above what was loaded before. */
export function awaited<Data>(
  { data, problem }: Loaded<Data>,
  draw: (data: Data) => ComponentChildren,
): VNode {
  // The frame reports a server that is gone, once for the whole page.
  const shown = problem?.code === "server_gone" ? undefined : problem;
  return (
    <>
      {shown && <ProblemNote problem={shown} />}
      {data !== undefined ? draw(data) : !shown && <p class="empty" aria-busy>Loading…</p>}
    </>
  );
}

export function Empty({ children }: Parent): VNode {
  return <p class="empty">{children}</p>;
}

export interface SectionProps extends Parent {
  name: string;
  aside?: ComponentChildren;
}

export function Section({ name, aside, children }: SectionProps): VNode {
  return (
    <section aria-label={name}>
      <header class="heading">
        <h2>{name}</h2>
        {soft(aside)}
      </header>
      {children}
    </section>
  );
}

/** A section that is one list. */
export function List({ children, ...heading }: SectionProps): VNode {
  return (
    <Section {...heading}>
      <ul class="list panel">{children}</ul>
    </Section>
  );
}

/** A row of a `dl`. */
export function fact(label: ComponentChild, value: ComponentChildren): ComponentChildren {
  return [<dt>{label}</dt>, <dd>{value}</dd>];
}

/** The rows of a `dl`, by their labels. One with no value is left out. */
export function facts(values: Record<string, ComponentChildren>): ComponentChildren {
  return Object.entries(values).map(([label, value]) => value ? fact(label, value) : null);
}

/** A row of a table. */
export interface Row {
  key?: string;
  /** Whether it heads the rows after it, and so is no stop for the keys. */
  group?: boolean;
  /** By their headings. One that starts with `>` is set to the right. */
  cells: Record<string, ComponentChildren>;
}

/** There must be a row, since the first gives the headings. A column with no width takes the rest. */
export function Table(
  { name, rows, widths }: { name: string; rows: Row[]; widths: string[] },
): VNode {
  const headings = Object.keys(rows[0]!.cells);
  const classOf = (heading: string): string | undefined =>
    heading.startsWith(">") ? "number" : undefined;
  const head = headings.map((one, index) => (
    <th scope="col" class={classOf(one)} style={{ width: widths[index] }}>
      {one.replace(">", "")}
    </th>
  ));
  return (
    <div class="panel">
      <table class={name}>
        <thead>
          <tr>{head}</tr>
        </thead>
        <tbody>
          {rows.map(({ key, group, cells }) => (
            <tr key={key} class={group ? "group" : undefined} data-row={group ? undefined : true}>
              {headings.map((heading) => <td class={classOf(heading)}>{cells[heading]}</td>)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Pager(
  { next, first = "Newest", onward = "Older" }: { next?: number; first?: string; onward?: string },
): VNode {
  return (
    <nav class="pager row" aria-label="Pages">
      {currentRoute().params.cursor && <a class="button" href={here({})}>← {first}</a>}
      {next && <a class="button" href={here({ cursor: next })} rel="next">{onward} →</a>}
    </nav>
  );
}

/** Something to type, tick or choose. */
export interface Field {
  label: ComponentChild;
  /** A list is of the choices. */
  kind: keyof typeof INPUT_TYPES | "text" | "code" | "tick" | string[];
  required?: boolean;
  placeholder?: string;
}

const INPUT_TYPES = {
  line: { type: "text", spellcheck: false },
  count: { type: "number", min: 1 },
  amount: { type: "number", min: 0.01, step: "any" },
} as const;

/** A field with its label. The draft of a tick is empty unless it is ticked. */
export function Input({ label, kind, draft, ...attributes }: Field & { draft: Draft }): VNode {
  const { value, set, onInput } = draft;
  if (kind === "tick") {
    return (
      <label>
        <input type="checkbox" checked={!!value} onChange={() => set(value ? "" : "yes")} /> {label}
      </label>
    );
  }
  const shared = { ...attributes, value, onInput };
  return (
    <label class="field stack">
      <span>{label}</span>
      {Array.isArray(kind)
        ? <select {...shared}>{kind.map(option)}</select>
        : kind === "text" || kind === "code"
        ? <textarea {...shared} class={kind} spellcheck={kind === "text"} />
        : <input {...shared} {...INPUT_TYPES[kind]} />}
    </label>
  );
}

export function option(choice: string): VNode {
  return <option key={choice} value={choice}>{choice}</option>;
}
