// What differs between two versions, or since a refresh: the list, the public names, and one document's diff.

import { get } from "./api.js";
import { html, link, note, rendered } from "./dom.js";

// With one name, the server compares it with its own past.
const compared = (name, old) => (old ? { old, new: name } : { old: name });
const more = (fields, offset) => offset && html("p", { class: "pager" }, link({ ...fields, offset }, "Next"));

function nameRow(row) {
  const signatures = row.change === "changed" ? `- ${row.before}\n+ ${row.after}` : row.before ?? row.after;
  return html("li", {},
    link({ read: row.location, source: row.source }, row.name), ` ${row.change}`, row.note && `: ${row.note}`,
    html("div", { class: "text" }, html("pre", {}, signatures)),
    row.also.length > 0 && note(`Also ${row.also.slice(0, 5).join(", ")}`),
    row.used_at.map((read) => note("At ", link({ read }, read))));
}

async function namesView({ changes, old, offset }) {
  const report = await get("page/api", { ...compared(changes, old), offset });
  const content = html("div", { class: "page" },
    html("h1", {}, "Public names in ", link({ browse: changes }, changes)),
    report.summary.map((line) => note(line)),
    report.groups.map(([heading, rows]) => [html("h2", {}, heading), html("ul", { class: "rows" }, rows.map(nameRow))]),
    more({ changes, old, api: 1 }, report.next_offset),
    report.changelog.length > 0 && html("h2", {}, "Changelog"),
    report.changelog.map(({ location, source, html: text }) =>
      html("article", {}, note(link({ read: location, source }, location)), rendered(text))));
  return { title: `Public names in ${changes}`, content };
}

export async function changesView({ changes, old, offset, api }) {
  if (api) return namesView({ changes, old, offset });
  const report = await get("changes", { ...compared(changes, old), offset, max_entries: 300 });
  const group = (source, name) => source[name].length > 0 && [
    html("h2", {}, `${source.counts[name].toLocaleString("en")} ${name}`),
    html("ul", { class: "rows" }, source[name].map((diff) => html("li", {}, link({ diff, changes, old }, diff)))),
  ];
  const content = html("div", { class: "page" },
    html("h1", {}, "Changes in ", link({ browse: changes }, changes)),
    report.sources.map((source) => [
      note(source.old ? `Against ${source.old}.` : "No earlier version is kept."),
      old && source.kind !== "web" && html("p", {}, link({ changes, old, api: 1 }, "Public names and changelog")),
      ["added", "changed", "removed"].map((name) => group(source, name)),
      !Object.values(source.counts).some(Boolean) && html("p", {}, "No change."),
    ]),
    more({ changes, old }, report.next_offset));
  return { title: `Changes in ${changes}`, content };
}

export async function diffView({ diff, changes, old, offset }) {
  const report = await get("page/diff", { diff, ...compared(changes, old), offset });
  const content = html("div", { class: "page wide" },
    html("h1", {}, report.location),
    html("p", { class: "pager" }, report.old ? `${report.old} → ${report.new}` : report.new,
      link({ changes, old }, "All changes"), link({ read: report.location, source: report.new }, "Read it")),
    report.diff ? rendered(report.diff) : html("p", {}, "No change."),
    more({ diff, changes, old }, report.next_offset));
  return { title: `Changes in ${report.location}`, content };
}
