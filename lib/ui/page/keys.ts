/** The keyboard. A shortcut only presses or focuses what is on the page. @module */

/** What the help lists. */
export const KEYS = [
  ["1 – 5", "Go to a view"],
  ["/", "In the queue: search by id"],
  ["j, k", "Next row, previous row"],
  ["Enter", "Open the row"],
  ["[, ]", "In the past: one commit earlier, later"],
  ["n", "Back to now"],
  ["Esc", "Leave a field"],
  ["?", "Show these keys"],
];

const FIELDS = "textarea, select, input:not([type=range])";
const STOPS = "a[href], summary, input, [tabindex]";

/** Handles a key, unless it is meant for a field or a dialog. */
export function onKey(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.metaKey || event.ctrlKey !== event.altKey || !(target instanceof Element)) return;
  if (document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLElement && target.matches(FIELDS)) {
    if (key !== "Escape") return;
    target.blur();
  } else if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
  else if (key === "?") document.getElementById("keys")?.togglePopover();
  else if (!press(key)) return;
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
  (row?.matches(STOPS) ? row : row?.querySelector<HTMLElement>(STOPS))?.focus();
}
