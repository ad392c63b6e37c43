// The form for a new job, made from /v1/info.

import { byId, say } from "./dom.js";
import { Field } from "./field.js";

const MAIN = ["/input", "/output", "/overwrite", "/denoise/algorithm", "/denoise/preset"];
const SLIDERS = {
  "/time": [60, 0.01],
  "/denoise/strength": [3, 0.05],
  "/denoise/chroma_strength": [3, 0.05],
  "/denoise/keep_grain": [1, 0.05],
};
const METADATA = {
  name: "metadata",
  type: "object",
  help: "A JSON object of your own, which comes back with the job",
};

function suggestOutput(input) {
  // A sequence's number stays next to the extension.
  return input && input.replace(/(\.%\d*d)?(\.[^./]*)?$/, ".denoised$&");
}

export class JobForm {
  algorithmFields = [];

  constructor(info) {
    this.algorithms = info.algorithms;
    this.root = info.media_roots[0].replace(/\/?$/, "/");
    const names = info.algorithms.map(({ name }) => name);
    const algorithm = { name: "algorithm", type: "string", enum: names, default: names[0] };
    const time = info.parameters.preview.find(({ name }) => name === "time");
    const offered = (row) =>
      row.name === "codec" ? { ...row, enum: [...new Set([row.default, ...info.encoders])] } : row;
    this.fields = [
      ...[time, ...info.parameters.job, METADATA].map((row) => new Field("", row)),
      ...[algorithm, ...info.parameters.denoise].map((row) => new Field("denoise", row)),
      ...info.parameters.encode.map((row) => new Field("encode", offered(row))),
    ];
    for (const field of this.fields) {
      const slider = SLIDERS[field.pointer];
      const section = MAIN.includes(field.pointer) ? "main" : field.group || "job";
      if (slider) field.addSlider(...slider);
      byId(slider ? "sliders" : `${section}-fields`).append(field.node);
    }
    const folders = info.media_roots.join(" or ");
    this.field("/input").help.textContent = `A file on the daemon's machine, in ${folders}`;
    this.field("/denoise/algorithm").control.addEventListener("change", () => this.showAlgorithm());
    this.showAlgorithm();
    this.update();
  }

  get all() {
    return [...this.fields, ...this.algorithmFields];
  }

  field(pointer) {
    return this.all.find((field) => field.pointer === pointer);
  }

  showAlgorithm() {
    const choice = this.field("/denoise/algorithm");
    const { help, uses_preset, parameters } = this.algorithms[choice.control.selectedIndex];
    choice.help.textContent = help;
    this.field("/denoise/preset").node.hidden = !uses_preset;
    this.algorithmFields = parameters.map((row) => new Field("denoise", row));
    byId("algorithm-fields").replaceChildren(...this.algorithmFields.map(({ node }) => node));
  }

  // Brings what depends on other fields up to date.
  update() {
    const input = this.field("/input").control.value;
    this.field("/output").control.placeholder = suggestOutput(input);
    const strength = this.field("/denoise/strength");
    for (const field of this.fields.filter(({ slider }) => slider)) {
      const { automatic, default: usual } = field.parameter;
      field.placeSlider(automatic ? strength.slider.value : usual);
    }
  }

  // Takes every setting of a job. Returns the field that its error advises or blames, if any.
  load(job) {
    const short = (path) => (path.startsWith(this.root) ? path.slice(this.root.length) : path);
    const [input, output] = [job.input, job.output].map(short);
    const time = input === this.preview().input ? this.preview().time : null;
    const top = { ...job, input, time, output: output === suggestOutput(input) ? null : output };
    this.field("/denoise/algorithm").value = job.denoise.algorithm;
    this.showAlgorithm();
    for (const field of this.all) {
      field.value = (field.group ? job[field.group] : top)[field.parameter.name];
      if (field.value !== undefined) field.unfold();
    }
    this.refuse(null);
    const advised = job.error?.detail.match(/.*; set (\w+)/s)?.[1];
    const named = this.all.find(({ parameter }) => parameter.name === advised);
    const field = named ?? this.field(job.error?.pointer);
    field?.refuse(job.error.detail);
    return field;
  }

  // Fits the time slider to the clip, or to none.
  setDuration(seconds) {
    this.field("/time").slider.max = seconds || SLIDERS["/time"][0];
    this.update();
  }

  values() {
    const request = {};
    for (const { group, parameter, value } of this.all.filter(({ node }) => !node.hidden)) {
      if (value !== undefined) (group ? (request[group] ??= {}) : request)[parameter.name] = value;
    }
    return request;
  }

  job() {
    const { input = "", output = suggestOutput(input), time, ...rest } = this.values();
    return { input, output, ...rest };
  }

  preview() {
    const { input = "", time, sequence, denoise } = this.values();
    return { input, time, sequence, denoise };
  }

  // Shows a refusal beside the field that it names, or clears them all.
  refuse(error) {
    const blamed = this.field(error?.pointer);
    for (const field of this.all) field.refuse(field === blamed ? error.detail : null);
    say(byId("job-problem"), blamed ? null : error?.message);
    blamed?.focus();
  }
}
