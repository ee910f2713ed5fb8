/** What each priority and each key was granted, against what its weight entitles it to. @module */
import type { VNode } from "preact";
import type { Share, Shares } from "../../routes/overview.ts";
import { count, plural } from "../kit/format.ts";
import { Await, Empty, type Parent, Section, Table } from "../kit/parts.tsx";
import { to } from "../kit/route.ts";
import { useLoad } from "../kit/scene.ts";

const HEADINGS = ["Priority and key", ">Weight", ">Grants", ">Share", ">By weight", ""];

export function SharesView(): VNode {
  return (
    <Await loaded={useLoad((get) => get("shares"), [])}>
      {(shares) =>
        shares.grants === 0 ? <Empty>Nothing has been granted yet.</Empty> : <Pools {...shares} />}
    </Await>
  );
}

function Pools({ mode, grants, pools }: Shares): VNode {
  const scope = `${mode} mode · among the queue's newest ${plural(grants, "grant")}`;
  return (
    <>
      {pools.map(({ name: pool, classes }) => (
        <Section key={pool} name={`Pool ${pool}`} aside={scope}>
          <Table name="shares" headings={HEADINGS}>
            {classes.map((inClass) => (
              <>
                <Row own={inClass} rivals={classes} weighted={mode === "weighted"} group>
                  Priority {inClass.priority}
                </Row>
                {inClass.keys.map((inKey) => (
                  <Row own={inKey} rivals={inClass.keys} weighted>
                    <a class="id" href={to("queue", { pool, key: inKey.key })}>{inKey.key}</a>
                  </Row>
                ))}
              </>
            ))}
          </Table>
        </Section>
      ))}
      <p class="soft note">
        A key's share is of the grants of its priority. The mark is where the weights put it while
        all these keys have Work ready; one that runs out of Work leaves its turns to the others.
      </p>
    </>
  );
}

function Row(
  { own, rivals, weighted, group, children }:
    & { own: Share; rivals: Share[]; weighted: boolean; group?: boolean }
    & Parent,
): VNode {
  const percent = (field: keyof Share): string =>
    `${(100 * own[field] / rivals.reduce((sum, rival) => sum + rival[field], 0)).toFixed(1)}%`;
  const [share, due] = [percent("grants"), percent("weight")];
  return (
    <tr class={group ? "group" : undefined} data-row={group ? undefined : true}>
      <td>{children}</td>
      <td class="number">{weighted && own.weight}</td>
      <td class="number">{count(own.grants)}</td>
      <td class="number">{share}</td>
      <td class="number">{weighted && due}</td>
      <td>
        <svg class="bar" height={16} aria-hidden>
          <rect class="track" y={4} width="100%" height={8} rx={2} />
          <rect y={4} width={share} height={8} rx={2} />
          {weighted && <line x1={due} x2={due} y2={16} />}
        </svg>
      </td>
    </tr>
  );
}
