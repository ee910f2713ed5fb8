/** The files of the page. As text imports they travel inside a bundle or a binary. @module */
import api from "./page/api.js" with { type: "text" };
import dom from "./page/dom.js" with { type: "text" };
import format from "./page/format.js" with { type: "text" };
import frame from "./page/frame.js" with { type: "text" };
import icon from "./page/icon.svg" with { type: "text" };
import html from "./page/index.html" with { type: "text" };
import keys from "./page/keys.js" with { type: "text" };
import main from "./page/main.js" with { type: "text" };
import route from "./page/route.js" with { type: "text" };
import style from "./page/style.css" with { type: "text" };
import commit from "./page/views/commit.js" with { type: "text" };
import diff from "./page/views/diff.js" with { type: "text" };
import gates from "./page/views/gates.js" with { type: "text" };
import graph from "./page/views/graph.js" with { type: "text" };
import layout from "./page/views/layout.js" with { type: "text" };
import ledger from "./page/views/ledger.js" with { type: "text" };
import operation from "./page/views/operation.js" with { type: "text" };
import queue from "./page/views/queue.js" with { type: "text" };
import shares from "./page/views/shares.js" with { type: "text" };
import timeline from "./page/views/timeline.js" with { type: "text" };
import work from "./page/views/work.js" with { type: "text" };

/** A file of the page. */
export interface Asset {
  type: string;
  text: string;
}

function scripts(directory: string, texts: Record<string, string>): [string, Asset][] {
  const type = "text/javascript; charset=utf-8";
  return Object.entries(texts).map(([name, text]) => [`${directory}/${name}.js`, { type, text }]);
}

/** Every file, by its path. */
export const ASSETS: ReadonlyMap<string, Asset> = new Map([
  ["/", { type: "text/html; charset=utf-8", text: html }],
  ["/assets/style.css", { type: "text/css; charset=utf-8", text: style }],
  ["/assets/icon.svg", { type: "image/svg+xml", text: icon }],
  ...scripts("/assets", { api, dom, format, frame, keys, main, route }),
  ...scripts("/assets/views", {
    commit,
    diff,
    gates,
    graph,
    layout,
    ledger,
    operation,
    queue,
    shares,
    timeline,
    work,
  }),
]);
