/**
 * Holds the states of a search, and runs pure functions on them.
 *
 * The core sees a state only through `get` and `first`, so a call that is given the same answers
 * does the same thing. Each function is therefore run once for each sequence of answers, and its
 * outcome is looked up from then on.
 */
import { canonical, sha256 } from "../../lib/protocol/canonical.ts";
import type { Entry, State } from "../../lib/queue/state/layer.ts";

/** The keys of the ghost history begin with this, which sorts after every key of the core. */
export const GHOST = "~";

/**
 * What tells two states apart: `all` of their entries, or only the `core`'s, or only those of the
 * `queue`, which are the core's without the receipts of accepted requests.
 */
export type Scope = "all" | "core" | "queue";

const HASH_HEX_CHARS = 13;
const HASH_MODULUS = 16 ** HASH_HEX_CHARS;
const MAX_KEYS = 1 << 18;

/** A state is the numbers of its entries. */
export type Snapshot = Uint32Array;

/** What a function writes: each key's slot, with the number of its new entry or zero. */
type Writes = [slot: number, entry: number][];

/** A read, as the slots that can answer it. The first that is filled does. */
type Question = number[];

interface Fork {
  question: Question | undefined;
  answer: number;
  next: Fork | undefined;
  others: Map<number, Fork> | undefined;
  writes: Writes | undefined;
}

const newFork = (): Fork => ({
  question: undefined,
  answer: -1,
  next: undefined,
  others: undefined,
  writes: undefined,
});

const NO_WRITES: Writes = [];

export class World {
  /** How many times a function really ran. */
  runs = 0;
  /** The sums of the hashes of the entries of the current state, in each scope. */
  readonly #sums = { all: 0, core: 0, queue: 0 };
  readonly #current = new Uint32Array(MAX_KEYS);
  #snapshot: Snapshot = new Uint32Array();
  readonly #keys: string[] = [];
  readonly #slots = new Map<string, Question>();
  readonly #ranges = new Map<string, { from: string; to: string; slots: Question }>();
  readonly #numbers = new Map<string, number>();
  readonly #entries = [{ slot: 0, all: 0, core: 0, queue: 0, value: undefined as unknown }];

  constructor(readonly remembers: boolean) {}

  /** Makes a state the current one. */
  enter(snapshot: Snapshot): void {
    for (const number of this.#snapshot) this.#current[this.#entries[number]!.slot] = 0;
    let [all, core, queue] = [0, 0, 0];
    for (const number of snapshot) {
      const entry = this.#entries[number]!;
      this.#current[entry.slot] = number;
      all = add(all, entry.all);
      core = add(core, entry.core);
      queue = add(queue, entry.queue);
    }
    Object.assign(this.#sums, { all, core, queue });
    this.#snapshot = snapshot;
  }

  /** The hash of the current state after some writes. */
  hashAfter(writes: Writes, of: Scope): number {
    let sum = this.#sums[of];
    for (const [slot, number] of writes) {
      sum = add(sum, this.#entries[number]![of]);
      sum = add(sum, HASH_MODULUS - this.#entries[this.#current[slot]!]![of]);
    }
    return sum;
  }

  /** The current state after some writes. */
  snapshotAfter(writes: Writes): Snapshot {
    const numbers: number[] = [];
    const before = writes.map(([slot]) => this.#current[slot]!);
    for (const [slot, number] of writes) {
      this.#current[slot] = 0;
      if (number !== 0) numbers.push(number);
    }
    for (const number of this.#snapshot) {
      if (this.#current[this.#entries[number]!.slot] !== 0) numbers.push(number);
    }
    writes.forEach(([slot], index) => this.#current[slot] = before[index]!);
    return new Uint32Array(numbers);
  }

  /** Wraps a pure function of a state. The wrapper gives its writes in the current state. */
  remember(run: (state: State) => Iterable<Entry> | void): () => Writes {
    if (!this.remembers) return () => this.#learn(newFork(), run);
    const root = newFork();
    return () => {
      let fork: Fork | undefined = root;
      while (fork?.question !== undefined) {
        const answer = this.#answer(fork.question);
        fork = answer === fork.answer ? fork.next : fork.others?.get(answer);
      }
      return fork?.writes ?? this.#learn(root, run);
    };
  }

  #learn(fork: Fork, run: (state: State) => Iterable<Entry> | void): Writes {
    this.runs++;
    const asked = new Set<Question>();
    const ask = (question: Question) => {
      asked.add(question);
      return this.#entries[this.#answer(question)]!;
    };
    const changes = run({
      get: (key) => ask(this.#slotOf(key)).value,
      first: (from, to) => {
        const { slot, value } = ask(this.#rangeOf(from, to));
        return value === undefined ? undefined : [this.#keys[slot]!, value];
      },
    });
    for (const question of asked) {
      const answer = this.#answer(question);
      if (fork.question === undefined) Object.assign(fork, { question, answer, next: newFork() });
      if (fork.question !== question) throw new Error("The function is not deterministic");
      if (answer !== fork.answer && !fork.others?.has(answer)) {
        (fork.others ??= new Map()).set(answer, newFork());
      }
      fork = answer === fork.answer ? fork.next! : fork.others!.get(answer)!;
    }
    const writes: Writes = Array.from(changes ?? [], ([key, value]) => this.#write(key, value));
    return fork.writes = writes.length === 0 ? NO_WRITES : writes;
  }

  #answer(question: Question): number {
    for (let index = 0; index < question.length; index++) {
      const number = this.#current[question[index]!]!;
      if (number !== 0) return number;
    }
    return 0;
  }

  /** A value is kept as a shard would give it back, and frozen against changes in place. */
  #write(key: string, value: unknown): Writes[number] {
    const slot = this.#slotOf(key)[0]!;
    if (value === null) return [slot, 0];
    const text = canonical([key, value]);
    const digest = sha256(text);
    if (!this.#numbers.has(digest)) {
      const all = parseInt(digest.slice(0, HASH_HEX_CHARS), 16);
      const core = key.startsWith(GHOST) ? 0 : all;
      const queue = key.startsWith("receipt ") ? 0 : core;
      this.#numbers.set(digest, this.#entries.length);
      this.#entries.push({ slot, all, core, queue, value: JSON.parse(text, freeze)[1] });
    }
    return [slot, this.#numbers.get(digest)!];
  }

  #slotOf(key: string): Question {
    if (!this.#slots.has(key)) {
      const slot = this.#keys.push(key) - 1;
      if (slot === MAX_KEYS) throw new Error("The configuration has too many keys");
      this.#slots.set(key, [slot]);
      for (const { from, to, slots } of this.#ranges.values()) {
        if (from <= key && key < to) this.#sort(slots, slot);
      }
    }
    return this.#slots.get(key)!;
  }

  #rangeOf(from: string, to: string): Question {
    const name = `${from}\n${to}`;
    if (!this.#ranges.has(name)) {
      const slots = this.#keys.flatMap((key, slot) => from <= key && key < to ? [slot] : []);
      this.#ranges.set(name, { from, to, slots: this.#sort(slots) });
    }
    return this.#ranges.get(name)!.slots;
  }

  #sort(slots: Question, ...more: number[]): Question {
    slots.push(...more);
    return slots.sort((a, b) => this.#keys[a]! < this.#keys[b]! ? -1 : 1);
  }
}

function add(a: number, b: number): number {
  return a + b >= HASH_MODULUS ? a + b - HASH_MODULUS : a + b;
}

function freeze(_key: string, value: unknown): unknown {
  return Object.freeze(value);
}
