// A piece of evidence: see it, hear it, take it away, and say what it is.

import { field, nameField, notify, signedIn, submitting } from "./actions.js";
import { Resource, address, change, request, state } from "./api.js";
import { h } from "./dom.js";
import { count, labelName, levelUnit, seconds, si, signed, stamp } from "./format.js";
import { loading, modelNote, panel, problem, simulatedTag, sourceLink } from "./parts.js";
import { pattern, separation, spectrum, timeline, waveform } from "./signal-charts.js";

// The service saves evidence at once, and again with what followed.
const GROWING_S = 660;
const OTHER = "/other";

export class Evidence {
  #facts = new Resource();
  #path;
  #pulse = null;
  #sound = { url: null, results: 0, error: null };
  #player = null;
  #typing = false;
  #refusal = null;
  group = null;

  constructor(name) {
    this.name = name;
    this.#path = `evidence/${encodeURIComponent(name)}`;
  }

  get piece() {
    return this.#facts.value;
  }

  load() {
    const { piece } = this;
    const listening = this.#player?.paused === false;
    const growing = piece && state.plant?.now_s - seconds(piece.time) < GROWING_S;
    if (!listening) this.#facts.want(this.#path, { pulse: this.#pulse }, growing ? 5 : Infinity);
    if (piece?.signal === "audio" && piece.results.length !== this.#sound.results && !listening)
      this.#fetchSound();
  }

  close() {
    URL.revokeObjectURL(this.#sound.url);
  }

  async #fetchSound() {
    this.#sound.results = this.piece.results.length;
    try {
      // As a blob, in which the player can seek.
      const blob = await (await request(address(`${this.#path}/audible`))).blob();
      if (this.#player?.paused === false) return void (this.#sound.results = 0);
      this.close();
      Object.assign(this.#sound, { url: URL.createObjectURL(blob), error: null });
    } catch (error) {
      this.#sound.error = error;
    }
    state.redraw();
  }

  render() {
    const { piece } = this;
    const body = piece
      ? [piece.signal === "audio" ? this.#audio(piece) : this.#captures(piece), this.#teaching(piece)]
      : panel("Evidence", loading(this.#facts));
    return h("div.stack", { "data-key": this.name }, body);
  }

  #head(piece, ending) {
    const download = (part, text) => h("a", { href: address(`${this.#path}/${part}`), download: true }, text);
    return [
      "Evidence",
      h("div.links", null, download("signal", `Download ${ending}`), download("facts", "Download results")),
    ];
  }

  #caption(piece, text) {
    const copy = piece.original
      ? ""
      : " The evidence itself has been removed; this is the part that was taught.";
    return [
      problem(this.#facts.error),
      h("p.caption", null, `${text} Recorded ${stamp(piece.time)}. ${modelNote(piece)}.${copy}`),
    ];
  }

  #audio(piece) {
    const windowS = piece.length_s / piece.results.length;
    const playedS = this.#player?.currentTime;
    const marks = [
      piece.results_before_alarm && [piece.results_before_alarm * windowS, "Alarm"],
      playedS && [playedS, ""],
    ];
    const follow = ({ target }) => {
      this.#player = target;
      state.redraw();
    };
    const x = { min: 0, max: piece.length_s, format: (value) => (value ? si(value, "s") : "0") };
    return h(
      "div.columns.uneven",
      null,
      panel(
        this.#head(piece, ".wav"),
        h("audio", {
          controls: true,
          controlslist: "nodownload",
          src: this.#sound.url,
          "aria-label": "Play the evidence",
          onplay: follow,
          ontimeupdate: follow,
        }),
        problem(this.#sound.error),
        waveform(piece, null, { marks: marks.filter(Boolean), height: 100 }),
        timeline(piece.results, (_, at) => [at * windowS, (at + 1) * windowS], x),
        disputeNote(piece),
        this.#caption(
          piece,
          `Played with a gain of ${signed(Math.round(piece.gain_db))} dB; the download is exact.`,
        ),
      ),
      panel("Phase pattern", pattern(piece.pattern, levelUnit("audio"), piece.phase_reference)),
    );
  }

  #captures(piece) {
    const total = piece.results.length;
    const turn = (by, text) => {
      const onclick = () => {
        this.#pulse = (piece.pulse + by + total) % total;
        state.redraw();
      };
      return h("button", { type: "button", onclick }, text);
    };
    const { label } = piece.results[piece.pulse];
    return h(
      "div.columns",
      null,
      panel(
        this.#head(piece, ".trc"),
        waveform(piece),
        h(
          "div.buttons",
          null,
          turn(-1, "Previous"),
          turn(1, "Next"),
          `Pulse ${piece.pulse + 1} of ${total}: ${labelName(label ?? "overloaded")}`,
        ),
      ),
      panel("Spectrum", spectrum(piece), this.#caption(piece, "The download is exact.")),
      separation(piece, this),
    );
  }

  #teaching(piece) {
    if (!piece.suspect) return null;
    const noun = piece.signal === "audio" ? "window" : "pulse";
    const lesson = piece.lessons.at(-1);
    const taught = lesson && lesson.label !== "unknown";
    const part = lesson ? (lesson.heard_as ?? "") : piece.suspect;
    const doubted = ["unknown", "disputed"].includes(piece.suspect);
    const label = taught ? lesson.label : doubted ? "" : piece.suspect;
    const total = piece.heard.reduce((sum, [, results]) => sum + results, 0);
    const parts = [
      ...piece.heard.map(([heard, results]) => [
        heard,
        heard === "disputed"
          ? `The ${count(results, `disputed ${noun}`)}`
          : `The ${count(results, noun)} heard as ${labelName(heard)}`,
      ]),
      ["", `All ${count(total, noun)}`],
    ];
    const labels = [...new Set([...piece.classes, label].filter(Boolean))].map((name) => [
      name,
      labelName(name),
    ]);
    const options = (pairs, chosen) =>
      pairs.map(([value, text]) =>
        h("option", { value, selected: value === chosen, "data-key": value }, text),
      );
    const onchange = ({ target }) => {
      this.#typing = target.value === OTHER;
      state.redraw();
    };
    const onsubmit = submitting(
      (values, button) => this.#teach(values, button?.value === "withdraw"),
      (error) => (this.#refusal = error),
    );
    return panel(
      "Teach",
      h(
        "form.fields.inline",
        { onsubmit },
        field("Part", h("select", { name: "part" }, options(piece.original ? parts : parts.slice(-1), part))),
        field(
          "What it is",
          h(
            "select",
            { name: "label", required: true, onchange },
            options([["", "Choose…"], ...labels, [OTHER, "Another class…"]], label),
          ),
        ),
        this.#typing &&
          h(
            "label",
            { "data-key": "typed" },
            "Name of the class",
            h("input", { name: "typed", required: true, maxlength: 40 }),
          ),
        field("Note (optional)", h("input", { name: "note", maxlength: 1000 })),
        nameField(),
        h(
          "div.buttons",
          null,
          h("button.primary", null, "Save label"),
          taught && h("button", { value: "withdraw", formnovalidate: true }, "Withdraw"),
        ),
      ),
      problem(this.#refusal),
      piece.lessons.length > 0 &&
        h("ul.lessons", null, piece.lessons.map((each) => h("li", null, lessonText(each))).reverse()),
      h(
        "p.caption",
        null,
        "A label files this recording for training. It changes neither the alarm nor the running model: see ",
        h("a", { href: "#/teaching" }, "Teaching"),
        ".",
      ),
    );
  }

  async #teach({ part, label, typed, note, by }, withdraw) {
    if (!(await signedIn())) return;
    const named = withdraw ? "unknown" : label === OTHER ? typed : label;
    const { lessons } = await change(this.#path, {
      label: named,
      heard_as: part || null,
      by: by.trim(),
      note: note || null,
    });
    this.piece.lessons = lessons;
    notify(withdraw ? "Withdrawn from training." : `Filed as ${labelName(lessons.at(-1).label)}.`);
  }
}

function disputeNote({ disputed }) {
  if (!disputed.length) return null;
  const named = disputed.map(([label, windows]) => `${count(windows, "window")} ${labelName(label)}`);
  return h(
    "p.caption",
    null,
    `Disputed: the model named ${named.join(" and ")}, but its second opinion, from the seconds before, ` +
      "doubts it. Some drives and exciters sound so, and so can a weak fault. Listen, and say which it is.",
  );
}

export function lessonText({ label, by, time, note }) {
  const what = label === "unknown" ? "Withdrawn" : `Labelled ${labelName(label)}`;
  return `${what} by ${by}, ${stamp(time)}${note ? `: ${note}` : ""}`;
}

export function evidenceView(query) {
  const evidence = new Evidence(query.get("name"));
  return {
    title: "Evidence",
    section: "teaching",
    load: () => evidence.load(),
    close: () => evidence.close(),
    render() {
      const { piece } = evidence;
      const origin = piece?.alarm
        ? h("a", { href: `#/alarm?id=${piece.alarm}` }, `Alarm ${piece.alarm}`)
        : "A clip of an unknown signal";
      const title = piece
        ? [
            h("h1", null, "Evidence from ", h("a", { href: sourceLink(piece.source) }, piece.source)),
            simulatedTag(piece),
            h("p.muted", null, origin),
          ]
        : h("h1", null, "Evidence");
      return [h("div.title", null, title), evidence.render()];
    },
  };
}
