// ==== Media: images, audio, text and profiles, with the runs side by side ====
//
// Their markup is in the part of the page that reads without a script. A card shows
// copies of the entries of one step.

import { wholeText } from "./axes.js";
import { button, element, fill, note, within } from "./elements.js";
import { logs } from "./logs.js";
import { linesOfRuns, ofShownRuns, penLabel } from "./runs.js";
import { closestStep, Stepper } from "./stepper.js";

/**
 * @import {Content} from "./cards.js"
 *
 * @typedef {object} Shelf What one run has of a tag
 * @property {number} run
 * @property {string} omitted A note of the steps that are not on the page
 * @property {Map<string, HTMLElement>} entries By step
 */

const SMALL_IMAGE = 128; // in pixels; up to this width, an image's pixels stay sharp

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

/**
 * A large image gets a wider panel.
 * @param {HTMLImageElement} image
 */
function sizeImage(image) {
  image.classList.toggle("small", image.naturalWidth <= SMALL_IMAGE);
  for (const sized of [image, image.closest(".panels")]) {
    if (!(sized instanceof HTMLElement)) continue;
    const widest = Math.max(
      parseInt(sized.style.getPropertyValue("--natural")) || 0,
      image.naturalWidth,
    );
    sized.style.setProperty("--natural", `${widest}px`);
  }
}

/** @param {HTMLElement} entry */
function liveCopy(entry) {
  const copy = /** @type {HTMLElement} */ (entry.cloneNode(true));
  for (const player of copy.querySelectorAll("audio")) player.preload = "metadata";
  for (const image of copy.querySelectorAll("img")) {
    image.loading = "eager";
    image.addEventListener("load", () => sizeImage(image));
  }
  return copy;
}

/**
 * @param {Shelf} shelf
 * @param {string} step
 * @param {Stepper} stepper
 */
function absence(shelf, step, stepper) {
  if (!shelf.entries.size) return note([]);
  const closest = closestStep([...shelf.entries.keys()], Number(step));
  function go() {
    stepper.choose(closest);
    stepper.slider.focus({ preventScroll: true });
  }
  const link = button(`Go to step ${wholeText(closest)}`, go, { class: "link" });
  return element("p", { class: "note absent" }, ["Nothing at this step. ", link]);
}

/**
 * @param {string} kind
 * @param {string} tag
 * @param {HTMLElement} source
 * @returns {Content}
 */
export function mediaContent(kind, tag, source) {
  const all = shelvesIn(source);
  const stepper = new Stepper(`${kind}:${tag}`, tag);
  const panels = element("div", { class: `panels ${kind}` });

  function draw() {
    const lines = linesOfRuns();
    const shelves = ofShownRuns(all);
    const step = stepper.show(shelves.map((shelf) => [...shelf.entries.keys()]));
    const figures = shelves.map((shelf) => {
      const label = penLabel(logs.runs[shelf.run].name, lines[shelf.run].pen);
      const caption = element("figcaption", {}, [
        label,
        " ",
        element("small", {}, [shelf.omitted]),
      ]);
      const entry = shelf.entries.get(step);
      return element("figure", {}, [
        caption,
        entry ? liveCopy(entry) : absence(shelf, step, stepper),
      ]);
    });
    fill(panels, figures.length ? figures : [note(["No run that is shown has this"])]);
  }
  return { tools: [], body: [stepper.root, panels], charts: [], draw };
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
