// One alarm: why it stands, what was done about it, and its evidence.

import { orderButton } from "./actions.js";
import { needsAnswer, stateText } from "./alarms.js";
import { Resource, state } from "./api.js";
import { h } from "./dom.js";
import { Evidence } from "./evidence.js";
import { decibels, frequency, levelUnit, localised, sentence, stamp } from "./format.js";
import {
  alarmTone,
  cell,
  choice,
  facts,
  loading,
  panel,
  priority,
  simulatedTag,
  sourceLink,
  table,
} from "./parts.js";

// Later events repeat the name of the last evidence.
const tookEvidence = (event) => event.evidence === `${event.epoch}-${event.seq}`;

export function alarm(query) {
  const id = query.get("id");
  const history = new Resource();
  let [seq, evidence] = [null, null];

  function show(name) {
    evidence?.close();
    evidence = new Evidence(name);
    state.redraw();
  }

  return {
    title: `Alarm ${id}`,
    section: "alarms",
    close: () => evidence?.close(),
    load() {
      if (seq !== state.plant?.seq) history.expire();
      seq = state.plant?.seq;
      history.want(`alarms/${encodeURIComponent(id)}`);
      const newest = history.value?.events.at(-1).evidence;
      if (newest && !evidence) evidence = new Evidence(newest);
      evidence?.load();
    },
    render() {
      if (!history.value) return [h("div.title", null, h("h1", null, `Alarm ${id}`)), loading(history)];
      const { events } = history.value;
      const last = events.at(-1);
      const pieces = events.filter(tookEvidence);
      const options = pieces
        .slice(-6)
        .map((event) => [event.evidence, `${sentence(event.event)} ${stamp(event.time)}`]);
      return [
        heading(last),
        pieces.length > 1 && choice("Evidence", options, evidence?.name, show),
        evidence?.render(),
        panel("History", table("history", ["Time", "Event", "By", "Note"], events.map(eventRow).reverse())),
      ];
    },
  };
}

function heading(last) {
  const source = state.plant?.sources.find((each) => each.source === last.source);
  const unit = source ? levelUnit(source.signal) : "dB";
  const canAccept = last.active && (last.rule === "discharge" || last.label === "floor_collapsed");
  const buttons =
    last.rule === "maintenance"
      ? orderButton("resume", last)
      : [
          needsAnswer(last) && orderButton("acknowledge", last, true),
          last.state === "shelved"
            ? orderButton("unshelve", last)
            : last.state !== "out_of_service" && orderButton("shelve", last),
          canAccept && orderButton("accept", last),
          orderButton("close", last),
        ];
  return h(
    "section.panel.lead",
    { "data-tone": alarmTone(last), "data-key": "lead" },
    h(
      "div.head",
      null,
      h(
        "h1",
        null,
        `Alarm ${last.id}: `,
        source ? h("a", { href: sourceLink(last.source) }, last.source) : last.source,
      ),
      simulatedTag(last),
    ),
    h("p.reason", null, sentence(localised(last.reason))),
    facts([
      ["Priority", h("span.status", null, priority(last))],
      [state.stale ? "Last known state" : "State", h("span", { id: "alarm-state" }, stateText(last))],
      ["Raised", stamp(last.raised)],
      last.frequency_hz && ["Frequency", frequency(last.frequency_hz)],
      last.level_db != null && ["Level when judged", decibels(last.level_db, unit)],
      last.rule === "discharge" && ["Baseline", decibels(last.baseline_db, unit)],
    ]),
    last.state !== "normal" && h("div.buttons", null, buttons),
  );
}

function eventRow(event) {
  const remarks = [
    ["raised", "escalated"].includes(event.event) && `${sentence(event.priority)} priority: ${event.reason}`,
    event.note,
    event.until && `until ${stamp(event.until)}`,
    !event.stored && "not yet stored in the journal",
  ];
  return h(
    "tr",
    null,
    cell("time", stamp(event.time)),
    cell("state", h("b", null, sentence(event.event))),
    cell("name", event.by),
    cell(
      "wide",
      remarks.filter(Boolean).join("; "),
      tookEvidence(event) && [
        " ",
        h("a", { href: `#/evidence?name=${event.evidence}` }, "Evidence"),
      ],
    ),
  );
}
