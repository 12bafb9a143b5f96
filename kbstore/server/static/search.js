// The verdict, the passages, and further places.

import { get } from "./api.js";
import { encoded, html, link, mark, note, rendered } from "./dom.js";

function heading(tag, { steps, address }, query) {
  return html(tag, {}, html("a", { href: `${address}&${encoded({ query })}` },
    steps.length > 1 && html("span", { class: "steps" }, `${steps.slice(0, -1).join(" › ")} › `), steps.at(-1)));
}

function passageCard(passage, query, marked) {
  const href = `${passage.address}&${encoded({ query })}`;
  return html("article", {},
    mark(heading("h2", passage, query), marked),
    note(html("span", { class: "tag" }, passage.source), html("a", { href, class: "citation", tabindex: -1 }, passage.citation)),
    mark(rendered(passage.html), marked));
}

function upgradeNote({ old, new: changes, missing, line }) {
  if (missing.length || !old) return note(line);
  return html("p", {}, link({ changes, old, api: 1 }, `The public names that differ from ${old} to ${changes}`));
}

export async function searchView({ query, context_type, source }) {
  const answer = await get("page/answer", { query, context_type, source });
  const row = (place) => html("li", {}, heading("div", place, query), note(`${place.source} · ${place.citation}`));
  const content = html("div", { class: "page" },
    html("h1", { class: `banner ${answer.verdict}`, role: "status" }, answer.verdict_line),
    answer.warning && note(`Warning: ${answer.warning}.`),
    answer.upgrade && upgradeNote(answer.upgrade),
    answer.passages.map((passage) => passageCard(passage, query, answer.marked)),
    answer.places.length > 0 && [
      html("h2", {}, "Further places"),
      html("ul", { class: "rows" }, answer.places.map(row)),
    ],
    answer.verdict === "not_found" && note(source || context_type ? "Try all sources and both types, or other words." : "Try other words."));
  return { title: query, content };
}
