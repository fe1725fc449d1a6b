// Numbers, times and labels as text. A missing number is a dash, never 0.

import { state } from "./api.js";

export const MISSING = "–";
const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G"];
const zones = new Intl.DateTimeFormat(undefined, { timeZoneName: "short" });
const two = (number) => String(number).padStart(2, "0");

export const seconds = (iso) => Date.parse(iso) / 1000;
export const signed = (number) => String(number).replace("-", "−");
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)} %`;
export const decibels = (level, unit) => (level == null ? MISSING : `${signed(Math.round(level))} ${unit}`);
export const perSecond = (rate) => (rate == null ? MISSING : `${rate.toFixed(rate && rate < 10 ? 1 : 0)} /s`);
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export function si(value, unit, digits = 3) {
  if (value == null) return MISSING;
  const power = value ? Math.max(-4, Math.min(3, Math.floor(Math.log10(Math.abs(value)) / 3 + 1e-9))) : 0;
  return `${signed(Number((value / 1000 ** power).toPrecision(digits)))} ${PREFIXES[power + 4]}${unit}`.trim();
}

export const frequency = (hz) => si(hz, "Hz", 8);

export function zone(timeS) {
  return zones.formatToParts(1000 * timeS).find((part) => part.type === "timeZoneName").value;
}

export function day(timeS) {
  const date = new Date(1000 * timeS);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

export const clock = (timeS) => new Date(1000 * timeS).toTimeString().slice(0, 8);
export const moment = (timeS) => `${day(timeS)} ${clock(timeS)} ${zone(timeS)}`;
export const stamp = (iso) => moment(seconds(iso));
/** For the service's own sentences, whose times are UTC. */
export const localised = (text) => text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, stamp);

export function duration(lengthS) {
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([size]) => lengthS >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.floor(lengthS / size))} ${unit}`;
}

const known = (label) => (Object.hasOwn(state.words.labels, label) ? state.words.labels[label] : null);
export const labelName = (label) => known(label)?.name ?? sentence(label.replaceAll("_", " "));
export const levelUnit = (signal) => state.words.level_units[signal];

export function labelKind(label) {
  const kinds = state.words.kinds_by_spelling;
  const spelling = label.normalize("NFKC").toLowerCase().replace(/[\s_-]+/g, "");
  return known(label)?.kind ?? (Object.hasOwn(kinds, spelling) ? kinds[spelling] : "other");
}

export function byGravity(one, other) {
  const rank = (label) => state.words.kinds.indexOf(labelKind(label));
  return rank(one) - rank(other) || one.localeCompare(other);
}
