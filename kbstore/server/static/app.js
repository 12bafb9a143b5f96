// Stored text reaches the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().map((child) => child ?? ""));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const cited = (location) => (/^https?:\/\//.test(location) ? html("a", { href: location }, location) : location);
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

function table(header, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", header), rows.map((cells) => row("td", cells)));
}

async function get(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  byId("login").hidden = response.status !== 401;
  const body = await response.json();
  if (!response.ok) throw new Error(typeof body.detail === "string" ? body.detail : `HTTP ${response.status}`);
  return body;
}

function highlighted({ text, matches }) {
  if (!matches.length) return text;
  // Matches hold only letters, digits and underscores, so none needs escaping.
  const words = matches.map((word) => (/^\w+$/.test(word) ? `\\b${word}\\b` : word));
  return text.split(new RegExp(`(${words.join("|")})`)).map((piece, at) => (at % 2 ? html("mark", {}, piece) : piece));
}

const VERDICTS = { answered: "Answered", related: "Related, but perhaps not the answer", not_found: "Not found" };

async function searchView(parameters) {
  const found = await get(`ask?${parameters}&highlight=true`);
  const passages = [...(found.code_results ?? []), ...(found.doc_results ?? [])].sort((a, b) => b.score - a.score);
  const isFound = found.verdict !== "not_found";
  const missing = found.missing_words?.length ? ` No passage holds: ${found.missing_words.join(", ")}.` : "";
  const verdict = `${VERDICTS[found.verdict]} (confidence ${found.confidence.toFixed(2)}).${missing}`;
  const articles = (isFound ? passages : passages.slice(0, 3)).map((passage) => {
    const lines = passage.start_line ? `:${passage.start_line}-${passage.end_line}` : "";
    return html("article", {},
      html("h2", {}, passage.heading || passage.title),
      html("small", {}, cited(passage.location), `${lines} · ${passage.source}`),
      isFound ? html("pre", { tabindex: 0 }, highlighted(passage)) : "");
  });
  return [html("p", {}, verdict), ...articles];
}

function plot(label, rounds, values, top) {
  const x = (at) => 50 + (530 * at) / Math.max(1, values.length - 1);
  const y = (value) => 150 - (140 * value) / top;
  const step = Math.ceil(values.length / 12);
  return svg("svg", { viewBox: "0 0 600 175", role: "img", "aria-label": label },
    [0, top / 2, top].flatMap((value) => [
      svg("line", { x1: 50, x2: 580, y1: y(value), y2: y(value) }),
      svg("text", { x: 42, y: y(value) + 4, "text-anchor": "end" }, value.toLocaleString()),
    ]),
    svg("polyline", { points: values.map((value, at) => `${x(at)},${y(value)}`).join(" ") }),
    values.flatMap((value, at) => (at % step ? [] : [
      svg("circle", { cx: x(at), cy: y(value), r: 3.5 }, svg("title", {}, value.toLocaleString())),
      svg("text", { x: x(at), y: 168, "text-anchor": "middle" }, rounds[at].number),
    ])));
}

async function crawlView(id) {
  const crawl = await get(`status/${encodeURIComponent(id)}`);
  const rounds = crawl.round_history;
  let total = 0;
  const [label, values, top] = crawl.query
    ? ["Confidence by round", rounds.map((round) => round.confidence ?? 0), 1]
    : ["Pages by round", rounds.map((round) => (total += round.pages)), Math.max(2, total + (total % 2))];
  const verdict = crawl.query
    ? `${crawl.is_sufficient ? "Sufficient" : "Not sufficient"}, confidence ${crawl.confidence.toFixed(2)}. `
    : "";
  const stopped = crawl.stop_reason ? `Stopped at ${crawl.stop_reason}` : `Status: ${crawl.status}`;
  const shown = crawl.pages.length < crawl.pages_crawled ? ` (the first ${crawl.pages.length})` : "";
  return [
    html("h2", {}, `Crawl ${crawl.crawl_id}: ${crawl.query ?? crawl.kind}`),
    html("small", {}, cited(crawl.start_url)),
    html("p", {}, `${verdict}${stopped}: ${crawl.pages_crawled} stored, ${crawl.pages_failed} failed, ${crawl.pending_links} pending.`),
    html("p", { class: "error" }, crawl.error),
    html("h2", {}, label),
    plot(label, rounds, values, top),
    html("h2", {}, "Failures"),
    crawl.failures.length ? table(["URL", "Error"], crawl.failures.map((each) => [cited(each.url), each.error])) : "None.",
    html("h2", {}, `Pages${shown}`),
    table(["Round", "URL", "Why"], crawl.pages.map((page) => [page.round, cited(page.url), page.chosen_because ?? page.outcome])),
  ];
}

function showOverview({ sources, crawls }) {
  const entry = (title, note) => html("p", {}, title, html("small", {}, note));
  byId("overview").replaceChildren(
    html("h2", {}, "Sources"),
    ...sources.map((source) => entry(source.name,
      [source.kind, counted(source.documents, "document"), ...source.snapshots.map((each) => each.label)].join(" · "))),
    html("h2", {}, "Crawls"),
    ...crawls.toReversed().map((crawl) => entry(
      html("a", { href: `#crawl=${crawl.crawl_id}` }, `${crawl.crawl_id}. ${crawl.query ?? `${crawl.kind} of ${crawl.source}`}`),
      `${counted(crawl.pages_crawled, "page")} · ${crawl.stop_reason ?? crawl.status}`)));
  const names = sources.flatMap(({ name, snapshots }) => [name, ...snapshots.slice(0, -1).map((each) => `${name}@${each.label}`)]);
  byId("source").replaceChildren(new Option("All sources", ""), ...names.map((name) => new Option(name)));
}

let latest = 0;
async function show() {
  const turn = ++latest;
  const parameters = new URLSearchParams(location.hash.slice(1));
  if (parameters.has("query")) byId("query").value = parameters.get("query");
  byId("type").value = parameters.get("context_type") ?? "all";
  let content = [html("p", {}, "Ask a question, or choose a crawl.")];
  try {
    showOverview(await get("status"));
    byId("source").value = parameters.get("source") ?? "";
    if (parameters.has("crawl")) content = await crawlView(parameters.get("crawl"));
    else if (parameters.get("query")) content = await searchView(parameters);
  } catch (error) {
    content = [html("p", { class: "error" }, error.message)];
  }
  if (turn === latest) byId("view").replaceChildren(...content);
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = { query: byId("query").value, context_type: byId("type").value, source: byId("source").value };
  location.hash = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
});
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
  show();
});
addEventListener("hashchange", show);
show();
