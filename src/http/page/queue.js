// The queue, a page at a time, so that its length costs nothing.

import * as api from "./api.js";
import { byId, element, makeSwitch, say, setText } from "./dom.js";
import { JobRow } from "./job.js";
import * as words from "./words.js";

const STATES = ["running", "queued", "succeeded", "failed", "canceled"];
const PAGE_SIZE = 20;

function list(state, token) {
  const query = new URLSearchParams({ page_size: PAGE_SIZE });
  if (state) query.set("state", state);
  if (token) query.set("page_token", token);
  return api.get(`v1/jobs?${query}`);
}

export class Queue {
  state = "";
  tokens = []; // of the pages after the first, up to the one showing
  rows = new Map();
  asked = 0;
  onEdit = () => {}; // takes a job whose settings are wanted in the form

  constructor() {
    const tab = (state) =>
      element(
        "button",
        { value: state, ariaPressed: !state },
        `${words.title(state || "all")} `,
        element("b"),
      );
    byId("states").append(...["", ...STATES].map(tab));
    makeSwitch(byId("states"), (state) => this.turnTo(state, []));
    byId("newer").onclick = () => this.turnTo(this.state, this.tokens.slice(0, -1));
    byId("older").onclick = () => this.turnTo(this.state, [...new Set([...this.tokens, this.next])]);
    byId("pause").onclick = () => this.act("POST", `v1/queue/${this.paused ? "resume" : "pause"}`);
  }

  async reporting(work) {
    say(byId("queue-problem"), null);
    await work().catch((error) => say(byId("queue-problem"), error.message));
  }

  turnTo(state, tokens) {
    Object.assign(this, { state, tokens });
    return this.reporting(() => this.refresh());
  }

  act(method, path, body) {
    return this.reporting(() => api.call(method, path, body).finally(() => this.refresh()));
  }

  async refresh() {
    const turn = ++this.asked;
    // Running jobs lead the first page: in a long queue they are far from the newest.
    const leads = !this.state && !this.tokens.length;
    const [summary, running, page] = await Promise.all([
      api.get("v1/queue"),
      leads ? list("running") : { jobs: [] },
      list(this.state, this.tokens.at(-1)),
    ]);
    if (turn !== this.asked) return;
    this.showSummary(summary);
    this.showJobs(new Map([...running.jobs, ...page.jobs].map((job) => [job.id, job])));
    this.next = page.next_page_token;
    byId("newer").disabled = !this.tokens.length;
    byId("older").disabled = !this.next;
    byId("pages").hidden = !this.tokens.length && !this.next;
  }

  showSummary({ paused, jobs }) {
    this.paused = paused;
    byId("paused").hidden = !paused;
    setText(byId("pause"), paused ? "Resume" : "Pause");
    const all = STATES.reduce((sum, state) => sum + jobs[state], 0);
    for (const tab of byId("states").children) {
      setText(tab.lastChild, words.count(jobs[tab.value] ?? all));
    }
  }

  // Rows are kept and moved only if they must be, so open details and focus stay.
  showJobs(jobs) {
    for (const [id, row] of this.rows) {
      if (jobs.has(id)) continue;
      row.node.remove();
      this.rows.delete(id);
    }
    const parent = byId("jobs");
    const newRow = (job) => new JobRow(job, this.act.bind(this), this.onEdit);
    [...jobs.values()].forEach((job, index) => {
      if (!this.rows.has(job.id)) this.rows.set(job.id, newRow(job));
      const row = this.rows.get(job.id);
      row.update(job);
      const there = parent.children[index] ?? null;
      if (there !== row.node) parent.insertBefore(row.node, there);
    });
    byId("no-jobs").hidden = jobs.size > 0;
  }
}
