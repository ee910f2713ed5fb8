import { FIXTURES, readFixture, runScenario } from "./scenario_runner.ts";

const names = Array.from(Deno.readDirSync(new URL("scenarios/", FIXTURES)), ({ name }) => name);

for (const name of names.sort()) {
  const file = readFixture(`scenarios/${name}`);
  for (const scenario of file.scenarios) {
    Deno.test(`${name}: ${scenario.name}`, () => void runScenario(file, scenario));
  }
}
