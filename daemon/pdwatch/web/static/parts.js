// Pieces that the views share.

import { state } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";

export const sourceLink = (name) => `#/source?${new URLSearchParams({ name })}`;

/** Each tone has a shape of its own, so that nothing rests on colour. */
export const symbol = (tone) => h("span.symbol", { "data-tone": tone, "aria-hidden": "true" });
export const simulatedTag = (about) => about.simulated && h("span.tag", null, "Simulated");
export const problem = (error) => error && h("p.problem", { role: "alert" }, error.message);
export const loading = (resource) => problem(resource.error) || h("p.muted", null, "Loading…");

export function modelNote({ model, model_origin: origin }) {
  return `Model ${model}, ${state.words.origins[origin]}`;
}

/** `head` is a title, or a title and what stands beside it. */
export function panel(head, ...body) {
  const [title, ...beside] = [head].flat();
  return h("section.panel", null, h("div.head", null, h("h2", null, title), beside), body);
}

/** `options` are [value, text]. */
export function choice(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    h(
      "button",
      { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) },
      text,
    ),
  );
  return h("div.choice", { role: "group", "aria-label": label }, buttons);
}

export function facts(pairs) {
  return h(
    "dl.facts",
    null,
    pairs.filter(Boolean).map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))),
  );
}

export function table(kind, heads, rows) {
  const head = h(
    "thead",
    null,
    h(
      "tr",
      null,
      heads.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h("table", { class: kind }, head, h("tbody", null, rows));
}

export const cell = (kind, ...content) => h("td", { class: kind }, content);
export const priority = (alarm) => [
  symbol(alarmTone(alarm)),
  alarm.rule === "maintenance" ? "Work" : sentence(alarm.priority),
];

/** Colour is for alarms that hold now, and that nobody has set aside. */
export function alarmTone(alarm) {
  const calls = alarm.active && ["unacknowledged", "acknowledged"].includes(alarm.state);
  if (!calls) return alarm.state === "normal" ? "normal" : "aside";
  return alarm.rule === "health" ? "blind" : alarm.priority;
}
