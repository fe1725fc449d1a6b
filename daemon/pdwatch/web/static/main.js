// The frame of every view: it follows the plant, and says at once when it has lost it.

import { notify, signedIn } from "./actions.js";
import { alarm } from "./alarm.js";
import { alarms, needsAnswer } from "./alarms.js";
import { change, get, state } from "./api.js";
import { h, patch } from "./dom.js";
import { evidenceView } from "./evidence.js";
import { clock, moment, zone } from "./format.js";
import { overview } from "./overview.js";
import { alarmTone, symbol } from "./parts.js";
import { paintAll } from "./plot.js";
import { report } from "./report.js";
import { forgetToken, signIn, takeLink, token } from "./session.js";
import { source } from "./source.js";
import { teaching } from "./teaching.js";

const VIEWS = new Map(Object.entries({ alarms, alarm, source, teaching, evidence: evidenceView, report }));
const SECTIONS = [
  ["", "Overview"],
  ["alarms", "Alarms"],
  ["teaching", "Teaching"],
  ["report", "Report"],
];
const STALE_AFTER_MS = 2500;

const main = document.querySelector("main");
let view;
let [asking, frame, heardMs] = [false, 0, Date.now()];

function route() {
  const link = takeLink();
  if (link)
    signIn(link).then(
      () => notify("Signed in."),
      (error) => notify(error.message),
    );
  const [path, ...query] = location.hash.slice(2).split("?");
  view?.close?.();
  view = {
    section: VIEWS.has(path) ? path : "",
    ...(VIEWS.get(path) ?? overview)(new URLSearchParams(query.join("?"))),
  };
  main.replaceChildren();
  redraw();
}

async function follow() {
  if (Date.now() - heardMs > STALE_AFTER_MS && !state.stale) {
    state.stale = "The service does not answer.";
    redraw();
  }
  if (asking) return;
  asking = true;
  try {
    const [words, plant] = await Promise.all([
      state.words ?? get("words"),
      get("plant", {}, { timeoutS: 5 }),
    ]);
    Object.assign(state, { words, plant, stale: null });
    heardMs = Date.now();
  } catch (error) {
    if (error.status === 401) location.reload();
    state.stale = error.message;
    state.words ??= await get("words").catch(() => null);
  }
  asking = false;
  redraw();
}

const unanswered = () => state.plant?.alarms.filter(needsAnswer) ?? [];

function redraw() {
  const calling = unanswered();
  document.title = `${state.stale ? "STALE · " : calling.length ? `(${calling.length}) ` : ""}${view.title} · pdwatch`;
  // A hidden tab gets no frames, and so neither draws nor asks for more than the plant.
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    document.body.classList.toggle("stale", Boolean(state.stale));
    patch(document.querySelector("header"), header());
    patch(document.querySelector("#banner"), banner());
    if (!state.words) return;
    view.load?.();
    patch(main, view.render());
    paintAll();
  });
}

function header() {
  const calling = unanswered();
  const badge =
    calling.length > 0 &&
    h(
      "span.badge",
      { "aria-label": `${calling.length} unacknowledged` },
      symbol(alarmTone(calling[0])),
      calling.length,
    );
  const link = ([path, text]) =>
    h(
      "a",
      { href: `#/${path}`, "aria-current": path === view.section && "page" },
      text,
      path === "alarms" && badge,
    );
  const nowS = state.plant?.now_s;
  return [
    h("b.brand", null, "pdwatch"),
    h("nav", null, SECTIONS.map(link)),
    h("span.clock", null, state.stale ? "Not live" : nowS && `Live ${clock(nowS)} ${zone(nowS)}`),
    h("button", { type: "button", onclick: token() ? signOut : signedIn }, token() ? "Sign out" : "Sign in"),
  ];
}

function banner() {
  if (!state.stale) return null;
  const since = state.plant ? ` What is shown dates from ${moment(state.plant.now_s)}.` : "";
  return h(
    "p",
    null,
    symbol("stale"),
    h("span", null, h("b", null, "Stale: the plant may not be monitored."), ` ${state.stale}${since}`),
  );
}

async function signOut() {
  await change("session", {}, "DELETE").catch(() => {});
  forgetToken();
  redraw();
}

state.redraw = redraw;
addEventListener("hashchange", () => {
  route();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
addEventListener("resize", redraw);
new Worker("/static/ticker.js").onmessage = follow;
route();
follow();
