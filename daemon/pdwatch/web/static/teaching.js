// What waits for a label, what has one, and how that becomes the running model.

import { Resource } from "./api.js";
import { h } from "./dom.js";
import { lessonText } from "./evidence.js";
import { labelName, percent, stamp } from "./format.js";
import { cell, facts, loading, panel, simulatedTag, table } from "./parts.js";

export function teaching(query) {
  const page = Number(query.get("page")) || 0;
  const lessons = new Resource();
  return {
    title: "Teaching",
    load: () => lessons.want("teaching", { page }, 10),
    render() {
      const title = h(
        "div.title",
        null,
        h("h1", null, "Teaching"),
        h("p.muted", null, "Label what this site really hears, then train a model on it."),
      );
      if (!lessons.value) return [title, loading(lessons)];
      const { waiting, taught, totals, sets, more } = lessons.value;
      const list = (entries, last, none) =>
        entries.length
          ? table("pieces", ["Recorded", "Source", "Evidence", last], entries.map(row))
          : h("p.muted", null, none);
      return [
        title,
        panel(
          `Waiting for a label (${totals.waiting})`,
          list(waiting, "Heard as", "The evidence of alarms, and clips of unknown signals, appear here."),
        ),
        panel(
          `Labelled (${totals.taught})`,
          list(taught, "Label", "A labelled recording is kept for good, whatever the quota."),
        ),
        more && h("p", null, h("a", { href: `#/teaching?page=${page + 1}` }, "Older recordings")),
        sets.map(steps),
      ];
    },
  };
}

function row(entry) {
  if (entry.error) return h("tr", null, h("td.wide", { colspan: 4 }, entry.error));
  return h(
    "tr",
    { "data-key": entry.name },
    cell("time", stamp(entry.time)),
    cell("name", h("b", null, entry.source), " ", simulatedTag(entry)),
    cell(
      "state",
      h(
        "a",
        { href: `#/evidence?name=${entry.name}` },
        entry.alarm ? `Of alarm ${entry.alarm}` : "Unknown clip",
      ),
    ),
    cell(
      "wide",
      entry.lesson
        ? lessonText(entry.lesson)
        : `${labelName(entry.suspect ?? "overloaded")}, ${percent(entry.share)} of it`,
    ),
  );
}

function steps({ signal, simulated, counts, unplaced, model, commands }) {
  const code = (text) => h("code", null, text);
  const step = (text, ...lines) => h("li", null, text, h("pre", { tabindex: 0 }, lines.join("\n")));
  const reload = "sudo systemctl reload pdwatch";
  const asService = (command) => `sudo -u pdwatch ${command}`;
  return panel(
    [`Make a model of ${signal === "audio" ? "EMI audio" : "UHF pulses"}`, simulatedTag({ simulated })],
    simulated &&
      h(
        "p.muted",
        null,
        "These come from a simulator or a replay, and are kept apart from the plant's. Use them only to rehearse.",
      ),
    facts(Object.entries(counts).map(([label, recordings]) => [labelName(label), recordings])),
    h(
      "ol.steps",
      null,
      step(
        ["Train.", unplaced.length > 0 && [" For ", code("RULE"), " write arcing, discharge or harmless."]],
        asService(commands.train),
      ),
      step(
        ["Compare it with the running model. ", code("CONFIG"), " is the service's configuration file."],
        asService(commands.evaluate),
      ),
      step(
        [
          "Switch it in. The first time, add ",
          code(`model = ${JSON.stringify(model)}`),
          " to each source that is to use it.",
        ],
        `${asService(commands.switch)} && ${reload}`,
      ),
      step("To go back:", `${asService(commands.rollback)} && ${reload}`),
    ),
  );
}
