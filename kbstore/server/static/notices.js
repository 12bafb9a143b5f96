// What stands in for a view: the request for a token, an empty file, an error.

import { get, hasToken, useToken } from "./api.js";
import { html, isWeb, note, outside } from "./dom.js";

const titled = (title, ...children) => ({ title, content: html("div", { class: "page" }, html("h1", {}, title), children) });

export function loginView(retry) {
  const input = html("input", { id: "token", type: "password", autocomplete: "off", "aria-label": "Token", required: "" });
  const form = html("form", {}, input, html("button", {}, "Use it"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    useToken(input.value);
    retry();
  });
  const wrong = hasToken() && html("p", { class: "banner failed", role: "alert" }, "That token is wrong.");
  const hint = note("Ask whoever runs it for the value of KBSTORE_API_TOKEN. It is kept until you close this tab.");
  return { ...titled("This server needs its token", hint, form, wrong), arrive: () => input.focus() };
}

export async function emptyView() {
  const step = ([text, command]) => [html("p", {}, text), html("pre", {}, html("code", {}, command))];
  const steps = html("div", { class: "text" }, ...Object.entries(await get("page/first-steps")).map(step));
  const hint = note("Run one of these. This page then fills by itself.");
  return { ...titled("Nothing is stored yet", hint, steps), follows: true };
}

export function errorView(error, { read = "" }, retry) {
  const again = html("button", {}, "Try again");
  again.addEventListener("click", retry);
  const isMissing = error.status === 404;
  const shown = titled(isMissing ? "Not in this file" : "That did not work",
    html("p", { class: "banner failed", role: "alert" }, error.message),
    isMissing && isWeb(read) ? html("p", {}, outside(read, "Open it on the web")) : again);
  return { ...shown, follows: true };
}
