import { CONTRACT } from "./contract.ts";
import { gitHubSubject } from "./subject.ts";

for (const [name, check] of Object.entries(CONTRACT)) {
  Deno.test(`GitHub: ${name}`, async () => {
    await using subject = await gitHubSubject();
    await check(subject);
  });
}
