// Shows the view that the address names, and keeps it current.
// A view gives its `title` and `content`. It may add `follows`, to be built again when the file changes, and `arrive`,
// which returns whether it has scrolled by itself.

import { get } from "./api.js";
import { changesView, diffView } from "./changes.js";
import { crawlView } from "./crawl.js";
import { byId, encoded } from "./dom.js";
import { showLibrary, homeView, sourceView } from "./library.js";
import { emptyView, errorView, loginView } from "./notices.js";
import { readerView } from "./reader.js";
import { searchView } from "./search.js";

const VIEWS = { read: readerView, crawl: crawlView, diff: diffView, changes: changesView, browse: sourceView, query: searchView };
const POLL_MS = 2000;
const view = byId("view");
let turn = 0;
let status = null;
// The status from which the view was built, if it is one that follows the file.
let followed = null;

const addressFields = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** A missing file is an empty one. `status` stays the same object until something has changed. */
async function loadStatus() {
  const fresh = await get("status").catch((error) => {
    if (error.status !== 404) throw error;
    return { sources: [], crawls: [] };
  });
  if (JSON.stringify(fresh) !== JSON.stringify(status)) showLibrary((status = fresh));
}

async function build(fields) {
  try {
    if (!status?.sources.length) await loadStatus();
    if (!status.sources.length) return await emptyView();
    const name = Object.keys(VIEWS).find((each) => fields[each]);
    return await (VIEWS[name] ?? homeView)(fields, status);
  } catch (error) {
    return error.status === 401 ? loginView(show) : errorView(error, fields, show);
  }
}

function fillForm(fields) {
  if (fields.read && !fields.query) return;
  byId("query").value = fields.query ?? "";
  if (fields.read) return;
  for (const [id, value] of [["type", fields.context_type], ["source", fields.source ?? fields.browse]]) {
    byId(id).value = value ?? "";
    if (byId(id).selectedIndex < 0) byId(id).value = "";
  }
}

function place(shown, basis) {
  const focused = view.contains(document.activeElement) && document.activeElement.getAttribute("href");
  if (shown.content !== view.firstChild) view.replaceChildren(shown.content);
  document.title = shown.title ? `${shown.title} · kbstore` : "kbstore";
  followed = shown.follows ? basis : null;
  [...view.querySelectorAll("a")].find((each) => focused && each.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function show() {
  const [mine, fields, scrolled] = [++turn, addressFields(), history.state?.scrolled];
  view.ariaBusy = "true";
  byId("menu").ariaExpanded = "false";
  followed = null;
  if (status) fillForm(fields);
  const basis = status;
  const shown = await build(fields);
  if (mine !== turn) return;
  if (!basis && location.hash) fillForm(fields);
  place(shown, basis ?? status);
  view.ariaBusy = "false";
  for (const each of byId("sidebar").querySelectorAll("a")) each.ariaCurrent = each.hash === location.hash ? "page" : null;
  if (!byId("search").contains(document.activeElement)) (location.hash ? view : byId("query")).focus({ preventScroll: true });
  if (!shown.arrive?.()) scrollTo(0, 0);
  if (scrolled) scrollTo(0, scrolled);
}

async function follow() {
  const mine = turn;
  try {
    if (!document.hidden && status) await loadStatus();
    if (followed && followed !== status) {
      const basis = status;
      const shown = await build(addressFields());
      if (mine === turn) place(shown, basis);
    }
    byId("notice").hidden = true;
  } catch (error) {
    Object.assign(byId("notice"), { hidden: false, textContent: `Not up to date. ${error.message}` });
  }
  setTimeout(follow, POLL_MS);
}

function ask() {
  const hash = `#${encoded({ query: byId("query").value.trim(), context_type: byId("type").value, source: byId("source").value })}`;
  if (hash === (location.hash || "#")) history.replaceState(null, "");
  else history.pushState(null, "", hash);
  // A phone's keyboard would cover the answer.
  if (matchMedia("(pointer: coarse)").matches) document.activeElement.blur();
  show();
}

byId("search").addEventListener("submit", (event) => (event.preventDefault(), ask()));
for (const id of ["type", "source"]) byId(id).addEventListener("change", () => byId("query").value.trim() && ask());
byId("menu").addEventListener("click", ({ target }) => (target.ariaExpanded = String(target.ariaExpanded !== "true")));
byId("skip").addEventListener("click", () => view.focus());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  byId("query").select();
});
addEventListener("click", (event) => {
  const target = event.target.closest("a[href^='#']");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const isHere = target.hash === location.hash;
  // Back then returns to the same place in the text.
  history.replaceState(isHere ? null : { scrolled: scrollY }, "");
  if (isHere) show();
});
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show().then(() => setTimeout(follow, POLL_MS));
