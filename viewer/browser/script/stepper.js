// ==== Stepper: one control for the step of all runs of a tag ====

import { button, element } from "./elements.js";
import { wholeText } from "./number_text.js";
import { change, setting } from "./view.js";

/**
 * @param {string} a
 * @param {string} b
 */
function compareSteps(a, b) {
  return Number(BigInt(a) - BigInt(b));
}

/**
 * The latest of the steps that the most runs have.
 * @param {string[]} steps In order
 * @param {string[][]} ofRuns
 */
function mostShared(steps, ofRuns) {
  const counts = new Map(steps.map((step) => [step, 0]));
  for (const step of ofRuns.flat()) counts.set(step, (counts.get(step) ?? 0) + 1);
  return steps.reduce((a, b) => ((counts.get(b) ?? 0) >= (counts.get(a) ?? 0) ? b : a));
}

/**
 * @param {string[]} steps At least one
 * @param {number} wanted
 */
export function closestStep(steps, wanted) {
  const distance = (/** @type {string} */ step) => Math.abs(Number(step) - wanted);
  return steps.reduce((a, b) => (distance(b) < distance(a) ? b : a));
}

/**
 * What a run shows at a chosen step: its latest up to there, or else its first.
 * @param {string[]} steps At least one
 * @param {string} chosen
 */
export function stepShown(steps, chosen) {
  const sorted = [...steps].sort(compareSteps);
  return sorted.findLast((step) => compareSteps(step, chosen) <= 0) ?? sorted[0];
}

/** @param {string} step */
export function stepText(step) {
  return `step ${wholeText(step)}`;
}

export class Stepper {
  /**
   * @param {string} key Its name in the settings
   * @param {string} tag
   */
  constructor(key, tag) {
    this.name = `step:${key}`;
    /** @type {string[]} */
    this.steps = [];
    this.slider = element("input", { type: "range", "aria-label": `Step of ${tag}` });
    this.slider.addEventListener("input", () => this.move(0));
    this.label = element("output");
    this.controls = element("span", { class: "slider" }, [
      button("\u2039", () => this.move(-1), { "aria-label": "Step before" }),
      this.slider,
      button("\u203a", () => this.move(1), { "aria-label": "Step after" }),
    ]);
    this.root = element("div", { class: "stepper" }, [this.controls, this.label]);
  }

  /** @param {number} offset From where the slider is */
  move(offset) {
    const step = this.steps[this.slider.valueAsNumber + offset];
    if (step !== undefined) this.choose(step);
  }

  /** @param {string} step */
  choose(step) {
    change(this.name, step);
  }

  /**
   * Offer the steps of some runs, and return the chosen one.
   * @param {string[][]} ofRuns
   */
  show(ofRuns) {
    this.steps = [...new Set(ofRuns.flat())].sort(compareSteps);
    this.root.hidden = !this.steps.length;
    let step = setting(this.name);
    if (!this.steps.length) return "";
    if (!step) step = mostShared(this.steps, ofRuns);
    if (!this.steps.includes(step)) step = closestStep(this.steps, Number(step));

    this.controls.hidden = this.steps.length === 1;
    this.slider.max = String(this.steps.length - 1);
    this.slider.value = String(this.steps.indexOf(step));
    this.label.textContent = this.slider.ariaValueText = stepText(step);
    // With room for the longest, the buttons stay under the pointer.
    const ends = [this.steps[0], this.steps[this.steps.length - 1]].map(stepText);
    this.label.style.minWidth = `${Math.max(ends[0].length, ends[1].length)}ch`;
    return step;
  }
}
