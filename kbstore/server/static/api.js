// Requests to the server. Addresses are relative, so that the page works under any path.

import { encoded } from "./dom.js";

let token = sessionStorage.getItem("token") ?? "";

export const hasToken = () => Boolean(token);

/** Chat programs and word processors put spaces and curly quotes around what is copied from them. */
export function useToken(typed) {
  token = typed.replace(/^[\s“”‘’„]+|[\s“”‘’]+$/g, "");
}

function explained(detail, status) {
  if (Array.isArray(detail)) return detail.map((each) => `Bad value for ${each.loc.at(-1)}: ${each.msg}.`).join(" ");
  return detail ? detail[0].toUpperCase() + detail.slice(1) : `The server answered with HTTP ${status}.`;
}

export async function get(path, fields = {}) {
  // A header holds bytes, so the token goes as UTF-8.
  const headers = token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
  const response = await fetch(`${path}?${encoded(fields)}`, { headers }).catch(() => {
    throw new Error("The server cannot be reached. Is kbstore serve still running?");
  });
  if (response.status === 401) sessionStorage.removeItem("token");
  else if (token) sessionStorage.setItem("token", token);
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(explained(detail, response.status)), { status: response.status });
}
