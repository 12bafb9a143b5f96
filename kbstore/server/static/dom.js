// Building blocks. Stored text enters the page as text nodes, or through `rendered` as HTML that the server escaped.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const rendered = (markup) => Object.assign(html("div", { class: "text" }), { innerHTML: markup });

export const encoded = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
export const link = (fields, ...children) => html("a", { href: `#${encoded(fields)}` }, children);
export const isWeb = (location) => /^https?:\/\//.test(location);
export const outside = (url, text = url) => (isWeb(url) ? html("a", { href: url, class: "outside" }, text) : text);

export const note = (...children) => html("p", { class: "note" }, children);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const day = (time) => (time ? new Date(time).toLocaleDateString("en", { dateStyle: "medium" }) : "never");

export function table(header, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, row("th", header)), html("tbody", {}, rows.map((cells) => row("td", cells))));
}

/** Wraps whatever a regular expression finds under `root` in <mark>. */
export function mark(root, pattern) {
  if (!pattern) return root;
  const [walker, words, texts] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), new RegExp(`(${pattern})`), []];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts.filter((each) => words.test(each.data) && !each.parentNode.closest("mark"))) {
    text.replaceWith(...text.data.split(words).map((piece, at) => (at % 2 ? html("mark", {}, piece) : piece)));
  }
  return root;
}
