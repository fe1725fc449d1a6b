// Asks for a report, or for the same period as CSV.

import { field, notify, submitting } from "./actions.js";
import { address, request, state } from "./api.js";
import { h } from "./dom.js";
import { panel, problem } from "./parts.js";

const PERIODS = [
  "Last 30 days",
  "Last 7 days",
  "Today",
  "Yesterday",
  "Last week",
  "This month",
  "Last month",
  "This year",
  "Last year",
];
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function report() {
  let [refusal, working, byDates] = [null, false, false];

  async function download(values, button) {
    [refusal, working] = [null, true];
    state.redraw();
    const answer = await request(address(`reports/${button.value}`, { ...values, zone }), { timeoutS: 120 });
    const name = answer.headers.get("Content-Disposition").split('"')[1];
    const href = URL.createObjectURL(await answer.blob());
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
    notify(`Downloaded ${name}.`);
  }

  return {
    title: "Report",
    render() {
      const onchange = ({ target }) => {
        byDates = !target.value;
        state.redraw();
      };
      const date = (text, name) =>
        h("label", { "data-key": name }, text, h("input", { name, type: "date", required: true }));
      const button = (tag, value, text) => h(tag, { value, "aria-disabled": working && "true" }, text);
      const sources = (state.plant?.sources ?? []).map(({ source }) =>
        h("option", { value: source }, source),
      );
      return [
        h(
          "div.title",
          null,
          h("h1", null, "Report"),
          h("p.muted", null, "One file that needs no server, and prints well."),
        ),
        panel(
          "Choose a period",
          h(
            "form.fields.inline",
            { onsubmit: submitting(download, (error) => ([refusal, working] = [error, false])) },
            field(
              "Period",
              h(
                "select",
                { name: "period", onchange },
                PERIODS.map((text) => h("option", null, text)),
                h("option", { value: "" }, "Between two dates…"),
              ),
            ),
            byDates && [date("First day", "first"), date("Last day", "last")],
            field("Sources", h("select", { name: "source" }, h("option", { value: "" }, "All"), sources)),
            h(
              "div.buttons",
              null,
              button("button.primary", "report.html", "Download report"),
              button("button", "trends.csv", "Trends as CSV"),
              button("button", "alarms.csv", "Alarms as CSV"),
            ),
          ),
          working && h("p", { role: "status" }, "Working…"),
          problem(refusal),
          h(
            "p.caption",
            null,
            `Days begin at midnight in ${zone}. The report gives each asset's state, trends and patterns, its alarms and what was done about them, and the share of time really monitored.`,
          ),
        ),
      ];
    },
  };
}
