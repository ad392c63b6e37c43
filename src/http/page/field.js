// One control for one parameter of /v1/info. The daemon alone judges what is typed.

import { element, say } from "./dom.js";
import { parseJson } from "./json.js";
import * as words from "./words.js";

function makeControl(parameter) {
  if (parameter.type === "boolean") {
    return element("input", { type: "checkbox", checked: parameter.default });
  }
  if (!parameter.enum) {
    return element("input", { placeholder: parameter.default ?? "", spellcheck: false });
  }
  const option = (name) => new Option(name, name, false, name === parameter.default);
  return element("select", {}, ...parameter.enum.map(option));
}

function objectOrText(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

export class Field {
  constructor(group, parameter) {
    this.group = group;
    this.parameter = parameter;
    this.pointer = `${group && `/${group}`}/${parameter.name}`;
    const id = `field${this.pointer.replaceAll("/", "-")}`;
    this.control = Object.assign(makeControl(parameter), { id });
    this.control.setAttribute("form", "job");
    this.control.setAttribute("aria-describedby", `${id}-help`);
    this.help = element("small", { id: `${id}-help` }, parameter.help);
    this.problem = element("small", { className: "refused", hidden: true, role: "alert" });
    const label = element("label", { htmlFor: id }, words.title(parameter.name));
    const className = `field ${parameter.enum ? "choice" : parameter.type}`;
    this.node = element("div", { className }, label, this.control, this.help, this.problem);
    this.node.addEventListener("input", () => this.refuse(null));
  }

  // Undefined for the default, which is left out of requests.
  get value() {
    const { type, default: usual } = this.parameter;
    let value = type === "boolean" ? this.control.checked : this.control.value;
    if (type === "number" || type === "integer") {
      value = value.trim();
      if (value && Number.isFinite(Number(value))) value = Number(value);
    }
    if (type === "object") value = objectOrText(value.trim());
    return value === "" || value === usual ? undefined : value;
  }

  set value(given) {
    const { type, default: usual } = this.parameter;
    const { control } = this;
    const value = given ?? usual;
    if (type === "boolean") {
      control.checked = value;
    } else if (control.options) {
      // Another node may have an encoder that this one lacks.
      if (![...control.options].some(({ text }) => text === value)) control.add(new Option(value));
      control.value = value;
    } else if (type === "object") {
      control.value = Object.keys(value ?? {}).length ? JSON.stringify(value) : "";
    } else {
      control.value = value === usual ? "" : value;
    }
  }

  refuse(message) {
    say(this.problem, message && words.unbroken(message));
    this.control.setAttribute("aria-invalid", Boolean(message));
    if (message) this.unfold();
  }

  unfold() {
    this.node.closest("details")?.setAttribute("open", "");
  }

  focus() {
    this.control.focus({ preventScroll: true });
    this.node.scrollIntoView({ block: "nearest" });
  }

  // The slider covers the useful range; the box beside it takes any value.
  addSlider(max, step) {
    this.slider = element("input", { type: "range", min: 0, max, step });
    this.slider.setAttribute("aria-label", words.title(this.parameter.name));
    this.slider.oninput = () => (this.control.value = this.slider.value);
    this.node.classList.add("sliding");
    this.control.before(this.slider);
    return this;
  }

  // Moves the slider to the box's value, or to what stands for an empty box.
  placeSlider(otherwise) {
    this.slider.value = typeof this.value === "number" ? this.value : otherwise;
  }
}
