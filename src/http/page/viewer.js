// The pictures of a preview: the line between before and after, zoom and panning.

import { byId, makeSwitch } from "./dom.js";

const NAMES = ["before", "after", "difference"];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer {
  stage = byId("stage");
  zoom = 0; // screen pixels to each of the picture's; 0 fits it to the stage
  centre = { x: 0.5, y: 0.5 };

  constructor() {
    makeSwitch(byId("views"), (view) => (this.stage.dataset.view = view));
    makeSwitch(byId("zooms"), (zoom) => {
      this.zoom = Number(zoom);
      this.layOut();
    });
    new ResizeObserver(() => this.layOut()).observe(this.stage);
    byId("pictures").onpointerdown = (event) => this.startDrag(event);
    byId("split").onkeydown = (event) => {
      const step = { ArrowLeft: -0.02, ArrowRight: 0.02, Home: -1, End: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.moveSplit(this.split + step);
    };
    this.moveSplit(0.5);
  }

  // load(name) gives a picture's Blob. All three change at once, so they never disagree.
  async show(load) {
    const decoded = async (name) => {
      const picture = byId(name).cloneNode();
      picture.src = URL.createObjectURL(await load(name));
      await picture.decode();
      return picture;
    };
    for (const picture of await Promise.all(NAMES.map(decoded))) {
      URL.revokeObjectURL(byId(picture.id).src);
      byId(picture.id).replaceWith(picture);
    }
    const { naturalWidth, naturalHeight } = byId("after");
    this.stage.style.setProperty("--shape", naturalWidth / naturalHeight);
    byId("hint").hidden = true;
    byId("pictures").hidden = false;
    this.layOut();
  }

  moveSplit(share) {
    this.split = clamp(share, 0, 1);
    this.stage.style.setProperty("--split", `${this.split * 100}%`);
    byId("split").setAttribute("aria-valuenow", Math.round(this.split * 100));
  }

  // A drag moves the line, unless the picture is zoomed and the drag starts away from the line.
  startDrag(start) {
    const surface = start.currentTarget;
    const box = surface.getBoundingClientRect();
    const from = this.centre;
    const pans = this.zoom && start.target !== byId("split");
    surface.onpointermove = ({ clientX, clientY }) => {
      if (!pans) return this.moveSplit((clientX - box.left) / box.width);
      this.centre = {
        x: from.x - (clientX - start.clientX) / this.width,
        y: from.y - (clientY - start.clientY) / this.height,
      };
      this.layOut();
    };
    surface.onlostpointercapture = () => (surface.onpointermove = null);
    surface.setPointerCapture(start.pointerId);
    surface.onpointermove(start);
  }

  layOut() {
    const { naturalWidth, naturalHeight } = byId("after");
    if (!naturalWidth) return;
    const { clientWidth, clientHeight, style, classList } = this.stage;
    const fit = Math.min(clientWidth / naturalWidth, clientHeight / naturalHeight);
    const scale = this.zoom / devicePixelRatio || fit;
    this.width = naturalWidth * scale;
    this.height = naturalHeight * scale;
    const margin = (stage, picture) => Math.min(stage / picture / 2, 0.5);
    const across = margin(clientWidth, this.width);
    const down = margin(clientHeight, this.height);
    this.centre = {
      x: clamp(this.centre.x, across, 1 - across),
      y: clamp(this.centre.y, down, 1 - down),
    };
    const whole = (length) => `${Math.round(length * devicePixelRatio) / devicePixelRatio}px`;
    style.setProperty("--width", `${this.width}px`);
    style.setProperty("--left", whole(clientWidth / 2 - this.centre.x * this.width));
    style.setProperty("--top", whole(clientHeight / 2 - this.centre.y * this.height));
    classList.toggle("zoomed", this.zoom > 0);
  }
}
