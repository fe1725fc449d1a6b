// The only page that an exposed dashboard shows to a stranger.

import { forgetToken, signIn, takeLink, token } from "./session.js";

const problem = document.querySelector(".problem");

async function enter(typed) {
  if (!typed) return;
  try {
    await signIn(typed);
    if (!(await fetch("/api/words")).ok) throw new Error("Allow cookies for this address, then try again.");
    location.reload();
  } catch (error) {
    forgetToken();
    problem.textContent = error.message;
  }
}

document.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  enter(document.querySelector("#token").value);
};
addEventListener("hashchange", () => enter(takeLink()));
enter(takeLink() ?? token());
