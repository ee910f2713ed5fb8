/** What each priority and each key was granted, against what its weight entitles it to. @module */
import type { ComponentChildren, VNode } from "preact";
import type { Share, Shares } from "../../routes/overview.ts";
import { count, plural } from "../kit/format.ts";
import { awaited, Empty, type Row, Section, Table } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useReply } from "../kit/scene.ts";

const WIDTHS = ["22%", "92px", "92px", "92px", "92px"];

export function SharesView(): VNode {
  return awaited(useReply("shares"), (shares) => <Pools {...shares} />);
}

function Pools({ mode, grants, pools }: Shares): VNode {
  if (grants === 0) return <Empty>Nothing has been granted yet.</Empty>;
  const scope = `${mode} mode · among the queue's newest ${plural(grants, "grant")}`;
  return (
    <>
      {pools.map((pool) => (
        <Section key={pool.name} name={`Pool ${pool.name}`} aside={scope}>
          <Table name="shares" widths={WIDTHS} rows={rowsOf(pool, mode === "weighted")} />
        </Section>
      ))}
      <p class="soft note">
        A key's share is of the grants of its priority. The mark is where the weights put it while
        all these keys have Work ready; one that runs out of Work leaves its turns to the others.
      </p>
    </>
  );
}

function rowsOf({ name: pool, classes }: Shares["pools"][number], weighted: boolean): Row[] {
  const link = (key: string): VNode => <a class="id" href={to("queue", { pool, key })}>{key}</a>;
  return classes.flatMap(({ priority, keys, ...own }) => [
    { group: true, cells: cellsOf(`Priority ${priority}`, own, classes, weighted) },
    ...keys.map((inKey) => ({ cells: cellsOf(link(inKey.key), inKey, keys, true) })),
  ]);
}

function cellsOf(
  name: ComponentChildren,
  own: Share,
  all: Share[],
  weighted: boolean,
): Row["cells"] {
  const percent = (field: keyof Share): string =>
    `${(100 * own[field] / all.reduce((sum, rival) => sum + rival[field], 0)).toFixed(1)}%`;
  const [share, due] = [percent("grants"), percent("weight")];
  return {
    "Priority and key": name,
    ">Weight": weighted && own.weight,
    ">Grants": count(own.grants),
    ">Share": share,
    ">By weight": weighted && due,
    "": (
      <svg class="bar" height={16} aria-hidden>
        <rect class="track" y={4} width="100%" height={8} rx={2} />
        <rect y={4} width={share} height={8} rx={2} />
        {weighted && <line x1={due} x2={due} y2={16} />}
      </svg>
    ),
  };
}
