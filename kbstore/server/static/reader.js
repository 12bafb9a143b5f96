// A stored page or file, opened at the cited place, beside its outline.

import { get } from "./api.js";
import { html, isWeb, link, mark, note, outside, rendered } from "./dom.js";

const isWide = matchMedia("(min-width: 70rem)");
let open = null;

function outline(stored, query) {
  const entry = ({ title, anchor, depth }) => html("li", { class: `depth-${Math.min(depth, 4)}` },
    link({ read: `${stored.location}#${anchor}`, source: stored.source, query }, title));
  const summary = html("summary", { "aria-label": `Outline of ${stored.title}` }, stored.title);
  const box = html("details", { class: "outline" }, summary, html("ul", {}, stored.outline.map(entry)));
  box.open = isWide.matches;
  return box;
}

function parts({ location: read, source, part, parts: count }) {
  return count > 1 && html("p", { class: "pager" }, `Part ${part} of ${count}`,
    part > 1 && link({ read, source, part: part - 1 }, "Previous"),
    part < count && link({ read, source, part: part + 1 }, "Next"));
}

function build(stored, query) {
  const text = rendered(stored.html);
  const origin = note(link({ browse: stored.source }, html("span", { class: "tag" }, stored.full_name)),
    isWeb(stored.location) && outside(stored.location));
  const page = html("div", { class: "page" },
    origin, !text.querySelector("h1") && html("h1", {}, stored.title), parts(stored), text, parts(stored),
    stored.warning && html("p", { class: "banner warning", role: "status" }, `Warning: ${stored.warning}.`));
  return html("div", { class: "reader" }, stored.outline.length > 1 && outline(stored, query), page);
}

function pointAt({ stored, content }, cited) {
  for (const each of content.querySelectorAll(".cited, [aria-current]")) {
    each.classList.remove("cited");
    each.ariaCurrent = null;
  }
  if (!cited) return false;
  const blocks = [...content.querySelectorAll(".text > [data-line], .line")];
  const first = Math.max(0, blocks.findLastIndex((each) => each.dataset.line <= cited[0]));
  const inside = blocks.slice(first).filter((each) => each.dataset.line <= cited[1]);
  const isSource = inside[0]?.matches(".line");
  for (const each of inside) mark(each, stored.marked);
  for (const each of isSource ? inside : inside.slice(0, 1)) each.classList.add("cited");

  const box = content.querySelector(".outline");
  const entry = box?.querySelectorAll("a")[stored.outline.findLastIndex(({ lines }) => lines[0] <= cited[0])];
  if (box) box.open = isWide.matches;
  if (entry) {
    entry.ariaCurrent = "location";
    const offset = entry.offsetTop - box.scrollTop;
    if (offset < 0 || offset > box.clientHeight - entry.offsetHeight) box.scrollTop = entry.offsetTop - box.clientHeight / 3;
  }
  return scrollToLine(content, cited[0]);
}

function scrollToLine(content, line) {
  const target = [...content.querySelectorAll(".text [data-line]")].findLast((each) => each.dataset.line <= line);
  target?.scrollIntoView();
  // The lines of a block of code are no elements, but they all have one height.
  if (target?.matches("pre")) {
    scrollBy(0, Math.max(0, line - target.dataset.line - 1) * parseFloat(getComputedStyle(target.firstChild).lineHeight));
  }
  return Boolean(target);
}

export async function readerView({ read, source, part, query }) {
  // A move within the open document needs no request.
  const section = open?.content.isConnected && open.stored.source === source &&
    open.stored.outline.find(({ anchor }) => read === `${open.stored.location}#${anchor}`);
  let shown = open;
  if (section) open.content.querySelector(".warning")?.remove();
  else {
    const stored = await get("page/document", { read, source, part, query });
    open = shown = { stored, content: build(stored, query) };
  }
  const cited = section ? section.lines : shown.stored.cited;
  return { title: shown.stored.title, content: shown.content, arrive: () => pointAt(shown, cited) };
}
