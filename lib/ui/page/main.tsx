/** Draws the view that the address names, inside the frame. @module */
import { type FunctionComponent, render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useMemo } from "preact/hooks";
import type { Overview } from "../views/overview.ts";
import { problemOf, takeSecret } from "./api.ts";
import { Dialogs } from "./dialog.tsx";
import { Frame } from "./frame.tsx";
import { onKey } from "./keys.ts";
import { Empty, ProblemNote, Prose } from "./parts.tsx";
import { usePoll } from "./poll.ts";
import { currentRoute, type Route } from "./route.ts";
import { SceneContext } from "./scene.ts";
import { enterHistoryEntry, keepScrollPositions } from "./scroll.ts";
import { spellOutHiddenCharacters } from "./text.ts";
import { Toasts } from "./toasts.tsx";
import { CommitView, LedgerView } from "./views/ledger.tsx";
import { GatesView } from "./views/gates.tsx";
import { GraphView } from "./views/graph.tsx";
import { OverviewView } from "./views/overview.tsx";
import { QueueView } from "./views/queue.tsx";
import { SharesView } from "./views/shares.tsx";
import { WorkView } from "./views/work.tsx";

const VIEWS = new Map<string, FunctionComponent>(Object.entries({
  overview: OverviewView,
  queue: QueueView,
  work: WorkView,
  gates: GatesView,
  graph: GraphView,
  shares: SharesView,
  ledger: LedgerView,
  commit: CommitView,
}));

function App({ route }: { route: Route }): VNode {
  const { view, params } = route;
  const poll = usePoll(params.at);
  const { overview, failure } = poll;
  useEffect(() => {
    document.title = [params.id ?? view, overview?.name, "Reprise"].filter(Boolean).join(" · ");
  }, [route, overview?.name]);
  return (
    <>
      <Frame route={route} poll={poll} />
      <main key={`${view} ${params.id}`} data-view={view}>
        {overview
          ? <View route={route} overview={overview} />
          : (failure === undefined || failure.code === "server_silent") && (
            <Empty>Reading the ledger…</Empty>
          )}
      </main>
      <Dialogs />
      <Toasts />
    </>
  );
}

function View({ route, overview }: { route: Route; overview: Overview }): VNode | null {
  const scene = useMemo(() => ({ params: route.params, overview }), [route, overview]);
  const Content = VIEWS.get(route.view);
  // A fault in one view must not take the tabs with it.
  const [fault] = useErrorBoundary((error) => reportError(error));
  if (fault) return <ProblemNote problem={problemOf(fault)} />;
  if (overview.head === undefined) {
    return overview.error ? null : (
      <Empty>
        <strong>There is no queue yet.</strong>
        <Prose text="`reprise submit WORKER` creates it, and it will appear here." />
      </Empty>
    );
  }
  if (Content === undefined) return <Empty>There is no such view.</Empty>;
  return (
    <SceneContext.Provider value={scene}>
      <Content />
    </SceneContext.Provider>
  );
}

function navigate(): void {
  takeSecret();
  enterHistoryEntry();
  render(<App route={currentRoute()} />, document.getElementById("app")!);
}

spellOutHiddenCharacters();
keepScrollPositions();
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
navigate();
