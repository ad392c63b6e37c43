// The nodes that share the queue, and their devices.

import * as api from "./api.js";
import { byId, element, note, pill, refill } from "./dom.js";
import * as words from "./words.js";

function deviceRow(device) {
  const status = words.joined(
    device.description,
    words.size(device.memory_bytes),
    `${device.jobs_running} of ${words.plural(device.streams, "stream")} busy`,
    device.restarts && words.plural(device.restarts, "restart"),
  );
  return element(
    "div",
    { className: "device" },
    element("b", {}, device.name),
    element("span", { className: "faint" }, status),
    device.state !== "ready" && pill(device.state),
    device.error && note("problem", device.error),
  );
}

function nodeRow({ name, version, state, devices }, act) {
  const live = state === "active" || state === "draining";
  const action = state === "active" ? "drain" : "resume";
  const onclick = () => act("POST", `v1/nodes/${encodeURIComponent(name)}/${action}`);
  const heading = element(
    "p",
    { className: "name" },
    element("bdi", {}, name),
    element("span", { className: "faint" }, ` ${version}`),
  );
  return element(
    "li",
    {},
    element("span", {}, pill(state)),
    element("div", {}, heading, ...(live ? devices.map(deviceRow) : [])),
    element("span", { className: "actions" }, live && element("button", { onclick }, words.title(action))),
  );
}

export async function refreshNodes(act) {
  const nodes = (await api.get("v1/nodes")).nodes.map(({ seen_at, ...shown }) => shown);
  refill(byId("nodes"), nodes, () => nodes.map((node) => nodeRow(node, act)));
}
