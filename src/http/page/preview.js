// Asks for previews, one at a time, and always ends on the latest settings.

import * as api from "./api.js";
import { byId, say, warning } from "./dom.js";
import { Viewer } from "./viewer.js";
import * as words from "./words.js";

const POLL_MS = 80;
const PATIENCE = { queued: "Waiting for a device…", running: "Denoising the frame…" };

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export class Previewer {
  viewer = new Viewer();
  asked = null; // the latest request, whatever became of it
  shown = null; // the input whose pictures are showing
  blamed = null; // the field that the latest refusal named
  wanted = null;
  busy = false;

  constructor(form) {
    this.form = form;
  }

  // Once a preview has been asked for, it follows the form.
  follow() {
    if (this.asked && !same(this.asked, this.form.preview())) this.request();
  }

  // For the button: ends by bringing the pictures, or the field at fault, into view.
  async press() {
    this.form.refuse(null);
    await this.request();
    if (this.blamed) this.blamed.focus();
    else byId("stage").scrollIntoView({ block: "nearest" });
  }

  request() {
    const request = this.form.preview();
    if (!this.busy || !same(this.asked, request)) this.wanted = this.asked = request;
    if (!this.busy) this.done = this.work();
    return this.done;
  }

  async work() {
    this.busy = true;
    byId("stage").setAttribute("aria-busy", true);
    while (this.wanted) {
      const request = this.wanted;
      this.wanted = null;
      this.blamed?.refuse(null);
      this.blamed = null;
      if (request.input !== this.shown) this.leaveClip();
      await this.make(request).catch((error) => this.wanted || this.fail(error));
    }
    byId("stage").setAttribute("aria-busy", false);
    this.busy = false;
  }

  leaveClip() {
    this.shown = null;
    this.dim(PATIENCE.running);
    this.form.setDuration(null);
  }

  dim(reason) {
    say(byId("hint"), reason);
    byId("stage").classList.add("stale");
    byId("preview-notes").replaceChildren();
  }

  fail(error) {
    this.blamed = this.form.field(error.pointer);
    this.blamed?.refuse(error.detail);
    this.dim(error.message);
  }

  async make(request) {
    let job = await api.post("v1/previews", request);
    const path = `v1/jobs/${job.id}`;
    while (!job.finished_at) {
      await sleep(POLL_MS);
      if (!byId("hint").hidden) say(byId("hint"), PATIENCE[job.state]);
      job = await (this.wanted ? api.post(`${path}/cancel`) : api.get(path));
    }
    try {
      if (job.state !== "succeeded") throw new api.Refusal(job.error ?? { title: "Canceled" });
      await this.viewer.show(async (name) => (await api.call("GET", `${path}/${name}.png`)).blob());
    } finally {
      // It would expire anyway, but its pictures are large.
      api.call("DELETE", path).catch(() => {});
    }
    this.shown = request.input;
    this.describe(job);
  }

  describe({ input, result, warnings }) {
    byId("stage").classList.remove("stale");
    byId("difference-tag").textContent = `What was removed, times ${result.difference_gain}`;
    byId("preview-facts").textContent = words.joined(
      words.baseName(input),
      `${result.width}×${result.height} at ${result.time.toFixed(2)} s`,
      words.noise(result.noise),
      result.tone_mapped && "HDR shown as SDR",
      `made in ${words.duration(result.seconds.total)} on ${result.device}`,
    );
    byId("preview-notes").replaceChildren(...warnings.map(warning));
    this.form.setDuration(result.duration);
  }
}
