// A source's history. Time with no data stays a gap: no line crosses it.

import { clock, day, decibels, labelName, percent, perSecond, zone } from "./format.js";
import { plot, range } from "./plot.js";
import { lanes } from "./signal-charts.js";

// Stray windows are normal, and would put colour on a healthy source.
const LEAST_SHARE = 0.005;
const STEPS = { 60: "a minute", 3600: "an hour", 86400: "a UTC day" };

export function trendCharts(chart, [min, max], unit) {
  const { starts_s: starts, lengths_s: lengths } = chart;
  const x = { min, max, scale: "time", title: `Time, ${zone(max)}` };
  const when = (timeS) => `${day(timeS)} ${clock(timeS).slice(0, 5)} ${zone(timeS)}`;
  const readout = (describe) => (timeS) => {
    const at = starts.findLastIndex((startS) => startS <= timeS);
    return timeS < starts[at] + lengths[at]
      ? `${when(starts[at])}: ${describe(at)}`
      : `${when(timeS)}: no data`;
  };

  function line(pen, values, X, Y) {
    const joins = (at) =>
      values[at] != null && values[at + 1] != null && starts[at] + lengths[at] === starts[at + 1];
    pen.beginPath();
    values.forEach((value, at) => {
      if (value == null) return;
      const [from, to] = [X(starts[at]), X(Math.min(max, starts[at] + lengths[at]))];
      if (joins(at - 1)) pen.lineTo((from + to) / 2, Y(value));
      else pen.moveTo(Math.min(from, to - 2), Y(value));
      if (!joins(at)) pen.lineTo(to, Y(value));
    });
    pen.lineJoin = "round";
    pen.stroke();
  }

  const { level_db: means, max_level_db: highest, floor_db: floors, pulse_rate_hz: rates } = chart;
  const classes = Object.entries(chart.labels).filter(([, shares]) => Math.max(...shares) >= LEAST_SHARE);
  const bars = classes.map(([label, shares]) => [
    label,
    shares.map((share, at) => [starts[at], starts[at] + lengths[at], share >= LEAST_SHARE ? share : 0]),
  ]);
  const heard = (at) =>
    classes
      .filter(([, shares]) => shares[at] >= LEAST_SHARE)
      .map(([label, shares]) => `${labelName(label)} ${percent(shares[at])}`);
  const fastest = Math.max(1, range(rates, 0).max);
  return [
    plot({
      label: "Level trend",
      height: 150,
      empty: means.every((level) => level == null) && "No level: no pulses were measured",
      x,
      y: { ...range([...means, ...highest, ...floors], 20), title: `Level, ${unit}` },
      readout: readout((at) => `${decibels(means[at], unit)}, highest ${decibels(highest[at], unit)}`),
      draw(pen, X, Y, colour) {
        pen.strokeStyle = colour("faint");
        line(pen, highest, X, Y);
        pen.strokeStyle = colour("muted");
        pen.setLineDash([2, 3]);
        line(pen, floors, X, Y);
        pen.setLineDash([]);
        Object.assign(pen, { strokeStyle: colour("trace"), lineWidth: 1.75 });
        line(pen, means, X, Y);
      },
    }),
    plot({
      label: "Pulse-rate trend",
      height: 90,
      x: { ...x, title: "" },
      y: { min: -0.03 * fastest, max: 1.05 * fastest, title: "Pulses a second" },
      readout: readout((at) => perSecond(rates[at])),
      draw(pen, X, Y, colour) {
        Object.assign(pen, { strokeStyle: colour("trace"), lineWidth: 1.75 });
        line(pen, rates, X, Y);
      },
    }),
    lanes(
      "Classes over time",
      new Map(bars),
      { ...x, title: "" },
      !bars.length && "Nothing triggered",
      readout((at) => heard(at).join(", ") || "nothing triggered"),
      "Share of each class",
    ),
    plot({
      label: "Share of time monitored",
      height: 26,
      x: { ...x, title: `Steps of ${STEPS[chart.step_s]}` },
      y: { min: 0, max: 1, ticks: [0, 1], format: percent, title: "Time monitored" },
      readout(timeS) {
        const row = chart.monitored.find(([startS, lengthS]) => timeS >= startS && timeS < startS + lengthS);
        return `${when(row?.[0] ?? timeS)}: ${percent(row?.[2] ?? 0)} monitored`;
      },
      draw(pen, X, Y, colour) {
        pen.fillStyle = colour("kind-harmless");
        for (const [startS, lengthS, share] of chart.monitored) {
          const left = Math.floor(X(startS));
          pen.fillRect(left, Y(share), Math.ceil(X(startS + lengthS)) - left, Y(0) - Y(share));
        }
      },
    }),
  ];
}
