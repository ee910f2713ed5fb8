/** Draws the view that the address names, inside the frame. @module */
import { type FunctionComponent, render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect } from "preact/hooks";
import type { Overview } from "../routes/overview.ts";
import { Frame, ignoreSecondClick, onKey } from "./frame.tsx";
import { problemOf, takeSecret } from "./kit/api.ts";
import { propose, toast } from "./kit/dialog.tsx";
import { dotted, spellOutHiddenCharacters } from "./kit/format.ts";
import { Empty, ProblemNote } from "./kit/parts.tsx";
import { currentRoute, keepScrollPositions, type Route, to } from "./kit/route.ts";
import { SceneContext, usePoll } from "./kit/scene.ts";
import { GatesView } from "./views/gates.tsx";
import { GraphView } from "./views/graph.tsx";
import { CommitView, LedgerView } from "./views/ledger.tsx";
import { OverviewView } from "./views/overview.tsx";
import { QueueView } from "./views/queue.tsx";
import { ReviewView } from "./views/review.tsx";
import { SharesView } from "./views/shares.tsx";
import { SubmitView } from "./views/submit.tsx";
import { WorkView } from "./views/work.tsx";

const VIEWS = new Map<string, FunctionComponent>(Object.entries({
  overview: OverviewView,
  queue: QueueView,
  work: WorkView,
  gates: GatesView,
  review: ReviewView,
  graph: GraphView,
  submit: SubmitView,
  shares: SharesView,
  ledger: LedgerView,
  commit: CommitView,
}));

function App({ route }: { route: Route }): VNode {
  const { view, params } = route;
  const poll = usePoll(params.at);
  const { overview, failure } = poll;
  useEffect(() => {
    document.title = dotted(params.id ?? view, overview?.name, "Reprise");
  }, [route, overview?.name]);
  useEffect(() => reportWarnings(overview), [overview]);
  // A dialog must not stay open into another moment.
  useLayoutEffect(() => propose(), [params.at]);
  return (
    <>
      <Frame route={route} {...poll} />
      <main key={`${view} ${params.id}`} data-view={view}>
        {overview
          ? <View route={route} overview={overview} />
          : (failure === undefined || failure.code === "server_silent") && (
            <Empty>Reading the ledger…</Empty>
          )}
      </main>
    </>
  );
}

function View({ route, overview }: { route: Route; overview: Overview }): VNode | null {
  const Content = VIEWS.get(route.view);
  // A fault in one view must not take the tabs with it.
  const [fault] = useErrorBoundary((error) => reportError(error));
  if (fault) return <ProblemNote problem={problemOf(fault)} />;
  if (overview.head === undefined && route.view !== "submit") {
    return overview.error ? null : (
      <Empty>
        <strong>There is no queue yet.</strong>
        The first job creates it. {!overview.read_only && <a href={to("submit")}>Hand one over</a>}
      </Empty>
    );
  }
  if (Content === undefined) return <Empty>There is no such view.</Empty>;
  return (
    <SceneContext.Provider value={{ params: route.params, overview }}>
      <Content />
    </SceneContext.Provider>
  );
}

/** Shows each of the server's warnings once in a tab. */
function reportWarnings(overview: Overview | undefined): void {
  const seenUntil = sessionStorage.getItem("reprise-warned") ?? "";
  for (const warning of overview?.warnings.filter(({ at }) => at > seenUntil) ?? []) {
    toast("waiting", <ProblemNote problem={warning} />);
    sessionStorage.setItem("reprise-warned", warning.at);
  }
}

function navigate(): void {
  takeSecret();
  enterHistoryEntry();
  render(<App route={currentRoute()} />, document.getElementById("app")!);
}

spellOutHiddenCharacters();
const enterHistoryEntry = keepScrollPositions();
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
addEventListener("click", ignoreSecondClick, { capture: true });
navigate();
