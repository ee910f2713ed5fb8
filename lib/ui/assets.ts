/** What the browser loads: the page's own files, and Preact from its npm package. @module */
import preact from "preact" with { type: "text" };
import hooks from "preact/hooks" with { type: "text" };
import jsxRuntime from "preact/jsx-runtime" with { type: "text" };
import { transform } from "sucrase";
import { icon, index, MODULES, STYLES } from "./page_files.ts";

/** A file of the page. */
export interface Asset {
  type: string;
  text(): string;
}

const LIBRARIES = { "preact": preact, "preact/hooks": hooks, "preact/jsx-runtime": jsxRuntime };
const SCRIPT = "text/javascript; charset=utf-8";

/** Tells the browser where Preact is. It is the page's one inline script, allowed by its digest. */
export const IMPORT_MAP: string = JSON.stringify({
  imports: Object.fromEntries(Object.keys(LIBRARIES).map((name) => [name, `/assets/${name}.js`])),
});

/** Strips types and turns JSX into calls as a module is served, so that the page needs no build. */
function compiled(source: string): Asset {
  const text = (): string =>
    transform(source, {
      transforms: ["typescript", "jsx"],
      jsxRuntime: "automatic",
      jsxImportSource: "preact",
      production: true,
      disableESTransforms: true,
    }).code;
  return { type: SCRIPT, text };
}

function verbatim(type: string, text: string): Asset {
  return { type, text: () => text };
}

/** Every file, by its path. */
export const ASSETS: ReadonlyMap<string, Asset> = new Map([
  ["/", verbatim("text/html; charset=utf-8", index.replace('"importmap">', `$&${IMPORT_MAP}`))],
  ["/assets/style.css", verbatim("text/css; charset=utf-8", STYLES.join("\n"))],
  ["/assets/icon.svg", verbatim("image/svg+xml", icon)],
  ...Object.entries(LIBRARIES).map(([name, text]) =>
    [`/assets/${name}.js`, verbatim(SCRIPT, text)] as const
  ),
  ...Object.entries(MODULES).map(([path, source]) =>
    [`/assets/${path}`, compiled(source)] as const
  ),
]);
