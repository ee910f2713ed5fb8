/** The source of the page. As text imports its files travel inside a bundle or a binary. @module */
import actions from "./page/actions.tsx" with { type: "text" };
import api from "./page/api.ts" with { type: "text" };
import dialog from "./page/dialog.tsx" with { type: "text" };
import drafts from "./page/drafts.ts" with { type: "text" };
import format from "./page/format.ts" with { type: "text" };
import frame from "./page/frame.tsx" with { type: "text" };
import icon from "./page/icon.svg" with { type: "text" };
import index from "./page/index.html" with { type: "text" };
import keys from "./page/keys.ts" with { type: "text" };
import main from "./page/main.tsx" with { type: "text" };
import parts from "./page/parts.tsx" with { type: "text" };
import poll from "./page/poll.ts" with { type: "text" };
import proposals from "./page/proposals.ts" with { type: "text" };
import route from "./page/route.ts" with { type: "text" };
import scene from "./page/scene.ts" with { type: "text" };
import scroll from "./page/scroll.ts" with { type: "text" };
import baseStyles from "./page/styles/base.css" with { type: "text" };
import drawingsStyles from "./page/styles/drawings.css" with { type: "text" };
import frameStyles from "./page/styles/frame.css" with { type: "text" };
import overviewStyles from "./page/styles/overview.css" with { type: "text" };
import queueStyles from "./page/styles/queue.css" with { type: "text" };
import workStyles from "./page/styles/work.css" with { type: "text" };
import text from "./page/text.ts" with { type: "text" };
import toasts from "./page/toasts.tsx" with { type: "text" };
import activityView from "./page/views/activity.tsx" with { type: "text" };
import changesView from "./page/views/changes.tsx" with { type: "text" };
import checksView from "./page/views/checks.tsx" with { type: "text" };
import gatesView from "./page/views/gates.tsx" with { type: "text" };
import graphView from "./page/views/graph.tsx" with { type: "text" };
import layoutView from "./page/views/layout.ts" with { type: "text" };
import ledgerView from "./page/views/ledger.tsx" with { type: "text" };
import messagesView from "./page/views/messages.tsx" with { type: "text" };
import needsView from "./page/views/needs.tsx" with { type: "text" };
import overviewView from "./page/views/overview.tsx" with { type: "text" };
import patchView from "./page/views/patch.ts" with { type: "text" };
import queueView from "./page/views/queue.tsx" with { type: "text" };
import resultView from "./page/views/result.tsx" with { type: "text" };
import sharesView from "./page/views/shares.tsx" with { type: "text" };
import spendingView from "./page/views/spending.tsx" with { type: "text" };
import timelineView from "./page/views/timeline.tsx" with { type: "text" };
import transcriptView from "./page/views/transcript.tsx" with { type: "text" };
import workView from "./page/views/work.tsx" with { type: "text" };

export { icon, index };

/** The style sheets, in the order in which they apply. */
export const STYLES: string[] = [
  baseStyles,
  drawingsStyles,
  frameStyles,
  overviewStyles,
  queueStyles,
  workStyles,
];

/** The TypeScript modules, by their path in the page's directory. */
export const MODULES: Record<string, string> = {
  "actions.tsx": actions,
  "api.ts": api,
  "dialog.tsx": dialog,
  "drafts.ts": drafts,
  "format.ts": format,
  "frame.tsx": frame,
  "keys.ts": keys,
  "main.tsx": main,
  "parts.tsx": parts,
  "poll.ts": poll,
  "proposals.ts": proposals,
  "route.ts": route,
  "scene.ts": scene,
  "scroll.ts": scroll,
  "text.ts": text,
  "toasts.tsx": toasts,
  "views/activity.tsx": activityView,
  "views/changes.tsx": changesView,
  "views/checks.tsx": checksView,
  "views/gates.tsx": gatesView,
  "views/graph.tsx": graphView,
  "views/layout.ts": layoutView,
  "views/ledger.tsx": ledgerView,
  "views/messages.tsx": messagesView,
  "views/needs.tsx": needsView,
  "views/overview.tsx": overviewView,
  "views/patch.ts": patchView,
  "views/queue.tsx": queueView,
  "views/result.tsx": resultView,
  "views/shares.tsx": sharesView,
  "views/spending.tsx": spendingView,
  "views/timeline.tsx": timelineView,
  "views/transcript.tsx": transcriptView,
  "views/work.tsx": workView,
};
