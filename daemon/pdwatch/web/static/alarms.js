// Lists of alarms: those that stand, and those that have ended.

import { orderButton } from "./actions.js";
import { Resource, state } from "./api.js";
import { h } from "./dom.js";
import { localised, sentence, stamp } from "./format.js";
import { alarmTone, cell, loading, panel, priority, simulatedTag, table } from "./parts.js";

export const needsAnswer = (alarm) => alarm.state === "unacknowledged" || alarm.state === "returned";

export function stateText(alarm) {
  return state.words.states[alarm.state] + (alarm.until ? ` until ${stamp(alarm.until)}` : "");
}

function row(alarm, ...last) {
  return h(
    "tr",
    { "data-key": alarm.id, "data-tone": alarmTone(alarm), class: needsAnswer(alarm) && "calling" },
    cell("status", priority(alarm)),
    cell(
      "name",
      h("b", null, alarm.source === "service" ? "The service" : alarm.source),
      " ",
      simulatedTag(alarm),
    ),
    cell("wide", h("a", { href: `#/alarm?id=${alarm.id}` }, sentence(localised(alarm.reason)))),
    cell("time", stamp(alarm.raised)),
    last,
  );
}

/** Nothing, where no alarm stands. */
export const standingPanel = (alarms) =>
  alarms.length > 0 &&
  h("section.panel", { "data-key": "alarms", "aria-label": "Standing alarms" }, standingAlarms(alarms));

function standingAlarms(alarms) {
  const action = (alarm) =>
    alarm.rule === "maintenance"
      ? orderButton("resume", alarm)
      : needsAnswer(alarm) && orderButton("acknowledge", alarm, true);
  const rows = alarms.map((alarm) =>
    row(alarm, cell("state", stateText(alarm)), cell("action", action(alarm))),
  );
  return table(
    "alarms",
    ["Priority", "Source", "Alarm", "Raised", state.stale ? "Last known state" : "State", ""],
    rows,
  );
}

export function alarms(query) {
  const ended = new Resource();
  const [source, before] = [query.get("source"), query.get("before")];
  return {
    title: "Alarms",
    load: () => ended.want("alarms", { source, before }, 5),
    render() {
      const standing = (state.plant?.alarms ?? []).filter((alarm) => !source || alarm.source === source);
      const past = ended.value?.alarms;
      const older = () => `#/alarms?${new URLSearchParams({ source: source ?? "", before: past.at(-1).id })}`;
      const none = state.stale ? "Unknown: the service is out of reach." : "No alarm is standing.";
      return [
        h("div.title", null, h("h1", null, source ? `Alarms of ${source}` : "Alarms")),
        panel("Standing", standing.length ? standingAlarms(standing) : h("p.muted", null, none)),
        panel(
          "Ended",
          !past && loading(ended),
          past?.length === 0 && h("p.muted", null, "None yet."),
          past?.length > 0 &&
            table(
              "alarms",
              ["Priority", "Source", "Alarm", "Raised", "Ended"],
              past.map((alarm) => row(alarm, cell("time ended", stamp(alarm.time)))),
            ),
          ended.value?.more && h("p", null, h("a", { href: older() }, "Older alarms")),
        ),
      ];
    },
  };
}
