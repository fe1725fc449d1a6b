// Every source at a glance, below any alarm that stands.

import { standingPanel } from "./alarms.js";
import { state } from "./api.js";
import { h } from "./dom.js";
import {
  MISSING,
  count,
  decibels,
  duration,
  frequency,
  labelName,
  levelUnit,
  localised,
  percent,
  perSecond,
  sentence,
} from "./format.js";
import { facts, simulatedTag, sourceLink, symbol } from "./parts.js";

// Stray windows are normal, and are no reason to draw the eye.
const NEARNESS_SHOWN = 0.25;

export function overview() {
  return {
    title: "Overview",
    render() {
      const { sources = [], alarms = [] } = state.plant ?? {};
      return [
        h(
          "div.title",
          null,
          h("h1", null, "Overview"),
          h("p.muted", { id: "summary" }, summary(sources, alarms)),
        ),
        standingPanel(alarms),
        h("div.tiles", { "data-key": "tiles" }, sources.map(tile)),
      ];
    },
  };
}

function summary(sources, alarms) {
  if (state.stale) return "The present state is unknown.";
  const blind = sources.filter((source) => source.status.blind).length;
  const standing = alarms.filter((alarm) => alarm.rule !== "maintenance").length;
  const sight = blind
    ? `${blind} of ${count(sources.length, "source")} blind`
    : `${count(sources.length, "source")}, none blind`;
  return `${sight}. ${standing ? `${count(standing, "alarm")} standing` : "No alarms"}.`;
}

export const toneOf = (source) => (state.stale ? "stale" : source.status.tone);

export function statusLine(source) {
  const { tone, text, blind } = source.status;
  if (state.stale)
    return h("p.status", null, symbol("stale"), "Stale", h("span.muted", null, `was: ${text}`));
  return h(
    "p.status",
    null,
    symbol(tone),
    text,
    blind && tone !== "blind" && h("span.status", null, symbol("blind"), "Blind"),
  );
}

export function readings(source) {
  const live = !state.stale && !source.status.blind;
  const doubt = source.disputed ? ", disputed" : "";
  const quiet =
    source.signal === "captures" && !source.quality
      ? "No pulses"
      : source.quality === "overloaded"
        ? "Overloaded"
        : MISSING;
  return facts([
    ["Hearing", live ? (source.label ? labelName(source.label) + doubt : quiet) : MISSING],
    ["Level", decibels(live ? source.level_db : null, levelUnit(source.signal))],
    ["Pulses", perSecond(live ? source.pulse_rate_hz : null)],
  ]);
}

/** Why it is not simply well, and how near it is to an alarm. */
export function remarks(source) {
  if (state.stale) return null;
  // The service gives `simulated` last, and that has its own mark.
  const reason = source.simulated ? source.reason.split("; ").slice(0, -1).join("; ") : source.reason;
  const silence =
    source.status.blind && source.data_age_s > 5 ? ` Last data ${duration(source.data_age_s)} ago.` : "";
  const rules = source.status.blind ? [] : source.rules;
  const near = rules.filter((rule) => rule.clears_in_s == null && rule.nearness >= NEARNESS_SHOWN);
  const nearest = near.sort((one, other) => other.nearness - one.nearness)[0];
  return [
    reason && h("p.remark", null, sentence(localised(reason)), ".", silence),
    nearest &&
      h(
        "label.nearness",
        null,
        `${labelName(nearest.rule)}: ${percent(nearest.nearness)} of the way to an alarm`,
        h("progress", { value: nearest.nearness }),
      ),
  ];
}

export function kindOf(source) {
  const tuned = source.frequency_hz && !state.stale ? ` at ${frequency(source.frequency_hz)}` : "";
  return (source.signal === "audio" ? "EMI audio" : "UHF pulses") + tuned;
}

function tile(source) {
  return h(
    "a.tile",
    { href: sourceLink(source.source), "data-tone": toneOf(source), "data-key": source.source },
    h("div.head", null, h("h2", null, source.source), simulatedTag(source)),
    statusLine(source),
    readings(source),
    remarks(source),
    h(
      "p.caption",
      null,
      kindOf(source),
      source.model_origin === "simulation" && " · model trained on simulation",
    ),
  );
}
