/** Numbers, times and names as text. @module */
import type { ForgeSubject } from "../../protocol/types/mod.ts";

const NUMBER = new Intl.NumberFormat("en");
const TIME = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

export function count(value: number): string {
  return NUMBER.format(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** In the browser's time zone, with the year first. */
export function localTime(at: string): string {
  return TIME.format(new Date(at));
}

export function duration(from: string, until: string): string {
  const seconds = Math.max(0, Date.parse(until) - Date.parse(from)) / 1000;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3_600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${(seconds / 3_600).toFixed(1)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

/** Shortens text in its middle, since ids often differ only at their end. */
export function abridged(text: string, maxChars: number): string {
  const chars = [...text];
  if (chars.length <= maxChars) return text;
  const tail = Math.floor(maxChars / 2);
  return [...chars.slice(0, maxChars - tail - 1), "…", ...chars.slice(-tail)].join("");
}

export function subjectName({ kind, repository = "", number }: ForgeSubject): string {
  return `${kind.replace("_", " ")} ${repository}#${number}`;
}
