/** The open gates, and the form that answers one. @module */
/** @import { View } from "../main.js" */
/** @import { Overview } from "../../views/overview.ts" */
/** @import { GateView } from "../../../queue/views/gates.ts" */
import { problemOf, sendAnswer } from "../api.js";
import { h, patch } from "../dom.js";
import { empty, problem, section, time, workLink } from "../format.js";

const MAX_NOTE_CHARS = 2_000;

/** @type {View} */
export async function gatesView({ get, overview }) {
  const { gates, more } = await get("gates");
  return [section(
    "Gates",
    more ? `the oldest ${gates.length}; more appear as these are answered` : "oldest first",
    gates.length === 0 && empty("No gate waits for an answer."),
    h("div.gates", {}, gates.map((gate) => gateForm(gate, overview))),
  )];
}

/**
 * The first answer stands, so it takes two steps: a live page can shift under a single click.
 * @type {(gate: GateView, overview: Overview) => Element}
 */
export function gateForm(gate, { at, actor }) {
  const { gate_id, deadline } = gate;
  const options = gate.options.map((option, index) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: "option", value: index, required: true }),
      option,
    )
  );
  const note = h("textarea", {
    name: "note",
    rows: 1,
    maxlength: MAX_NOTE_CHARS,
    placeholder: "A note for the worker (optional)",
    "aria-label": "Note",
  });
  return h(
    "form.gate.panel",
    { "data-key": gate_id, "data-row": true, onsubmit: (event) => submit(event, gate) },
    h(
      "header.soft",
      {},
      h("span", {}, `Gate ${gate_id} of `, workLink(gate.work_id)),
      h(
        "span",
        {},
        deadline
          ? [gate.default ? `takes “${gate.default}” at ` : "times out at ", time(deadline)]
          : ["asked ", time(gate.opened_at)],
      ),
    ),
    h(
      "fieldset",
      { disabled: at !== undefined },
      h("legend", {}, gate.question),
      h("div.options", {}, options),
      h("div.send", {}, note, h("button.button.primary", { title: `as ${actor}` }, "Answer")),
    ),
    at && h("p.soft", {}, "Gates cannot be answered in the past."),
    h("output", { "data-own": true }),
  );
}

/** @type {(event: Event, gate: GateView) => Promise<void>} */
async function submit(event, { gate_id, options }) {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const output = /** @type {Element} */ (form.querySelector("output"));
  const fields = new FormData(form);
  const option = options[Number(fields.get("option"))] ?? "";
  const note = String(fields.get("note")).trim() || undefined;
  patch(output, "Sending…");
  try {
    const { changed } = await sendAnswer({ gate_id, option, note });
    patch(output, changed ? `Answered: ${option}` : "It had that answer already.");
  } catch (error) {
    patch(output, problem(problemOf(error)));
  }
}
