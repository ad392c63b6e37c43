// Building and updating elements. Strings only ever become text nodes, never markup.

import * as words from "./words.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// Leaves equal text alone, so that a selection in it survives.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Shows the text, or hides the node if there is none.
export function say(node, text) {
  setText(node, text ?? "");
  node.hidden = !text;
}

// Refills a node only when what it shows has changed, so that focus and clicks are not lost.
export function refill(node, data, build) {
  const key = JSON.stringify(data);
  if (node.shown === key) return;
  node.shown = key;
  node.replaceChildren(...build().filter(Boolean));
}

// Makes a row of buttons of which one is pressed.
export function makeSwitch(group, onChoice) {
  group.addEventListener("click", ({ target }) => {
    const chosen = target.closest("button");
    if (!chosen) return;
    for (const button of group.children) button.setAttribute("aria-pressed", button === chosen);
    onChoice(chosen.value);
  });
}

export const note = (className, text) => element("p", { className }, text);

export const warning = (given) => note("warning", words.warning(given));

export const pill = (state) =>
  element("span", { className: `pill ${state}` }, state.replaceAll("_", " "));
