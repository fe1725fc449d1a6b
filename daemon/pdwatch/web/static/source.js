// One source: what it hears now, and how that has changed.

import { orderButton } from "./actions.js";
import { standingPanel } from "./alarms.js";
import { Resource, state } from "./api.js";
import { h } from "./dom.js";
import { duration, frequency, levelUnit, signed, stamp } from "./format.js";
import { kindOf, readings, remarks, statusLine, toneOf } from "./overview.js";
import { choice, loading, modelNote, panel, problem, simulatedTag } from "./parts.js";
import { pattern, separation, spectrum, survey, timeline, waveform } from "./signal-charts.js";
import { trendCharts } from "./trend-charts.js";

const SPANS = [
  [3600, "Hour"],
  [86400, "Day"],
  [7 * 86400, "Week"],
  [30 * 86400, "Month"],
  [365 * 86400, "Year"],
];
const WINDOW_S = 1 / 6;
const OLD_S = 5;

export function source(query) {
  const name = query.get("name");
  const [live, trends] = [new Resource(), new Resource()];
  const view = { spanS: Number(query.get("span_s")) || 3600, frequencyHz: null, group: null, held: false };
  const find = () => state.plant?.sources.find((each) => each.source === name);
  const set = (key) => (value) => {
    view[key] = value;
    history.replaceState(null, "", `#/source?${new URLSearchParams({ name, span_s: view.spanS })}`);
    state.redraw();
  };

  function now(health) {
    const signal = live.value?.result ? live.value : null;
    const isAudio = health.signal === "audio";
    const silence = isAudio ? "Nothing heard yet" : "No pulse since the service started";
    const lost = state.stale || live.error ? "Stale" : health.status.blind ? "Blind" : null;
    const empty = lost ?? (signal ? null : live.value ? silence : "Loading…");
    const ageS = signal ? signal.now_s - signal.result.time_s : 0;
    const age = !empty && ageS > OLD_S ? `, ${duration(ageS)} ago` : "";
    const hold = h(
      "button",
      { type: "button", "aria-pressed": String(view.held), onclick: () => set("held")(!view.held) },
      "Hold",
    );
    const title = view.held ? "Held, not live" : `${isAudio ? "Waveform" : "Last pulse"}${age}`;
    const results = empty ? [] : signal.results;
    const endS = Math.max(signal?.now_s, (results.at(-1)?.time_s ?? 0) + WINDOW_S);
    // The axis begins with the oldest result, since blank space would read as a time with no pulses.
    const min = Math.min(-1, (results[0]?.time_s ?? endS) - endS);
    const x = { min, max: 0, format: (value) => (value ? `${signed(+value.toFixed(1))} s` : "now") };
    const classes = timeline(
      results,
      (result) => [result.time_s - endS, result.time_s - endS + (isAudio ? WINDOW_S : 0)],
      x,
      empty,
    );
    if (isAudio) {
      const phases = pattern(signal?.pattern ?? [], levelUnit("audio"), signal?.phase_reference, empty);
      return h(
        "div.columns.uneven",
        { "data-key": "now" },
        panel([title, hold], waveform(signal, empty, { height: 110 }), classes),
        panel("Phase pattern", phases),
      );
    }
    return [
      h(
        "div.columns",
        { "data-key": "now" },
        panel([title, hold], waveform(signal, empty)),
        panel("Spectrum", spectrum(signal, empty)),
        separation(signal, view, empty),
      ),
      panel("Classes", classes),
    ];
  }

  function past(health) {
    const {
      chart,
      span_s: spanS,
      patterns = {},
      frequencies_hz: frequencies = [],
      survey: swept,
    } = trends.value ?? {};
    const unit = levelUnit(health.signal);
    const tunings = frequencies.map((hz) => [hz, hz ? frequency(hz) : "No frequency"]);
    const references = Object.keys(patterns);
    return [
      h(
        "div.columns.uneven",
        { "data-key": "past" },
        panel(
          [
            "Trends",
            tunings.length > 1 && choice("Frequency", tunings, chart.frequency_hz, set("frequencyHz")),
            choice("Period", SPANS, view.spanS, set("spanS")),
          ],
          trends.value ? problem(trends.error) : loading(trends),
          trends.value &&
            !chart &&
            h(
              "p.muted",
              null,
              "Nothing was recorded in this period. The journal gains a point at the end of each minute.",
            ),
          chart && trendCharts(chart, spanS, unit),
          chart &&
            h(
              "p.caption",
              null,
              "Level: the bold line is the mean pulse height, the pale one the highest, the dotted one the noise floor. A gap is time not monitored.",
            ),
        ),
        panel(
          "Pattern of the period",
          (references.length ? references : [null]).map((reference) =>
            h("div", null, pattern(patterns[reference] ?? [], unit, reference)),
          ),
        ),
      ),
      swept &&
        h(
          "div",
          { "data-key": "survey" },
          panel(["Latest survey", h("span.muted", null, stamp(swept.time))], survey(swept)),
        ),
    ];
  }

  return {
    title: name,
    section: "",
    load() {
      const health = find();
      if (!health) return;
      if (!view.held && !state.stale) live.want("live", { source: name }, 0.45);
      const asked = {
        source: name,
        simulated: health.simulated,
        span_s: view.spanS,
        frequency_hz: view.frequencyHz,
      };
      trends.want("trends", asked, view.spanS > 3600 ? 60 : 10);
    },
    render() {
      const health = find();
      if (!health)
        return [
          h("div.title", null, h("h1", null, name)),
          !state.stale && h("p.problem", null, "The service has no source of this name."),
        ];
      const alarms = state.plant.alarms.filter((alarm) => alarm.source === name);
      const inService = !alarms.some((alarm) => alarm.rule === "maintenance");
      const links = h(
        "div.links",
        null,
        h("a", { href: `#/alarms?${new URLSearchParams({ source: name })}` }, "Past alarms"),
        inService && orderButton("maintain", health),
      );
      return [
        h(
          "section.panel.lead",
          { "data-tone": toneOf(health), "data-key": "lead" },
          h("div.head", null, h("h1", null, name), simulatedTag(health), links),
          h("div.row", null, statusLine(health), readings(health)),
          remarks(health),
          h("p.caption", null, `${kindOf(health)} · ${modelNote(health)}`),
        ),
        standingPanel(alarms),
        now(health),
        past(health),
      ];
    },
  };
}
