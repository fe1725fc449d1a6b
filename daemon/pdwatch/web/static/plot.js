// A canvas with two axes and a cursor. What stands in it is the caller's to draw.

import { h } from "./dom.js";
import { clock, signed } from "./format.js";

const MARGIN = { left: 52, right: 14, top: 20, bottom: 22 };
const TIME_STEPS_S = [300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const DAY_S = 86400;

/**
 * An axis is {min, max, scale: "log" | "time", ticks, format, title}.
 * `draw(pen, X, Y, colour)` gets the maps from values to pixels. `readout(x)` words the cursor's place.
 * With `empty`, that text stands in place of the data.
 */
export function plot(spec) {
  const cursor = spec.readout &&
    !spec.empty && {
      tabindex: 0,
      onpointermove: ({ target, offsetX }) => moveCursor(target, offsetX),
      onpointerleave: ({ target }) => moveCursor(target, null),
      onblur: ({ target }) => moveCursor(target, null),
      onkeydown: (event) => {
        const canvas = event.target;
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key] * (event.shiftKey ? 40 : 4);
        if (step) moveCursor(canvas, (canvas.cursorX ?? canvas.clientWidth - MARGIN.right) + step);
      },
    };
  const label = spec.empty ? `${spec.label}: ${spec.empty}` : spec.label;
  return h("canvas", { role: "img", "aria-label": label, "data-key": spec.label, spec, ...cursor });
}

export function paintAll() {
  const canvases = [...document.querySelectorAll("canvas")];
  for (const canvas of canvases) canvas.style.height = `${canvas.spec.height + MARGIN.top + MARGIN.bottom}px`;
  canvases.forEach(paint);
}

/** The least and greatest of the values, a little widened, and at least `least` apart. */
export function range(values, least) {
  let [min, max] = [Infinity, -Infinity];
  for (const value of values) if (value != null) [min, max] = [Math.min(min, value), Math.max(max, value)];
  if (min > max) return { min: 0, max: 1, ticks: [] };
  const margin = Math.max(0.08 * (max - min), (least - (max - min)) / 2);
  return { min: min - margin, max: max + margin };
}

function moveCursor(canvas, x) {
  const inside = Math.max(MARGIN.left, Math.min(x, canvas.clientWidth - MARGIN.right));
  canvas.cursorX = x === null ? null : inside;
  paint(canvas);
}

function paint(canvas) {
  const { x, y, draw, readout, empty } = canvas.spec;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  const write = (text, atX, atY, align, ink = "muted") => {
    Object.assign(pen, { textAlign: align, fillStyle: colour(ink) });
    pen.fillText(text, atX, atY);
  };
  const rule = (atX, atY, across, down, ink = "grid") => {
    pen.fillStyle = colour(ink);
    pen.fillRect(Math.round(atX), Math.round(atY), across, down);
  };
  rule(left, bottom, right - left, 1, "line");
  if (empty) {
    pen.font = `13px ${style.fontFamily}`;
    return write(empty, (left + right) / 2, (top + bottom) / 2, "center");
  }
  const [X, Y] = [scale(x, left, right), scale(y, bottom, top)];
  for (const [value, text] of ticks(x, (right - left) / 80)) {
    const half = pen.measureText(text).width / 2;
    rule(X(value), top, 1, bottom - top);
    write(text, Math.min(X(value), width - half), bottom + 12, "center");
  }
  for (const [value, text] of ticks(y, (bottom - top) / 34)) {
    if (Y(value) < bottom - 1) rule(left, Y(value), right - left, 1);
    write(text, left - 6, Y(value), "right");
  }
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left + 1, bottom - top + 1);
  pen.clip();
  draw(pen, X, Y, colour);
  pen.restore();
  if (readout && canvas.cursorX != null) {
    rule(canvas.cursorX, top, 1, bottom - top, "muted");
    write(
      readout(x.min + ((canvas.cursorX - left) / (right - left)) * (x.max - x.min)),
      width,
      7,
      "right",
      "ink",
    );
  } else {
    write(y.title ?? "", 0, 7, "left");
    write(x.title ?? "", right, 7, "right");
  }
}

function scale({ min, max, scale: kind }, from, to) {
  const warp = kind === "log" ? Math.log : Number;
  return (value) => from + ((warp(value) - warp(min)) / (warp(max) - warp(min))) * (to - from);
}

function ticks(axis, room) {
  if (axis.scale === "time") return timeTicks(axis, room);
  const format = axis.format ?? ((value) => signed(Number(value.toPrecision(6))));
  const values = axis.ticks ?? (axis.scale === "log" ? logTicks(axis, room) : linearTicks(axis, room));
  return values.map((value) => [value, format(value)]);
}

function linearTicks({ min, max }, room) {
  const rough = (max - min) / Math.max(2, room);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((size) => size * decade >= 0.8 * rough);
  const first = Math.ceil(min / step);
  return Array.from(
    { length: Math.floor(max / step + 1e-9) - first + 1 },
    (_, at) => (first + at) * step + 0,
  );
}

function logTicks({ min, max }, room) {
  const perDecade = room / Math.log10(max / min);
  if (max / min < 4) return linearTicks({ min, max }, room);
  const values = [];
  for (let power = Math.floor(Math.log10(min)); 10 ** power <= max; power++) {
    values.push(...(perDecade >= 2 ? [1, 2, 5] : [1]).map((size) => size * 10 ** power));
  }
  return values.filter((value) => value >= min && value <= max);
}

/** On the local calendar, so that ticks stay at midnight across a change of the clocks. */
function timeTicks({ min, max }, room) {
  const roughS = (max - min) / Math.max(2, room);
  const stepS = TIME_STEPS_S.find((step) => step >= roughS) ?? Math.ceil(roughS / DAY_S) * DAY_S;
  const months = roughS > 14 * DAY_S ? Math.ceil(roughS / (31 * DAY_S)) : 0;
  const date = new Date(1000 * min);
  date.setHours(0, 0, 0, 0);
  if (months) date.setDate(1);
  const found = [];
  for (let timeS; (timeS = date.getTime() / 1000) <= max;) {
    const parts = months ? { month: "short", year: "numeric" } : { day: "numeric", month: "short" };
    const midnight = clock(timeS) === "00:00:00";
    if (timeS >= min)
      found.push([timeS, midnight ? date.toLocaleDateString("en-GB", parts) : clock(timeS).slice(0, 5)]);
    if (months) date.setMonth(date.getMonth() + months);
    else if (stepS >= DAY_S) date.setDate(date.getDate() + stepS / DAY_S);
    else date.setTime(date.getTime() + 1000 * stepS);
  }
  return found;
}
