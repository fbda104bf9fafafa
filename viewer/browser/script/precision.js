// ==== PR curves: precision over recall, at one step ====

import { lackingNotes, otherStepNotes } from "./absences.js";
import { Chart } from "./chart.js";
import { note } from "./elements.js";
import { logs, numbers } from "./logs.js";
import { numberText } from "./number_text.js";
import { firstAtOrAfter } from "./numbers.js";
import { linesOfRuns, ofShownRuns } from "./runs.js";
import { Stepper, stepShown } from "./stepper.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Series} from "./chart.js"
 * @import {Logs, PrCurve} from "./logs.js"
 * @import {Pen} from "./inks.js"
 */

/** With room around 0 and 1, where a perfect curve runs. @type {[number, number]} */
const SHARES = [-0.02, 1.02];

/**
 * @param {PrCurve} curve
 * @param {Pen} pen
 * @returns {Series}
 */
function prSeries(curve, pen) {
  const recalls = numbers(curve.recalls);
  const precisions = numbers(curve.precisions);
  // The highest threshold serves any lower recall too, so the line starts at 0.
  const xs = [0, ...recalls];
  const ys = [precisions[0], ...precisions];

  /**
   * The highest threshold that reaches a recall.
   * @param {number} x
   * @param {number | null} own
   */
  function read(x, own) {
    const at = own ? own - 1 : firstAtOrAfter(recalls, x);
    if (at === recalls.length) return null;
    const cells = {
      precision: numberText(precisions[at]),
      recall: numberText(recalls[at]),
      threshold: numberText(numbers(curve.thresholds)[at], 3),
    };
    return { value: precisions[at], cells };
  }

  const name = logs.runs[curve.run].name;
  const place = (/** @type {number} */ at) => `recall from ${numberText(xs[at])}`;
  return { name, pen, xs, ys, shades: [], extent: [ys], last: "", place, read };
}

/**
 * @param {Logs["prCurves"][number]} topic
 * @param {boolean} isLarge
 * @returns {Content}
 */
export function prContent({ tag, note: omitted, curves: all }, isLarge) {
  const chart = new Chart(`pr:${tag}`, tag, isLarge);
  const stepper = new Stepper(`pr:${tag}`, tag);

  function draw() {
    const lines = linesOfRuns();
    const curves = ofShownRuns(all);
    const runs = [...new Set(curves.map((curve) => curve.run))];
    const ofRuns = runs.map((run) => curves.filter((curve) => curve.run === run));
    const steps = ofRuns.map((own) => own.map((curve) => curve.step));
    const step = stepper.show(steps);
    const chosen = ofRuns.flatMap((own, at) => {
      const shown = stepShown(steps[at], step);
      return own.filter((curve) => curve.step === shown);
    });
    chart.show({
      series: chosen.map((curve) => prSeries(curve, lines[curve.run].pen)),
      xKind: "linear",
      yKind: "linear",
      names: { title: "", x: "recall", y: "precision" },
      xRange: SHARES,
      yRange: SHARES,
      notes: [...otherStepNotes(chosen, step), ...lackingNotes(all)],
    });
  }

  const body = [stepper.root, chart.root, ...(omitted ? [note([omitted])] : [])];
  return { tools: chart.tools, body, charts: [chart], draw };
}
