// What the file holds: the sidebar, the first page, and a source with its versions and documents.

import { get } from "./api.js";
import { byId, counted, day, html, link, note, outside } from "./dom.js";

const CRAWLS_IN_SIDEBAR = 6;

const crawlName = (crawl) => `${crawl.crawl_id}. ${crawl.query ?? `${crawl.kind} of ${crawl.source}`}`;
const defaultLabel = (source) => source.snapshots.find((each) => each.is_default)?.label ?? "";
const nameOf = (source, version) => (version.is_default ? source.name : `${source.name}@${version.label}`);

export function crawlState(crawl) {
  const verdict = crawl.is_sufficient ? "sufficient" : "not sufficient";
  const state = crawl.status === "finished" && crawl.query ? verdict : crawl.status;
  return html("span", { class: `state ${state.replace(" ", "-")}` }, state);
}

export function showLibrary({ sources, crawls }) {
  const entry = (fields, name, ...details) => link(fields, html("span", {}, name), html("small", {}, details));
  const focused = byId("sidebar").querySelector(":focus")?.hash;
  byId("sidebar").replaceChildren(html("div", {},
    sources.length > 0 && html("h2", {}, "Sources"),
    sources.map((each) => entry({ browse: each.name }, each.name, `${defaultLabel(each)} · ${counted(each.documents, "document")}`)),
    crawls.length > 0 && html("h2", {}, "Crawls"),
    crawls.slice(-CRAWLS_IN_SIDEBAR).reverse().map((each) =>
      entry({ crawl: each.crawl_id }, crawlName(each), crawlState(each), ` · ${counted(each.pages_crawled, "page")}`)),
    crawls.length > CRAWLS_IN_SIDEBAR && link({}, `All ${crawls.length} crawls`)));
  for (const each of byId("sidebar").querySelectorAll("a")) {
    if (each.hash === focused) each.focus();
    if (each.hash && each.hash === location.hash) each.ariaCurrent = "page";
  }

  const select = byId("source");
  const names = ["", ...new Set(sources.flatMap((source) => source.snapshots.map((each) => nameOf(source, each)).reverse()))];
  if (names.join() === [...select.options].map((each) => each.value).join()) return;
  select.replaceChildren(...names.map((name) => new Option(name || "All sources", name, false, name === select.value)));
}

export function homeView(_, { sources, crawls }) {
  const card = (source) => link({ browse: source.name }, html("strong", {}, source.name), html("span", { class: "tag" }, defaultLabel(source)),
    source.description && note(source.description),
    note(counted(source.documents, "document"), source.snapshots.length > 1 && ` · ${source.snapshots.length} versions`), note(source.origin));
  const row = (crawl) => html("li", {}, link({ crawl: crawl.crawl_id }, crawlName(crawl)),
    note(crawlState(crawl), ` · ${counted(crawl.pages_crawled, "page")} · ${day(crawl.started_at)}`));
  const content = html("div", { class: "page" },
    html("h1", {}, "Sources"),
    note("Ask above (press / to get there), or open a source to read it."),
    html("div", { class: "cards" }, sources.map(card)),
    crawls.length > 0 && [html("h2", {}, "Crawls"), html("ul", { class: "rows" }, crawls.toReversed().map(row))]);
  return { content, follows: true };
}

function versions(source) {
  const row = (version, at) => {
    const [name, earlier] = [`${source.name}@${version.label}`, source.snapshots[at - 1]];
    return html("li", {},
      link({ browse: nameOf(source, version) }, version.label),
      version.is_default && source.snapshots.length > 1 && " (default)",
      note(`${counted(version.files, "document")} · checked ${day(version.checked_at)} · Changes: `,
        earlier && [link({ changes: name, old: `${source.name}@${earlier.label}` }, `since ${earlier.label}`), ", "],
        link({ changes: name }, "last refresh")));
  };
  return [html("h2", {}, "Versions"), html("ul", { class: "rows" }, source.snapshots.map(row).reverse())];
}

export async function sourceView({ browse, folder, offset }, { sources }) {
  const listing = await get("outline", { source: browse, location: folder, offset, max_entries: 300 });
  const named = sources.filter((source) => source.name === browse || source.snapshots.some((each) => `${source.name}@${each.label}` === browse));
  const row = ({ location, title, folded, source }) => html("li", {}, folded
    ? [link({ browse, folder: location }, location.slice(0, -1)), note(counted(folded, "document"))]
    : [link({ read: location, source }, title || location), title && title !== location && note(location)]);
  const content = html("div", { class: "page" },
    html("h1", {}, folder ? link({ browse }, browse) : browse),
    !folder && named.map((source) => [source.description && html("p", {}, source.description),
      note(html("span", { class: "tag" }, source.kind), outside(source.origin)), versions(source)]),
    html("h2", {}, folder?.slice(0, -1) ?? "Documents"),
    listing.total ? html("ul", { class: "rows" }, listing.entries.map(row)) : note("None yet."),
    listing.next_offset && html("p", { class: "pager" }, link({ browse, folder, offset: listing.next_offset }, "Next")));
  return { title: browse, content, follows: true };
}
