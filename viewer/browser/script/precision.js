// ==== PR curves: precision over recall, at one step ====

import { numberText } from "./axes.js";
import { Chart } from "./chart.js";
import { note } from "./elements.js";
import { absenceNotes } from "./histograms.js";
import { logs, numbers } from "./logs.js";
import { firstAtOrAfter } from "./numbers.js";
import { linesOfRuns, ofShownRuns } from "./runs.js";
import { Stepper } from "./stepper.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Series} from "./chart.js"
 * @import {Logs, PrCurve} from "./logs.js"
 * @import {Pen} from "./runs.js"
 */

/**
 * @param {PrCurve} curve
 * @param {Pen} pen
 * @returns {Series}
 */
function prSeries(curve, pen) {
  const xs = numbers(curve.recalls);
  const ys = numbers(curve.precisions);

  /**
   * The highest threshold that reaches a recall.
   * @param {number} x
   * @param {number | null} own
   */
  function read(x, own) {
    const at = own ?? firstAtOrAfter(xs, x);
    if (at === xs.length) return null;
    const cells = {
      precision: numberText(ys[at]),
      recall: numberText(xs[at]),
      threshold: numberText(numbers(curve.thresholds)[at], 3),
    };
    return { value: ys[at], cells };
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
    const step = stepper.show(curves.map((curve) => [curve.step]));
    const chosen = curves.filter((curve) => curve.step === step);
    const runs = [...new Set(curves.map((curve) => curve.run))];
    const absent = runs.filter((run) => !chosen.some((curve) => curve.run === run));
    chart.show({
      series: chosen.map((curve) => prSeries(curve, lines[curve.run].pen)),
      xKind: "linear",
      yKind: "linear",
      xRange: [0, 1],
      yRange: [0, 1.02],
      notes: absenceNotes(absent.map((run) => ({ run }))),
    });
  }

  const body = [stepper.root, chart.root, ...(omitted ? [note([omitted])] : [])];
  return { tools: chart.tools, body, charts: [chart], draw };
}
