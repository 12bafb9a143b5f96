// One crawl: what `kbstore status` says of it, its progress, failures and pages.

import { get } from "./api.js";
import { html, link, outside, svg, table } from "./dom.js";
import { crawlState } from "./library.js";

const cell = (value) => (typeof value === "object" && value ? JSON.stringify(value) : value);
const spaced = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

function plot(label, rounds, values, top) {
  const x = (at) => `${10 + (87 * at) / Math.max(1, values.length - 1)}%`;
  const y = (value) => 150 - (140 * value) / top;
  const step = Math.ceil(values.length / 10);
  // Percentages in place of a viewBox, which would shrink the labels on a phone.
  return svg("svg", { height: 176, role: "img", "aria-label": label },
    [0, top / 2, top].map((value) => [
      svg("line", { x1: "10%", x2: "97%", y1: y(value), y2: y(value) }),
      svg("text", { x: 0, y: y(value) + 4 }, value.toLocaleString("en")),
    ]),
    values.map((value, at) => [
      at > 0 && svg("line", { class: "trend", x1: x(at - 1), y1: y(values[at - 1]), x2: x(at), y2: y(value) }),
      at % step === 0 && [
        svg("circle", { cx: x(at), cy: y(value), r: 3.5 }, svg("title", {}, value.toLocaleString("en"))),
        svg("text", { x: x(at), y: 171, "text-anchor": "middle" }, rounds[at].number),
      ],
    ]));
}

function progress({ query, round_history: rounds }) {
  let total = 0;
  const [label, values, top] = query
    ? ["Confidence by round", rounds.map((round) => round.confidence ?? 0), 1]
    : ["Pages by round", rounds.map((round) => (total += round.pages)), Math.max(2, total + (total % 2))];
  return rounds.length > 1 && [html("h2", {}, label), plot(label, rounds, values, top)];
}

/** A command in a line is set apart, so that one click selects it. */
function sentence(line) {
  const [, lead, command] = line.match(/^(.*: )(kbstore .*)$/) ?? [];
  return html("p", {}, command ? [lead, html("code", { class: "command" }, command)] : line);
}

function paged(fields, name, total, size) {
  const from = Number(fields[name] ?? 0);
  const turn = (to, text) => link({ ...fields, [name]: to, at: name }, text);
  const range = `${(from + 1).toLocaleString("en")}–${Math.min(total, from + size).toLocaleString("en")}`;
  return total > size && html("p", { class: "pager" }, `${range} of ${total.toLocaleString("en")}`,
    from > 0 && turn(Math.max(0, from - size), "Previous"), from + size < total && turn(from + size, "Next"));
}

// Those that were opened stay so while the view follows the crawl.
const unfolded = new Set();
function folded(title, header, rows) {
  const box = html("details", unfolded.has(title) ? { open: "" } : {}, html("summary", {}, title), table(header.map(spaced), rows));
  box.addEventListener("toggle", () => (box.open ? unfolded.add(title) : unfolded.delete(title)));
  return rows.length > 0 && box;
}

function details(crawl) {
  const scores = crawl.query ? ["confidence", "coverage", "consistency", "saturation"] : [];
  const round = (each) => [each.number, each.pages, ...scores.map((name) => each[name]?.toFixed(2)), each.committed_at];
  return [
    folded("Rounds", ["number", "pages", ...scores, "committed_at"], crawl.round_history.map(round)),
    folded("Query terms", ["term", "pages"], Object.entries(crawl.query_terms)),
    folded("Top terms", ["term", "times", "pages"], crawl.top_terms.map(({ term, tf, df }) => [term, tf, df])),
    Object.entries(crawl.strategy_details).map(([name, value]) => folded(spaced(name), ["value"], [value].flat().map((each) => [cell(each)]))),
  ];
}

export async function crawlView(fields) {
  const { report: crawl, lines, rows_a_page } = await get("page/crawl", fields);
  const title = `Crawl ${crawl.crawl_id}: ${crawl.query ?? crawl.source}`;
  const pageRow = (page) => [page.round, link({ read: page.url }, page.url), page.new_terms, page.chosen_because ?? page.outcome];
  const content = html("div", { class: "page wide" },
    html("h1", {}, title),
    html("p", { class: "pager" }, crawlState(crawl), link({ browse: crawl.source }, crawl.source),
      crawl.query && link({ query: crawl.query, source: crawl.source }, "See the passages")),
    html("div", { class: "report" }, lines.map(sentence)),
    progress(crawl),
    details(crawl),
    crawl.pages_failed > 0 && html("section", { id: "failures_from" },
      html("h2", {}, "Failures"),
      paged(fields, "failures_from", crawl.pages_failed, rows_a_page),
      table(["URL", "Error"], crawl.failures.map((each) => [outside(each.url), each.error]))),
    crawl.pages_crawled > 0 && html("section", { id: "pages_from" },
      html("h2", {}, "Pages"),
      paged(fields, "pages_from", crawl.pages_crawled, rows_a_page),
      table(["Round", "URL", "New terms", "Why"], crawl.pages.map(pageRow))));
  const arrive = () => {
    const turned = [...content.querySelectorAll("section")].find((each) => each.id === fields.at);
    turned?.scrollIntoView();
    return Boolean(turned);
  };
  return { title, content, arrive, follows: true };
}
