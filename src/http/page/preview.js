// Asks for previews, one at a time, and always ends on the latest settings.

import * as api from "./api.js";
import { byId, setText, warning } from "./dom.js";
import { Viewer } from "./viewer.js";
import * as words from "./words.js";

const POLL_MS = 80;
const PATIENCE = { queued: "Waiting for a device…", running: "Denoising the frame…" };

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Previewer {
  viewer = new Viewer();
  shown = null; // the request whose pictures are showing
  wanted = null;
  busy = false;

  constructor(form) {
    this.form = form;
  }

  // Once there are pictures, they follow the settings.
  follow() {
    const request = this.form.preview();
    const same = JSON.stringify(request) === JSON.stringify(this.shown);
    if (this.shown?.input === request.input && (!same || this.busy)) this.request();
  }

  async request() {
    this.wanted = this.form.preview();
    if (this.busy) return;
    this.busy = true;
    byId("stage").setAttribute("aria-busy", true);
    while (this.wanted) {
      const request = this.wanted;
      this.wanted = null;
      this.form.refuse(null);
      await this.make(request).catch((error) => this.wanted || this.fail(error));
    }
    byId("stage").setAttribute("aria-busy", false);
    this.busy = false;
  }

  fail(error) {
    this.form.refuse(error);
    this.shown &&= { input: this.shown.input };
    setText(byId("hint"), error.message);
    byId("stage").classList.add("stale");
  }

  async make(request) {
    let job = await api.post("v1/previews", request);
    const path = `v1/jobs/${job.id}`;
    while (!job.finished_at) {
      await sleep(POLL_MS);
      if (!this.shown) setText(byId("hint"), PATIENCE[job.state]);
      job = await (this.wanted ? api.post(`${path}/cancel`) : api.get(path));
    }
    try {
      if (job.state !== "succeeded") throw new api.Refusal(job.error ?? { title: "Canceled" });
      await this.viewer.show(async (name) => (await api.call("GET", `${path}/${name}.png`)).blob());
    } finally {
      // It would expire anyway, but its pictures are large.
      api.call("DELETE", path).catch(() => {});
    }
    this.shown = request;
    this.describe(job);
  }

  describe({ result, warnings }) {
    byId("stage").classList.remove("stale");
    byId("difference-tag").textContent = `What was removed, times ${result.difference_gain}`;
    byId("preview-facts").textContent = words.joined(
      `${result.width}×${result.height} at ${result.time.toFixed(2)} s`,
      words.noise(result.noise),
      result.tone_mapped && "HDR shown as SDR",
      `made in ${words.duration(result.seconds.total)} on ${result.device}`,
    );
    byId("preview-notes").replaceChildren(...warnings.map(warning));
    if (result.duration) this.form.field("/time").slider.max = result.duration;
    this.form.update();
  }
}
