/**
 * Returns to where a person was, on Back and Forward. The browser would try before the view has
 * loaded, when the page is too short.
 *
 * @module
 */

const positions = new Map<string, number>();
let entry: string | undefined;
let wanted: number | undefined;

/** Starts keeping positions. */
export function keepScrollPositions(): void {
  history.scrollRestoration = "manual";
  new ResizeObserver(restore).observe(document.body);
  for (const input of ["wheel", "touchmove", "keydown", "pointerdown"]) {
    addEventListener(input, () => wanted = undefined, { passive: true });
  }
}

/** Call it when the address has changed, before the new view is drawn. */
export function enterHistoryEntry(): void {
  if (history.state === null) history.replaceState(crypto.randomUUID(), "");
  if (history.state === entry) return;
  if (entry !== undefined) positions.set(entry, scrollY);
  entry = history.state;
  wanted = positions.get(history.state) ?? 0;
  requestAnimationFrame(restore);
}

function restore(): void {
  if (wanted === undefined) return;
  scrollTo(0, wanted);
  if (wanted === 0) wanted = undefined;
}
