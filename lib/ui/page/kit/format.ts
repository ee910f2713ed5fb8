/** Numbers, times, names and what agents wrote, as text. @module */
import { type ComponentChildren, options } from "preact";
import type { ForgeSubject } from "../../../protocol/types/mod.ts";
import type { ActiveWork } from "../../routes/overview.ts";

const NUMBER = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CURRENCY = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const TIME = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

export function count(value: number): string {
  return NUMBER.format(value);
}

export function compact(value: number): string {
  return COMPACT.format(value);
}

export function dollars(amount: number): string {
  return amount > 0 && amount < 0.005 ? "< $0.01" : CURRENCY.format(amount);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

type Texts = (string | false | 0 | undefined)[];

/** Joins those of the texts that are there. */
export function joined(separator: string, ...texts: Texts): string {
  return texts.filter(Boolean).join(separator);
}

export function dotted(...texts: Texts): string {
  return joined(" · ", ...texts);
}

/** Adds up counts that have the same name. */
export function sumOf<Name extends string>(
  all: Partial<Record<Name, number>>[],
  ...names: Name[]
): number {
  return all.flatMap((counts) => names.map((name) => counts[name] ?? 0)).reduce((a, b) => a + b, 0);
}

/** In the browser's time zone, with the year first. */
export function localTime(at: string): string {
  return TIME.format(new Date(at));
}

export function duration(from: string, until: string): string {
  return span(Math.max(0, Date.parse(until) - Date.parse(from)));
}

export function span(ms: number): string {
  const seconds = ms / 1000;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3_600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${(seconds / 3_600).toFixed(1)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

/** The start of a text, which never ends in half a character. */
export function startOf(text: string, maxChars: number): string {
  return text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, "");
}

/** Shortens text in its middle, since ids often differ only at their end. */
export function abridged(text: string, maxChars: number): string {
  const chars = [...text];
  if (chars.length <= maxChars) return text;
  const tail = Math.floor(maxChars / 2);
  return [...chars.slice(0, maxChars - tail - 1), "…", ...chars.slice(-tail)].join("");
}

/** A reason may end with the command that mends it, which the page gives apart. */
export function withoutCommand(message: string): string {
  return message.replace(/(;|, and) `reprise [^`]*` [a-z ]+$/, "");
}

/** Where the commits of done Work are. */
export function whereabouts({ branch, landed, reverted }: ActiveWork): string {
  if (reverted) return "reverted";
  return landed ? `landed on ${landed.branch}` : `on ${branch}, not landed`;
}

export function subjectName({ kind, repository = "", number }: ForgeSubject): string {
  return `${kind.replace("_", " ")} ${repository}#${number}`;
}

/** Output as a terminal leaves it, where a carriage return lets a line be written anew. */
export function asPrinted(output: string): string {
  return output.split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

/** Controls, and the marks that could make an agent's text read in another order. */
const HIDDEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** From now on, hidden characters are spelled out in every element's text and tooltip. */
export function spellOutHiddenCharacters(): void {
  options.vnode = ({ props }) => {
    const shown: { children?: ComponentChildren; title?: ComponentChildren } = props;
    if (shown.children !== undefined) shown.children = spelledOut(shown.children);
    if (shown.title !== undefined) shown.title = spelledOut(shown.title);
  };
}

function spelledOut(child: ComponentChildren): ComponentChildren {
  if (Array.isArray(child)) return child.map(spelledOut);
  if (typeof child !== "string") return child;
  return child.replaceAll("\r\n", "\n")
    .replace(HIDDEN, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
