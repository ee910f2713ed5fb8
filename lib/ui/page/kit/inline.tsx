/** What can stand in a line of text. Given nothing to name, a piece draws nothing. @module */
import type { ComponentChild, ComponentChildren, VNode } from "preact";
import type { Pull } from "../../../protocol/types/mod.ts";
import { duration, localTime } from "./format.ts";
import { to } from "./route.ts";
import { useScene } from "./scene.ts";

const SHORT_OID_CHARS = 10;
const TIMESTAMP = /(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)/;

/** The tag of a template that has elements in it, as in phrase`landed as ${oid(commit)}`. */
export function phrase(words: TemplateStringsArray, ...pieces: ComponentChildren[]): VNode {
  return <>{words.flatMap((text, index) => [text, pieces[index]])}</>;
}

export function soft(text: ComponentChildren): VNode {
  return <span class="soft">{text}</span>;
}

export function code(text: string | undefined): ComponentChild {
  return text && <code>{text}</code>;
}

export function quote(text: string | undefined): ComponentChild {
  return text && <q>{text}</q>;
}

/** A command to copy, which one click selects. */
export function shell(command: string | undefined): ComponentChild {
  return command && <code class="command">{command}</code>;
}

export function oid(id: string | undefined): ComponentChild {
  return id && <code title={id}>{id.slice(0, SHORT_OID_CHARS)}</code>;
}

/** Text after a dot that has the colour of a state. */
export function badge(state: string, text: ComponentChildren = state): VNode {
  return <span class="badge" data-state={state}>{text}</span>;
}

/** A label in the colour of a state. The default is that of what it stands in. */
export function tag(text: string, state?: string): VNode {
  return <span class="tag" data-state={state}>{text}</span>;
}

export function workLink(id: string | undefined): ComponentChild {
  return id && <a class="id" href={to("work", { id })}>{id}</a>;
}

export function commitLink(id: string): VNode {
  const [short] = id.split("-");
  return <a class="id" href={to("commit", { id: short })} title={id}>{short}</a>;
}

/** The address is a forge's word, so it becomes a link only if it is one to a web page. */
export function pullLink({ number, url }: Pull): VNode {
  const href = /^https?:\/\//.test(url ?? "") ? url : undefined;
  return <a href={href} target="_blank" rel="noreferrer">pull request #{number}</a>;
}

export function time(at: string | undefined): ComponentChild {
  return at && <time dateTime={at} title={at}>{localTime(at)}</time>;
}

/** A time as its distance from the moment that is being shown. */
export function ago(at: string | undefined): ComponentChild {
  return at && <Ago at={at} />;
}

function Ago({ at }: { at: string }): VNode {
  const { now } = useScene().overview;
  const text = at <= now ? `${duration(at, now)} ago` : `in ${duration(now, at)}`;
  return <time dateTime={at} title={localTime(at)}>{text}</time>;
}

/** A message of Reprise's own, with its commands set as code and its times made local. */
export function prose(text = ""): ComponentChildren {
  return text.split(/`([^`\n]+)`/).map((part, index) => index % 2 ? code(part) : withTimes(part));
}

function withTimes(text: string): ComponentChildren {
  return text.split(TIMESTAMP).map((part, index) =>
    index % 2 && !Number.isNaN(Date.parse(part)) ? time(part) : part
  );
}
