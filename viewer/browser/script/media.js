// ==== Media: images, audio, text and profiles, with the runs side by side ====
//
// Their markup is in the part of the page that reads without a script. A card shows
// copies of the entries of one step.

import { lackingNotes } from "./absences.js";
import { enlarge } from "./cards.js";
import { button, element, fill, note, within } from "./elements.js";
import { penLabel } from "./inks.js";
import { logs } from "./logs.js";
import { fillScreen, lookCloser, sizeImages } from "./pictures.js";
import { linesOfRuns, ofShownRuns } from "./runs.js";
import { Stepper, stepShown, stepText } from "./stepper.js";
import { change, isOn, setting, turn } from "./view.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Pen} from "./inks.js"
 *
 * @typedef {object} Shelf What one run has of a tag
 * @property {number} run
 * @property {string} omitted A note of the steps that are not on the page
 * @property {Map<string, HTMLElement>} entries By step
 */

/**
 * @param {HTMLElement} source
 * @returns {Shelf[]}
 */
function shelvesIn(source) {
  return within(source, "[data-run]").map((shelf) => ({
    run: Number(shelf.dataset.run),
    omitted: shelf.querySelector(".omitted")?.textContent ?? "",
    entries: new Map(
      within(shelf, "[data-step]").map((e) => [e.dataset.step ?? "", e]),
    ),
  }));
}

/** @param {HTMLElement} entry */
function liveCopy(entry) {
  const copy = /** @type {HTMLElement} */ (entry.cloneNode(true));
  for (const player of copy.querySelectorAll("audio")) player.preload = "metadata";
  for (const image of copy.querySelectorAll("img")) image.loading = "eager";
  for (const fold of within(copy, ".as-typed")) fold.setAttribute("open", "");
  return copy;
}

/** One run's part of a card. It keeps its copy while it can, so a clip plays on. */
class RunPanel {
  /** @param {Shelf} shelf */
  constructor(shelf) {
    this.shelf = shelf;
    this.run = shelf.run;
    this.steps = [...shelf.entries.keys()];
    this.step = "";
    this.caption = element("figcaption");
    this.holder = element("div");
    this.root = element("figure", { hidden: "" }, [this.caption, this.holder]);
  }

  /**
   * @param {string} chosen The card's step
   * @param {Pen} pen
   */
  show(chosen, pen) {
    const step = stepShown(this.steps, chosen);
    const style = step === chosen ? "step" : "step other";
    fill(this.caption, [
      penLabel(logs.runs[this.run].name, pen),
      " ",
      element("small", { class: style }, [stepText(step)]),
      " ",
      element("small", {}, [this.shelf.omitted]),
    ]);
    const entry = this.shelf.entries.get(step);
    if (entry && step !== this.step) fill(this.holder, [liveCopy(entry)]);
    this.step = step;
    this.root.hidden = false;
  }

  hide() {
    fill(this.caption, []);
    fill(this.holder, []);
    this.step = "";
    this.root.hidden = true;
  }

  /** Each with its name in the settings, which holds at other steps too. */
  images() {
    return within(this.holder, "img").map((image, at) => ({
      image,
      name: `${this.run}.${at}`,
    }));
  }
}

/**
 * A click on an image enlarges it alone, and one more looks closer.
 * @param {string} place
 * @param {HTMLElement} root
 * @param {RunPanel[]} panels
 * @param {boolean} isLarge
 */
function imageTools(place, root, panels, isLarge) {
  const images = () => panels.flatMap((panel) => panel.images());
  sizeImages(root, isLarge);
  root.addEventListener("click", (event) => {
    const { target } = event;
    const clicked = images().find(({ image }) => image === target);
    if (!clicked || !(target instanceof HTMLImageElement)) return;
    const isAlone = images().every(({ image }) => image.hidden || image === target);
    if (!isLarge) enlarge(place, clicked.name);
    else if (isAlone) lookCloser(root, target, event);
    else change("image", clicked.name);
  });
  if (!isLarge) return { tools: [], draw() {} };

  const showAll = button("All images", () => change("image", ""));
  function draw() {
    const all = images();
    const alone = all.find(({ name }) => name === setting("image"))?.image;
    for (const { image } of all) image.hidden = Boolean(alone) && image !== alone;
    if (alone) {
      for (const panel of panels) panel.root.hidden = !panel.root.contains(alone);
    }
    showAll.hidden = !alone || all.length === 1;
    fillScreen(root);
  }
  return { tools: [showAll], draw };
}

/**
 * Text that Markdown changes can be seen as it was typed.
 * @param {string} place
 * @param {HTMLElement} root
 */
function textTools(place, root) {
  const name = `typed:${place}`;
  const toggle = button("As typed", () => turn(name, !isOn(name)));
  function draw() {
    toggle.ariaPressed = String(isOn(name));
    root.classList.toggle("typed", isOn(name));
  }
  return { tools: [toggle], draw };
}

/**
 * @param {string} kind
 * @param {string} tag
 * @param {HTMLElement} source
 * @param {boolean} isLarge
 * @returns {Content}
 */
export function mediaContent(kind, tag, source, isLarge) {
  const place = `${kind}:${tag}`;
  const shelves = shelvesIn(source).filter((shelf) => shelf.entries.size);
  const panels = shelves.map((shelf) => new RunPanel(shelf));
  const stepper = new Stepper(place, tag);
  const root = element(
    "div",
    { class: `panels ${kind}` },
    panels.map((panel) => panel.root),
  );
  const notes = element("div");

  let extra = null;
  if (kind === "images") extra = imageTools(place, root, panels, isLarge);
  if (source.querySelector(".as-typed")) extra = textTools(place, root);
  const drawExtra = extra?.draw;

  function draw() {
    const lines = linesOfRuns();
    const shown = ofShownRuns(panels);
    const step = stepper.show(shown.map((panel) => panel.steps));
    for (const panel of panels) {
      if (shown.includes(panel)) panel.show(step, lines[panel.run].pen);
      else panel.hide();
    }
    const nothing = [note(["No run that is shown has this"])];
    fill(notes, shown.length ? lackingNotes(panels) : nothing);
    drawExtra?.();
  }
  const body = [stepper.root, root, notes];
  return { tools: extra?.tools ?? [], body, charts: [], draw };
}

/** Starting one clip stops the others. */
export function playOneAtATime() {
  /** @param {Event} event */
  function pauseOthers(event) {
    for (const player of document.querySelectorAll("audio")) {
      if (player !== event.target) player.pause();
    }
  }
  document.addEventListener("play", pauseOthers, { capture: true });
}
