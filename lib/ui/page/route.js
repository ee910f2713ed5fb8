/** All that the page shows is named in its fragment, so any view can be linked to. @module */

/** @typedef {Record<string, string | number | undefined>} Query */
/** @typedef {{ view: string, params: Partial<Record<string, string>> }} Route */

/** @returns {Route} */
export function currentRoute() {
  const [, view, query] = /^#\/([a-z]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view: view || "queue", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** @type {(query: Query) => string} */
export function queryString(query) {
  const given = Object.entries(query).flatMap(([name, value]) => value ? [[name, `${value}`]] : []);
  return given.length === 0 ? "" : `?${new URLSearchParams(given)}`;
}

/**
 * The address of a view, at the moment that is being shown unless the query sets `at`.
 * @type {(view: string, query?: Query) => string}
 */
export function to(view, query = {}) {
  return `#/${view}${
    queryString({ ...query, at: "at" in query ? query.at : currentRoute().params.at })
  }`;
}

/**
 * The address of this view with some parameters changed, from its first page.
 * @type {(query: Query) => string}
 */
export function here(query) {
  const { view, params } = currentRoute();
  return to(view, { ...params, cursor: undefined, ...query });
}
