/** All that the page shows is named in its fragment, so any view can be linked to. @module */

export type Query = Record<string, string | number | undefined>;

export interface Route {
  view: string;
  params: Partial<Record<string, string>>;
}

/** What the address names. */
export function currentRoute(): Route {
  const [, view, query] = /^#\/([a-z]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view: view || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** The parameters that have a value, with their question mark. */
export function queryString(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => value ? [[name, `${value}`]] : []);
  return given.length === 0 ? "" : `?${new URLSearchParams(given)}`;
}

/** The address of a view, at the moment that is being shown unless the query sets `at`. */
export function to(view: string, query: Query = {}): string {
  const at = "at" in query ? query.at : currentRoute().params.at;
  return `#/${view}${queryString({ ...query, at })}`;
}

/** The address of this view with some parameters changed, from its first page. */
export function here(query: Query): string {
  const { view, params } = currentRoute();
  return to(view, { ...params, cursor: undefined, ...query });
}

/** Changes parameters of this view, and adds no step for the Back button to undo. */
export function adjust(query: Query): void {
  history.replaceState(history.state, "", here(query));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * Returns to where a person was, on Back and Forward. The browser tries before a view has loaded.
 * Call the result whenever the address has changed, before the new view is drawn.
 */
export function keepScrollPositions(): () => void {
  const positions = new Map<string, number>();
  let entry: string | undefined;
  let wanted: number | undefined;
  const restore = (): void => {
    if (wanted !== undefined) scrollTo(0, wanted);
    if (wanted === 0) wanted = undefined;
  };
  history.scrollRestoration = "manual";
  new ResizeObserver(restore).observe(document.body);
  for (const input of ["wheel", "touchmove", "keydown", "pointerdown"]) {
    addEventListener(input, () => wanted = undefined, { passive: true });
  }
  return () => {
    if (history.state === null) history.replaceState(crypto.randomUUID(), "");
    if (history.state === entry) return;
    if (entry !== undefined) positions.set(entry, scrollY);
    entry = history.state;
    wanted = positions.get(history.state) ?? 0;
    requestAnimationFrame(restore);
  };
}
