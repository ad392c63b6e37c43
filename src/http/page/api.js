// Calls to the daemon. Addresses are relative, so the page works under any prefix.

import { byId } from "./dom.js";
import { parseJson } from "./json.js";
import * as words from "./words.js";

const PATIENCE_MS = 60000;

export class Refusal extends Error {
  constructor(problem) {
    super(words.problem(problem));
    this.pointer = problem.pointer;
    this.detail = problem.detail;
  }
}

export const token = () => sessionStorage.getItem("token");

let login = null;

// Every call that is refused waits on the one dialog.
function askForToken() {
  login ??= new Promise((resolve) => {
    const dialog = byId("login");
    byId("login-problem").hidden = !token();
    byId("token").value = "";
    dialog.onclose = () => login && dialog.showModal();
    dialog.onsubmit = (event) => {
      event.preventDefault();
      // A header is bytes, and the token file is UTF-8.
      const bytes = new TextEncoder().encode(byId("token").value.trim());
      sessionStorage.setItem("token", String.fromCharCode(...bytes));
      login = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return login;
}

export async function call(method, path, body) {
  const sent = token();
  const response = await fetch(path, {
    method,
    headers: sent ? { Authorization: `Bearer ${sent}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Refusal({ title: "The daemon cannot be reached" });
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (token() === sent) await askForToken();
    return call(method, path, body);
  }
  const unexplained = { title: `The server answered with status ${response.status}` };
  throw new Refusal(await response.json().catch(() => unexplained));
}

export const get = async (path) => parseJson(await (await call("GET", path)).text());

export const post = async (path, body) => (await call("POST", path, body)).json();

export function curlCommand(path, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quoted(new URL(path, location).href)}`,
    token() && `-H "Authorization: Bearer $TOKEN"`,
    `-d ${quoted(JSON.stringify(body, null, 2).replaceAll("\n", "\n  "))}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}
