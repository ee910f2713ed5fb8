import { Random } from "../simulation/random.ts";
import type { Fault } from "./inject.ts";
import { openScene, type SCENES } from "./scenes.ts";

/** Plays a scene once for each fault that `choose` takes from those that a clean run could have had. */
export async function sweep(
  name: keyof typeof SCENES,
  choose = (faults: Fault[]) => faults,
  onFailure = (_failure: string) => {},
) {
  await using scene = await openScene(name);
  const { faults } = await scene.play();
  const chosen = choose(faults);
  const failures: string[] = [];
  let struck = 0;
  for (const fault of chosen) {
    try {
      if ((await scene.play(fault)).hasStruck) struck++;
    } catch (error) {
      failures.push(`${fault.kind}: ${fault.call}: ${error.code ?? error.name}: ${error.message}`);
      onFailure(failures.at(-1)!);
    }
  }
  return { possible: faults.length, played: chosen.length, struck, failures };
}

/** A seeded choice of that many faults of the disk, and as many of `git` and the network. */
export function sample(seed: number, count: number) {
  const random = new Random(seed);
  return (faults: Fault[]) =>
    Object.values(Object.groupBy(faults, ({ call }) => `${/^(git|GET|POST) /.test(call)}`))
      .flatMap((group) => Array.from({ length: count }, () => random.pick(group)));
}
