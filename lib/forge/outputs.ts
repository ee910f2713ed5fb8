/** Publishes comments, Issues and pull requests. @module */

import { isRepriseError, messageOf, RepriseError } from "../protocol/errors.ts";
import { declaredMax } from "../protocol/outputs.ts";
import { toDetail } from "../protocol/text.ts";
import type { ForgeOutput } from "../protocol/types/mod.ts";
import type { Delivering, EffectOutcome, ForgeOutputs, Staged } from "../ports/delivery.ts";
import { isPassing, isRejection } from "./failure.ts";
import { marked, outputMarker, writingDigest } from "./marker.ts";
import type { Forge } from "./port.ts";
import { inertLine, inertMarkdown } from "./text.ts";

type Type = ForgeOutput["type"];

/** One write, fully decided. */
interface Writing {
  where: Omit<ForgeOutput, "type" | "digest">;
  title?: string;
  body: string;
  write(): Promise<unknown>;
  /** The forge refuses it if it has been made before. */
  isGuarded?: true;
}

/** Checks an output against its declaration and the forge, and writes nothing. */
type Planner<T extends Type> = (
  forge: Forge,
  output: Staged<T>,
  of: Delivering,
) => Promise<Writing>;

/** GitHub's limit. Gitea's is no lower. */
const MAX_BODY_CHARS = 65_536;

const PLANNERS: { [T in Type]: Planner<T> } = {
  async add_comment(forge, { repository, number, body }, of) {
    const { target, repository: declared } = of.snapshot.contract.outputs.add_comment!;
    assertRepository(forge, repository, declared);
    const own = repository === forge.settings.repository
      ? [of.claim.pull_request, of.claim.issue]
      : [];
    const allowed = target === "*" || (target === "work" ? own : [target]).includes(number);
    if (!allowed) throw refusal(`The worker may not comment on ${repository}#${number}`);
    await forge.issue({ repository, number });
    return comment(forge, { repository, number }, bodyOf(body, of));
  },

  create_issue(forge, output, of) {
    const declared = of.snapshot.contract.outputs.create_issue!;
    const { repository, labels } = output;
    assertRepository(forge, repository, declared.repository);
    assertPrefix(output.title, declared.title_prefix);
    if (!labels.every((label) => declared.labels?.includes(label))) {
      throw refusal("The Issue has a label that the worker does not declare");
    }
    const text = { title: forge.title(inertLine(output.title)), body: bodyOf(output.body, of) };
    const write = (): Promise<number> => forge.createIssue(repository, { ...text, labels });
    return Promise.resolve({ where: { repository }, ...text, write });
  },

  async create_pull_request(forge, output, of) {
    const declared = of.snapshot.contract.outputs.create_pull_request!;
    const { repository, head, draft } = output;
    assertRepository(forge, repository, undefined);
    assertPrefix(output.title, declared.title_prefix);
    if (
      head !== of.claim.branch || output.base !== declared.base ||
      draft !== (declared.draft ?? true)
    ) {
      throw refusal("The pull request is not from the Work's branch, as the worker declares it");
    }
    const base = output.base ?? await forge.defaultBranch();
    const where = { repository, head, base };
    // A second one would be rejected, and so would every retry of the Work. Its text is kept.
    const number = await forge.pulls.find(head, base);
    if (number !== undefined) {
      const body = bodyOf(`### ${output.title}\n\n${output.body}`, of);
      return comment(forge, { ...where, number }, body);
    }
    const text = {
      title: forge.title(inertLine(output.title), draft),
      body: bodyOf(output.body, of),
    };
    const write = (): Promise<number> => forge.pulls.create({ head, base, draft, ...text });
    return { where, ...text, write, isGuarded: true };
  },
};

/** The safe outputs on a forge. Nothing that staging checked is taken on trust. */
export function forgeOutputs(forge: Forge): ForgeOutputs {
  // The places in its inventory at which each Claim has had an output of each type.
  const counted = new WeakMap<object, Partial<Record<Type, Set<number>>>>();

  function assertCount(type: Type, { snapshot, claim, index }: Delivering): void {
    const counts = counted.get(claim) ?? {};
    counted.set(claim, counts);
    const max = declaredMax(snapshot.contract, type);
    if ((counts[type] ??= new Set()).add(index).size <= max) return;
    throw refusal(`The worker allows at most ${max} ${type} in a Claim`);
  }

  return {
    async prepare(output, of) {
      try {
        const { type } = output;
        assertCount(type, of);
        const plan = PLANNERS[type] as Planner<Type>;
        const { where, write, isGuarded, ...text } = await plan(forge, output, of);
        const digest = writingDigest({ author: await forge.self(), ...text });
        let outcome: Promise<EffectOutcome> | undefined;
        return {
          kind: "ready",
          item: { type, ...where, digest },
          perform: () =>
            outcome ??= outcomeOf(write()).then((ended) => {
              if (ended.kind === "rejected" && ended.isPassing) outcome = undefined;
              if (ended.kind !== "unknown" || !isGuarded) return ended;
              outcome = undefined;
              return { ...ended, isGuarded };
            }),
        };
      } catch (error) {
        // An outage is not the output's fault, and the caller decides how long to wait for it.
        if (!isRepriseError(error) || isPassing(error)) throw error;
        return { kind: "refused", detail: toDetail(error.message) };
      }
    },
  };
}

/** How a write ended. */
export function outcomeOf(write: Promise<unknown>): Promise<EffectOutcome> {
  return write.then(() => ({ kind: "done" }), (error): EffectOutcome => {
    const detail = toDetail(messageOf(error));
    if (!isRejection(error)) return { kind: "unknown", detail };
    return { kind: "rejected", detail, ...isPassing(error) && { isPassing: true } };
  });
}

function comment(
  forge: Forge,
  where: Writing["where"] & { number: number },
  body: string,
): Writing {
  return { where, body, write: () => forge.addComment(where, body) };
}

function bodyOf(text: string, { snapshot, claim, index }: Delivering): string {
  const marker = outputMarker(snapshot.assignment.queue_id, claim.claim_id, index);
  const body = marked(marker, inertMarkdown(text));
  const { length } = [...body];
  if (length <= MAX_BODY_CHARS) return body;
  throw refusal(
    `With its mentions escaped the text has ${length} characters, over ${MAX_BODY_CHARS}`,
  );
}

function assertRepository(forge: Forge, repository: string, declared: string | undefined): void {
  if (repository === (declared ?? forge.settings.repository)) return;
  throw refusal(`The worker may not write to ${repository}`);
}

function assertPrefix(title: string, prefix = ""): void {
  if (!title.startsWith(prefix.trim())) throw refusal("The title lacks the declared prefix");
}

function refusal(message: string): RepriseError {
  return new RepriseError("output_contract", message);
}
