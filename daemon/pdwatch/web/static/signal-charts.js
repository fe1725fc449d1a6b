// Pictures of a stretch of signal, live or from evidence.

import { state } from "./api.js";
import { h } from "./dom.js";
import { byGravity, count, frequency, labelKind, labelName, percent, si, signed } from "./format.js";
import { choice, panel } from "./parts.js";
import { plot, range } from "./plot.js";

const LANE_HEIGHT = 32;
const [PHASE_STEP_DEG, HEIGHT_STEP_DB] = [5, 2];
const PHASES = {
  absolute: "Phase is absolute, from the mains reference.",
  relative: "Phase is relative: 0° is not the voltage zero, and it shifts when tracking starts afresh.",
};

export function trace(pen, values, X, Y) {
  pen.beginPath();
  values.forEach((value, at) =>
    pen[values[at - 1] == null ? "moveTo" : "lineTo"](X(at), value == null ? NaN : Y(value)),
  );
  pen.lineJoin = "round";
  pen.stroke();
}

/** `marks` are [seconds, text]. */
export function waveform(signal, empty, { marks = [], height = 150 } = {}) {
  const { samples = [], length_s: lengthS, spectrum_db: isPulse } = signal ?? {};
  return plot({
    label: "Waveform",
    height,
    empty,
    x: { min: 0, max: lengthS, format: (value) => (value ? si(value, "s") : "0") },
    y: { ...range(samples, 1e-9), title: isPulse ? "Volts" : "Of full scale" },
    draw(pen, X, Y, colour) {
      pen.strokeStyle = colour("trace");
      trace(pen, samples, (at) => X((at / samples.length) * lengthS), Y);
      pen.fillStyle = colour("ink");
      for (const [timeS, text] of marks) {
        pen.fillRect(X(timeS), 0, 1.5, 1000);
        pen.textAlign = "right";
        pen.fillText(text, X(timeS) - 4, 27);
      }
    },
  });
}

export function spectrum(signal, empty) {
  const { spectrum_db: levels, rate_hz: rateHz } = signal ?? {};
  return plot({
    label: "Spectrum of the pulse",
    height: 150,
    empty,
    x: { min: 0, max: rateHz / 2, format: (value) => (value ? si(value, "Hz") : "0") },
    y: { min: -60, max: 3, title: "dB below its peak" },
    readout: (hz) => si(hz, "Hz"),
    draw(pen, X, Y, colour) {
      pen.strokeStyle = colour("trace");
      trace(pen, levels, (at) => X(((at / (levels.length - 1)) * rateHz) / 2), Y);
    },
  });
}

/** A named lane for each label. `bars` gives, by label, [from, to, share]. */
export function lanes(label, bars, x, empty, readout, title) {
  const labels = [...bars.keys()].sort(byGravity);
  return plot({
    label: `${label}: ${labels.map(labelName).join(", ")}`,
    height: LANE_HEIGHT * Math.max(1, labels.length),
    empty,
    x,
    y: { min: labels.length, max: 0, ticks: [], title },
    readout,
    draw(pen, X, Y, colour) {
      labels.forEach((name, lane) => {
        Object.assign(pen, { fillStyle: colour("ink"), textAlign: "left" });
        pen.fillText(labelName(name), X(x.min) + 3, Y(lane) + 9);
        pen.fillStyle = colour("line");
        pen.fillRect(X(x.min), Y(lane + 1), X(x.max) - X(x.min), 1);
        pen.fillStyle = colour(`kind-${labelKind(name)}`);
        for (const [from, to, share] of bars.get(name)) {
          const [left, height] = [Math.floor(X(from)), share && Math.max(1, 15 * share)];
          pen.fillRect(left, Y(lane + 1) - height, Math.max(1, Math.ceil(X(to)) - left), height);
        }
      });
    },
  });
}

/** `place(result, index)` gives a result's [from, to] on the axis `x`. */
export function timeline(results, place, x, empty) {
  const bars = new Map();
  results.forEach((result, at) => {
    const label = result.label ?? "overloaded";
    if (!bars.has(label)) bars.set(label, []);
    bars.get(label).push([...place(result, at), 1]);
  });
  return lanes("Classes heard", bars, x, empty);
}

/** `cells` are [degrees, dB, count]. The height axis also covers `frame`, if given. */
export function pattern(cells, unit, reference, empty, frame = cells) {
  const most = Math.max(2, ...cells.map((cell) => cell[2]));
  const total = cells.reduce((sum, cell) => sum + cell[2], 0);
  const y = {
    ...range(
      frame.map((cell) => cell[1]),
      30,
    ),
    title: `Pulse height, ${unit}`,
  };
  const canvas = plot({
    label: "Phase-resolved pattern",
    height: 190,
    empty: empty ?? (!total && "No pulses with a known phase"),
    x: {
      min: 0,
      max: 360,
      ticks: [0, 90, 180, 270, 360],
      format: (deg) => `${deg}°`,
      title: `${total.toLocaleString("en")} pulses`,
    },
    y,
    draw(pen, X, Y, colour) {
      if (reference === "absolute") {
        const sine = Array.from({ length: 361 }, (_, deg) => Math.sin((deg * Math.PI) / 180));
        pen.strokeStyle = colour("line");
        trace(pen, sine, X, (value) => Y((y.min + y.max + 0.9 * value * (y.max - y.min)) / 2));
      }
      pen.fillStyle = colour("density");
      for (const [deg, db, pulses] of cells) {
        const [left, top] = [X(deg - PHASE_STEP_DEG / 2), Y(db + HEIGHT_STEP_DB / 2)].map(Math.round);
        const [right, bottom] = [X(deg + PHASE_STEP_DEG / 2), Y(db - HEIGHT_STEP_DB / 2)].map(Math.round);
        pen.globalAlpha = 0.15 + 0.85 * (Math.log(pulses) / Math.log(most)) ** 1.5;
        pen.fillRect(left, top, right - left, bottom - top);
      }
    },
  });
  return [
    canvas,
    !canvas.spec.empty && h("p.caption", null, "Stronger shade, more pulses. ", PHASES[reference]),
  ];
}

