// The server writes each view, and the browser navigates. This adds live updates and some keys.

const POLL_MS = 2000;
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
let isLocked = Boolean(byId("locked"));

function showLocalTimes(root) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of all("time", root).filter((each) => Date.parse(each.dateTime))) time.textContent = format.format(new Date(time.dateTime));
}

/** Not every browser lets the keyboard reach a box that scrolls sideways. */
function makeScrollersFocusable() {
  for (const box of all("pre, table").filter((each) => each.scrollWidth > each.clientWidth)) box.tabIndex = 0;
}

/** Changes only the nodes that differ, so that focus, selection and scrolling stay. */
function morph(shown, fresh) {
  // The white space after a new row would be matched with that after an old one, which would then be moved.
  for (const { nextSibling: next } of [...all("[id]", shown), ...all("[id]", fresh)]) if (next?.data?.trim() === "") next.remove();
  Idiomorph.morph(shown, fresh, { callbacks: { beforeAttributeUpdated: (name) => name !== "open" && name !== "tabindex" } });
}

function update(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const view = byId("view");
  const choices = all("select").map((select) => [select, select.value]);
  showLocalTimes(fresh);
  for (const id of ["sidebar", "source"]) morph(byId(id), fresh.getElementById(id));
  if ("follows" in view.dataset) {
    morph(view, fresh.getElementById("view"));
    document.title = fresh.title;
    makeScrollersFocusable();
  }
  for (const [select, value] of choices) if (all("option", select).some((each) => each.value === value)) select.value = value;
  document.body.dataset.stamp = fresh.body.dataset.stamp;
}

async function poll() {
  const headers = { "Page-Stamp": document.body.dataset.stamp, ...("follows" in byId("view").dataset ? {} : { "Frame-Only": "1" }) };
  const response = await fetch(location.href, { headers, cache: "no-store" }).catch(() => null);
  const html = await response?.text().catch(() => undefined);
  if (html === undefined) return "The server cannot be reached. Is kbstore serve still running?";
  // The browser has asked for the token, and was given none. Another poll would make it ask again.
  isLocked = response.status === 401;
  if (isLocked) return "The token has changed. Reload to give the new one.";
  if (response.status === 204) return;
  // A view may say that its address is wrong. Any other failure leaves what is shown as it is.
  if (![200, 404, 422].includes(response.status) || !html.includes("data-stamp")) return `The server answered with HTTP ${response.status}.`;
  update(html);
}

function follow() {
  setTimeout(async () => {
    try {
      if (document.hidden || isLocked) return;
      const problem = await poll();
      Object.assign(byId("notice"), { hidden: !problem, textContent: problem ? `Not up to date. ${problem}` : "" });
    } finally {
      follow();
    }
  }, POLL_MS);
}

/** Marks the outline's entry for the place that the address names. */
function arrive() {
  // An address may also hold its fields after `#`.
  if (/^#\w+=/.test(location.hash)) return location.replace(`?${location.hash.slice(1)}`);
  const [here, entries] = [location.hash && byId(location.hash.slice(1)), all("#outline a")];
  const current = here && entries.findLast((entry) => !(byId(entry.hash.slice(1))?.compareDocumentPosition(here) & Node.DOCUMENT_POSITION_PRECEDING));
  for (const entry of entries) entry.ariaCurrent = entry === current ? "location" : null;
  showCurrentEntries();
}

function showCurrentEntries() {
  for (const entry of all("nav [aria-current]")) {
    const [list, top] = [entry.parentNode, entry.offsetTop - entry.parentNode.scrollTop];
    if (top < 0 || top > list.clientHeight - entry.offsetHeight) list.scrollTop = entry.offsetTop - list.clientHeight / 3;
  }
}

/** A browser restores the scrolling of a page that it loads again, but not the focus. */
function keepFocus(isNewVisit) {
  const focusable = () => all("a[href], button, input, select, summary");
  const key = `focus ${location.search}`;
  if (!isNewVisit) focusable()[sessionStorage.getItem(key)]?.focus({ preventScroll: true });
  addEventListener("pagehide", () => sessionStorage.setItem(key, focusable().indexOf(document.activeElement)));
}

/** Back within one page takes Chromium to the address's fragment, though the reader had scrolled on from there. */
function keepScrolling(navigation) {
  const key = () => `scrolled ${navigation.currentEntry.id}`;
  navigation.addEventListener("navigate", () => sessionStorage.setItem(key(), scrollY));
  addEventListener("hashchange", () => key() in sessionStorage && scrollTo(0, sessionStorage.getItem(key())));
}

/** Back within one page makes Firefox drop the selection. */
function keepSelection(navigation) {
  let kept = null;
  navigation.addEventListener("navigate", ({ navigationType }) => {
    kept = navigationType === "traverse" && !getSelection().isCollapsed ? getSelection().getRangeAt(0).cloneRange() : null;
  });
  addEventListener("hashchange", () => {
    if (kept) getSelection().setBaseAndExtent(kept.startContainer, kept.startOffset, kept.endContainer, kept.endOffset);
  });
}

if (window.navigation) {
  keepScrolling(window.navigation);
  keepSelection(window.navigation);
}
addEventListener("hashchange", arrive);
for (const list of all("nav")) list.addEventListener("toggle", showCurrentEntries);
addEventListener("click", ({ target }) => target.closest("a")?.closest(":popover-open")?.hidePopover());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  byId("query").focus();
  byId("query").select();
});
addEventListener("change", ({ target }) => {
  if (target.form !== byId("search") || !target.matches("select, [type=checkbox]") || !byId("query").value.trim()) return;
  // The fragment gives the focus back to this filter.
  location.assign(`?${new URLSearchParams(new FormData(target.form))}#${target.id}`);
});
// After Back, the form shows the search on the page, and not the one that led away from it.
addEventListener("pageshow", ({ persisted }) => persisted && byId("search").reset());

const isNewVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
if (!location.hash && byId("cited")) location.replace("#cited");
else if (isNewVisit && !location.search && !location.hash && matchMedia("(pointer: fine)").matches) byId("query").focus();
showLocalTimes(document);
makeScrollersFocusable();
arrive();
follow();
keepFocus(isNewVisit);
