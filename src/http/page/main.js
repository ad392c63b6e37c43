// Starts the page, joins its parts, and keeps them fresh.

import * as api from "./api.js";
import { byId, say, setText } from "./dom.js";
import { JobForm } from "./form.js";
import { refreshNodes } from "./nodes.js";
import { Previewer } from "./preview.js";
import { Queue } from "./queue.js";
import * as words from "./words.js";

const REFRESH_MS = 700;

const queue = new Queue();

async function submit(form) {
  byId("submit").disabled = true;
  form.refuse(null);
  try {
    const job = await api.post("v1/jobs", form.job());
    say(byId("job-done"), `${words.baseName(job.input)} is in the queue.`);
    queue.turnTo(queue.state, []);
  } catch (error) {
    form.refuse(error);
  }
  byId("submit").disabled = false;
}

function openForm(info) {
  const form = new JobForm(info);
  const previewer = new Previewer(form);
  const update = () => {
    form.update();
    setText(byId("curl"), api.curlCommand("v1/jobs", form.job()));
    setText(byId("copy"), "Copy");
    say(byId("job-done"), null);
  };
  update();
  document.addEventListener("input", update);
  document.addEventListener("change", () => {
    update();
    previewer.follow();
  });
  queue.onEdit = (job) => {
    const field = form.load(job) ?? form.field("/input");
    update();
    previewer.follow();
    say(byId("job-done"), "The job's settings are in the form.");
    field.focus();
  };
  byId("job").onsubmit = (event) => {
    event.preventDefault();
    say(byId("job-done"), null);
    if (event.submitter === byId("submit")) submit(form);
    else previewer.press();
  };
  byId("copy").onclick = async () => {
    getSelection().selectAllChildren(byId("curl"));
    // Browsers offer the clipboard only on loopback and HTTPS.
    await navigator.clipboard?.writeText(byId("curl").textContent);
    setText(byId("copy"), navigator.clipboard ? "Copied" : "Selected");
  };
  setText(byId("about"), `${info.version} on ${info.node}`);
  document.querySelector("main").hidden = false;
}

async function refresh() {
  try {
    if (document.querySelector("main").hidden) openForm(await api.get("v1/info"));
    if (!document.hidden) await Promise.all([queue.refresh(), refreshNodes(queue.act.bind(queue))]);
    say(byId("offline"), null);
  } catch (error) {
    say(byId("offline"), `${error.message}. Trying again.`);
  }
  setTimeout(refresh, REFRESH_MS);
}

refresh();
