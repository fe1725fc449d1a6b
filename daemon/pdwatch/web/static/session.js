// The token stays in this origin's storage, and goes only in a header that no other site can set.

export const token = () => localStorage.getItem("token");
export const operator = () => localStorage.getItem("operator") ?? "";
export const rememberOperator = (name) => localStorage.setItem("operator", name);
export const forgetToken = () => localStorage.removeItem("token");

/** Takes the link or the bare token. Throws an Error whose message is for the operator. */
export async function signIn(typed) {
  const given = typed.trim().split("#token=").pop();
  const headers = { Authorization: `Bearer ${encodeURIComponent(given)}` };
  const answer = await fetch("/api/session", { method: "POST", headers });
  if (answer.status === 401) throw new Error("That is not this dashboard's token. It may have been renewed.");
  if (!answer.ok) throw new Error((await answer.json()).error);
  localStorage.setItem("token", given);
}

/** The token of a sign-in link, which is taken out of the address bar. */
export function takeLink() {
  const link = location.hash;
  if (!link.startsWith("#token=")) return null;
  history.replaceState(null, "", "/");
  return link;
}
