// One job's row in the queue.

import * as api from "./api.js";
import { element, note, pill, refill, setText, warning } from "./dom.js";
import * as words from "./words.js";

const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

function describeProgress({ phase, percent, frames_done, frames_total, fps, eta_seconds }) {
  const known = (value) => typeof value === "number";
  const total = frames_total ? ` of ${words.count(frames_total)}` : "";
  return words.joined(
    known(percent) && `${Math.floor(percent)}%`,
    phase !== "denoising" && phase,
    frames_done && `frame ${words.count(frames_done)}${total}`,
    fps && `${fps.toFixed(fps < 10 ? 1 : 0)} fps`,
    known(eta_seconds) && `${words.duration(eta_seconds)} left`,
  );
}

function describe(job) {
  switch (job.state) {
    case "queued":
      return job.retry_at
        ? `Tries again at ${words.moment(job.retry_at)}`
        : `Waiting since ${words.moment(job.created_at)}`;
    case "running":
      return job.cancel_requested ? "Stopping" : describeProgress(job.progress ?? {}) || "Starting";
    case "succeeded":
      return words.joined(
        job.result &&
          `${words.plural(job.result.frames, "frame")} in ` +
            words.duration(secondsBetween(job.started_at, job.finished_at)),
        job.result && words.size(job.result.size_bytes),
        words.noise(job.result?.noise),
      );
    default:
      return words.moment(job.finished_at);
  }
}

function notes({ state, error, last_error, warnings }) {
  return [
    state === "failed" && error && note("problem", words.problem(error)),
    last_error && note("warning", `An attempt did not finish. ${words.problem(last_error)}`),
    ...(warnings ?? []).map(warning),
  ];
}

function facts(job) {
  const { result, metadata } = job;
  return Object.entries({
    Input: job.input,
    Output: job.output,
    Filter: `${job.denoise.algorithm} at strength ${job.denoise.strength}`,
    "Ran on": words.joined(job.node, result?.device),
    Codecs: result?.decoder && `${result.decoder} to ${result.encoder}`,
    Priority: String(job.priority),
    Attempt: job.attempt > 1 && String(job.attempt),
    Added: words.moment(job.created_at),
    "External ID": job.external_id,
    Metadata: Object.keys(metadata ?? {}).length && JSON.stringify(metadata),
    ID: job.id,
  }).filter(([, value]) => value);
}

export class JobRow {
  // act(method, path, body) sends a change and refreshes the queue; edit(job) fills the form.
  constructor({ id, input, output }, act, edit) {
    this.path = `v1/jobs/${id}`;
    this.act = act;
    const title = "Load this job's settings into the form";
    this.edit = element("button", { title, onclick: () => edit(this.job) }, "Edit");
    this.state = element("span");
    this.actions = element("span", { className: "actions" });
    this.bar = element("progress", { max: 100, ariaLabel: "Progress" });
    this.status = element("span", { className: "status faint" });
    this.notes = element("div");
    this.facts = element("dl");
    this.more = element("div", { className: "buttons" });
    this.log = element("pre", { hidden: true });
    const name = element(
      "span",
      { className: "name" },
      element("bdi", {}, words.baseName(input)),
      element("span", { className: "faint" }, " → ", element("bdi", {}, words.baseName(output))),
    );
    const summary = element("summary", {}, name, this.bar, this.status);
    const details = element("details", {}, summary, this.facts, this.more, this.log);
    const body = element("div", {}, details, this.notes);
    this.node = element("li", { id: `job-${id}` }, this.state, body, this.actions);
  }

  button(label, method, action = "", body = undefined) {
    const button = element("button", {}, label);
    button.onclick = async () => {
      button.disabled = true;
      await this.act(method, this.path + action, body);
      button.disabled = false;
    };
    return button;
  }

  async showLog() {
    const text = await api.call("GET", `${this.path}/log`).then(
      (response) => response.text(),
      (error) => error.message,
    );
    this.log.textContent = text || "The log is empty.";
    this.log.hidden = false;
  }

  update(job) {
    const { state, progress, finished_at: finished } = job;
    this.job = job;
    refill(this.state, state, () => [pill(state)]);
    refill(this.actions, [Boolean(finished), state === "succeeded"], () => [
      !finished && this.button("Cancel", "POST", "/cancel"),
      finished && state !== "succeeded" && this.button("Retry", "POST", "/retry"),
      finished && this.edit,
    ]);
    refill(this.more, state, () => [
      element("button", { onclick: () => this.showLog() }, "Show log"),
      state === "queued" && this.button("Top priority", "PATCH", "", { priority: 100 }),
      finished && this.button("Remove from list", "DELETE"),
    ]);
    this.bar.hidden = state !== "running";
    if (typeof progress?.percent === "number") this.bar.value = progress.percent;
    else this.bar.removeAttribute("value");
    setText(this.status, describe(job));
    refill(this.notes, [job.error, job.last_error, job.warnings], () => notes(job));
    const rows = facts(job);
    refill(this.facts, rows, () =>
      rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
    );
  }
}