function cellsOf(pulses) {
  const cells = new Map();
  const middle = (value, step) => (Math.floor(value / step) + 0.5) * step;
  for (const { phase_deg: deg, peak_v: volts } of pulses) {
    if (deg == null || !volts) continue;
    const place = [middle(deg, PHASE_STEP_DEG), middle(20 * Math.log10(volts), HEIGHT_STEP_DB)];
    cells.set(`${place}`, [...place, 1 + (cells.get(`${place}`)?.[2] ?? 0)]);
  }
  return [...cells.values()];
}

/** The map and the pattern. Choosing a group, which is kept in `view`, leaves only its pulses in the pattern. */
export function separation(signal, view, empty) {
  const pulses = signal?.results ?? [];
  const placed = pulses.filter((pulse) => pulse.duration_s && pulse.bandwidth_hz);
  const groups = [...new Set(placed.map((pulse) => pulse.group))].filter(Boolean).sort();
  const group = groups.includes(view.group) ? view.group : null;
  const members = (number) => pulses.filter((pulse) => number === null || pulse.group === number);
  const axis = (name, unit, title) => {
    const { min, max } = range(
      placed.map((pulse) => Math.log10(pulse[name])),
      1,
    );
    return { min: 10 ** min, max: 10 ** max, scale: "log", format: (value) => si(value, unit), title };
  };
  const map = plot({
    label: "Map of duration against bandwidth",
    height: 190,
    empty: empty ?? (!placed.length && "No pulse stands clear of the noise"),
    x: axis("duration_s", "s", "Across: duration"),
    y: axis("bandwidth_hz", "", "Bandwidth, Hz"),
    draw(pen, X, Y, colour) {
      for (const pulse of placed) {
        const chosen = group === null ? pulse.group : pulse.group === group;
        Object.assign(pen, {
          fillStyle: colour(chosen ? "density" : "muted"),
          globalAlpha: chosen ? 0.55 : 0.25,
        });
        pen.fillRect(X(pulse.duration_s) - 2, Y(pulse.bandwidth_hz) - 2, 4, 4);
      }
      Object.assign(pen, {
        globalAlpha: 1,
        strokeStyle: colour("muted"),
        fillStyle: colour("ink"),
        textAlign: "left",
      });
      for (const number of groups) {
        const across = range(
          members(number).map((pulse) => X(pulse.duration_s)),
          14,
        );
        const down = range(
          members(number).map((pulse) => Y(pulse.bandwidth_hz)),
          14,
        );
        pen.strokeRect(across.min, down.min, across.max - across.min, down.max - down.min);
        pen.fillText(number, across.min + 3, Math.max(down.min, 20) + 8);
      }
    },
  });
  const locked = (number) =>
    percent(members(number).filter((pulse) => pulse.mains_locked).length / members(number).length);
  const options = [[null, "All"], ...groups.map((number) => [number, `Group ${number}`])];
  const choose = (number) => {
    view.group = number;
    state.redraw();
  };
  return [
    panel(
      ["Source map", !empty && groups.length > 1 && choice("Pulses in the pattern", options, group, choose)],
      map,
      !empty &&
        h(
          "p.caption",
          null,
          groups.map(
            (number) =>
              `Group ${number}: ${count(members(number).length, "pulse")}, ${locked(number)} locked to the mains. `,
          ),
        ),
    ),
    panel(
      group ? `Phase pattern of group ${group}` : "Phase pattern",
      pattern(cellsOf(members(group)), "dBV", signal?.phase_reference, empty, cellsOf(pulses)),
    ),
  ];
}

export function survey({ frequencies_hz: frequencies, levels, unit, peaks }) {
  const name = (peak) =>
    peak.broadcast ? "Broadcast, set aside" : peak.label ? labelName(peak.label) : "Not judged";
  const y = range(levels, 30);
  return [
    plot({
      label: "Survey spectrum",
      height: 180,
      x: { min: frequencies[0], max: frequencies.at(-1), scale: "log", format: (hz) => si(hz, "Hz") },
      y: { ...y, max: y.max + 0.1 * (y.max - y.min), title: unit },
      draw(pen, X, Y, colour) {
        Object.assign(pen, { strokeStyle: colour("trace"), fillStyle: colour("ink"), textAlign: "center" });
        trace(pen, levels, (at) => X(frequencies[at]), Y);
        peaks.forEach((peak, at) => pen.fillText(at + 1, X(peak.frequency_hz), Y(peak.level) - 9));
      },
    }),
    h(
      "ol.peaks",
      null,
      peaks.map((peak) =>
        h(
          "li",
          null,
          h("b", null, name(peak)),
          ` ${frequency(peak.frequency_hz)}, ${signed(Math.round(peak.level))} ${unit}`,
        ),
      ),
    ),
  ];
}
