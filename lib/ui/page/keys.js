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

/** @type {(event: KeyboardEvent) => void} */
export function onKey(event) {
  const { key, target } = event;
  if (event.metaKey || event.ctrlKey !== event.altKey || !(target instanceof HTMLElement)) return;
  if (target.matches("textarea, input[type=search]")) {
    if (key === "Escape") event.preventDefault(), target.blur();
    return;
  }
  const control = document.querySelector(`[data-shortcut="${CSS.escape(key)}"]`);
  if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
  else if (key === "?") document.getElementById("keys")?.togglePopover();
  else if (control instanceof HTMLInputElement) control.select(), control.focus();
  else if (control instanceof HTMLElement) control.click();
  else return;
  event.preventDefault();
}

/** @type {(step: number) => void} */
function moveFocus(step) {
  const rows = [...document.querySelectorAll("main [data-row]")];
  const index = rows.findIndex((row) => row.contains(document.activeElement));
  const row = rows[index < 0 ? 0 : index + step];
  const stops = "a[href], summary, input, [tabindex]";
  const stop = row?.matches(stops) ? row : row?.querySelector(stops);
  if (stop instanceof HTMLElement || stop instanceof SVGElement) stop.focus();
}
