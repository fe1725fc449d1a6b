// What an operator can do, and the dialogs that ask for it.

import { change, state } from "./api.js";
import { h, patch } from "./dom.js";
import { operator, rememberOperator, signIn, token } from "./session.js";

const NOTICE_MS = 6000;
const DURATIONS = [
  [1800, "30 minutes"],
  [7200, "2 hours"],
  [28800, "8 hours"],
  [86400, "1 day"],
  [604800, "7 days"],
  [2592000, "30 days"],
];
const ORDERS = {
  acknowledge: { verb: "Acknowledge", done: "acknowledged" },
  shelve: {
    verb: "Shelve",
    done: "shelved",
    reason: true,
    timed: true,
    hint: "It comes back when the time is up, or sooner if it gets worse.",
  },
  unshelve: { verb: "Unshelve", done: "unshelved" },
  accept: {
    verb: "Accept as baseline",
    done: "accepted",
    hint: "The present level becomes the one against which changes are judged.",
  },
  close: {
    verb: "Close alarm",
    done: "closed",
    reason: true,
    hint: "For an alarm that cannot clear. If its condition still holds, it is raised again.",
  },
  maintain: {
    verb: "Take out of service",
    done: "is out of service",
    reason: true,
    timed: true,
    hint: "Its alarms are recorded, and call nobody.",
  },
  resume: { verb: "Return to service", done: "is back in service" },
};

const dialog = document.querySelector("dialog");
let noticeTimer;

export function notify(text) {
  const notice = document.querySelector("#notice");
  patch(notice, h("p", null, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => patch(notice), NOTICE_MS);
}

export const field = (label, control) => h("label", null, label, control);
export const nameField = () =>
  field("Your name", h("input", { name: "by", value: operator(), maxlength: 100, autocomplete: "name" }));

/** Runs `act` on the form's values. A refusal shows in the form, and what was typed stays. */
export function submitting(act, refused) {
  return async (event) => {
    event.preventDefault();
    const form = event.target;
    if (form.busy) return;
    form.busy = true;
    const values = Object.fromEntries(new FormData(form));
    if ("by" in values) rememberOperator(values.by.trim());
    try {
      await act(values, event.submitter);
      refused(null);
    } catch (error) {
      refused(error);
    }
    form.busy = false;
    state.redraw();
  };
}

/** Resolves to whether `act` was done. */
function ask(title, verb, fields, act) {
  return new Promise((resolve) => {
    const problem = h("p.problem", { role: "alert" });
    const onsubmit = submitting(act, (error) => {
      problem.textContent = error?.message ?? "";
      if (!error) dialog.close("done");
    });
    const cancel = h("button", { type: "button", onclick: () => dialog.close("") }, "Cancel");
    const buttons = h("div.buttons", null, h("button.primary", null, verb), cancel);
    dialog.replaceChildren(
      h("form.fields", { onsubmit }, h("h2", { id: "dialog-title" }, title), fields, problem, buttons),
    );
    dialog.returnValue = "";
    dialog.onclose = () => resolve(dialog.returnValue === "done");
    dialog.showModal();
  });
}

export async function signedIn() {
  const fields = [
    h(
      "p",
      null,
      "On the monitoring PC, run ",
      h("code", null, "pdwatch dashboard"),
      ", and paste the link that it prints.",
    ),
    field(
      "Link or token",
      h("input", { name: "token", type: "password", autocomplete: "off", required: true }),
    ),
  ];
  return (
    Boolean(token()) || ask("Sign in to make changes", "Sign in", fields, (values) => signIn(values.token))
  );
}

/** `about` is an alarm or, for maintenance, a source. */
export function orderButton(command, about, primary = false) {
  const { verb } = ORDERS[command];
  const attributes = {
    type: "button",
    class: primary && "primary",
    "data-key": command,
    disabled: Boolean(state.stale),
  };
  return h("button", { ...attributes, onclick: () => order(command, about) }, verb);
}

async function order(command, about) {
  if (!(await signedIn())) return;
  const { verb, done, reason, timed, hint } = ORDERS[command];
  const onSource = command === "maintain" || command === "resume";
  const subject = onSource ? about.source : `Alarm ${about.id}`;
  const lengths = DURATIONS.map(([value, text]) => h("option", { value, selected: value === 28800 }, text));
  const fields = [
    !onSource && h("p", null, h("b", null, about.source), `: ${about.reason}`),
    hint && h("p.muted", null, hint),
    field(
      reason ? "Reason" : "Note (optional)",
      h("input", { name: "note", maxlength: 1000, required: reason }),
    ),
    timed && field("For", h("select", { name: "duration_s" }, lengths)),
    nameField(),
  ];
  await ask(`${subject}: ${verb.toLowerCase()}`, verb, fields, async ({ note, by, duration_s: lengthS }) => {
    const target = onSource ? { source: about.source } : { id: about.id };
    const { event } = await change("orders", {
      command,
      ...target,
      by: by.trim(),
      note: note || null,
      duration_s: Number(lengthS) || null,
    });
    notify(`${subject} ${done}.${event.stored ? "" : " The journal is failing, so this is not stored yet."}`);
  });
}
