// ==== Summing: a curve as one number, in place of its last or best value ====
//
// The twin of analysis/summing.py. A test holds the two together.

import { element } from "./elements.js";
import { bound } from "./fields.js";
import { numbers } from "./logs.js";
import { counted, wholeText } from "./number_text.js";
import { setting, watch } from "./view.js";

/**
 * @import {Curve} from "./logs.js"
 * @import {Numbers} from "./numbers.js"
 * @import {Found} from "./rows.js"
 *
 * @typedef {{way: "last" | "at" | "area", amount: number, words: string}} Summing
 */

/** The table asks for each several times. @type {Map<Curve, {key: string, found: Found}>} */
const latestMeans = new Map();

/**
 * The mean of the last points. What is not finite counts too.
 * @param {Numbers} values
 * @param {number} wanted
 * @param {Numbers | null} counts Of how many points each value is the mean
 */
function meanOfLast(values, wanted, counts) {
  let [mean, taken, unfit] = [0, 0, 0];
  for (let at = values.length - 1; at >= 0 && taken < wanted; at--) {
    const count = Math.min(counts?.[at] || 1, wanted - taken);
    taken += count;
    const share = count / taken;
    if (Number.isFinite(values[at])) mean += values[at] * share - mean * share;
    else unfit += values[at];
  }
  return Number.isFinite(unfit) ? mean : unfit;
}

/**
 * The area under a curve over the span of its steps, which ascend.
 * @param {Numbers} steps
 * @param {Numbers} values
 * @param {boolean} areMeans Whether each is the mean of all since the step before
 */
function meanOverSteps(steps, values, areMeans) {
  const span = steps[steps.length - 1] - steps[0];
  if (!span) return values[0];

  let mean = 0;
  for (let at = 1; at < steps.length; at++) {
    const height = areMeans ? values[at] : values[at - 1] / 2 + values[at] / 2;
    mean += height * ((steps[at] - steps[at - 1]) / span);
  }
  return mean;
}

/** @returns {Summing | null} */
export function chosenSumming() {
  const way = setting("values");
  if (way === "area") return { way, amount: 0, words: "mean over steps" };
  if (way !== "last" && way !== "at") return null;

  // A field may be empty while it is being typed in; the words say what holds.
  const typed = Math.floor(Number(setting(way === "at" ? "step" : "points")));
  const amount = Number.isFinite(typed) ? typed : 0;
  if (way === "at")
    return { way, amount, words: `last value up to step ${wholeText(amount)}` };
  const points = Math.max(amount, 1);
  return { way, amount: points, words: `mean of the last ${counted(points, "point")}` };
}

/**
 * A curve's results, with the last of each step. A thinned one gives its means.
 * @param {Curve} curve
 */
function summedPoints({ steps, values, buckets, resultsFrom }) {
  const all = numbers(steps);
  const first = Number(resultsFrom ?? -Infinity);
  const kept = Array.from(all, (_, at) => at).filter(
    (at) => all[at] >= first && all[at] !== all[at + 1],
  );
  /** @param {number} row */
  function picked(row) {
    const whole = numbers(row);
    return kept.map((at) => whole[at]);
  }
  return {
    steps: picked(steps),
    values: picked(buckets ? buckets.means : values),
    counts: buckets ? picked(buckets.counts) : null,
  };
}

/**
 * The mean of a curve's last points, or over its steps.
 * @param {Curve} curve
 * @param {Summing} summing
 * @returns {Found}
 */
export function summedMean(curve, { way, amount }) {
  const key = `${way} ${amount}`;
  const known = latestMeans.get(curve);
  if (known?.key === key) return known.found;

  const { steps, values, counts } = summedPoints(curve);
  let value =
    way === "last"
      ? meanOfLast(values, amount, counts)
      : meanOverSteps(steps, values, Boolean(counts));
  // The means of a thinned curve are those of its finite points.
  if (counts && (way === "last" ? curve.badSince : curve.notFinite)) value = NaN;
  const points = counts ? counts.reduce((a, b) => a + (b || 1), 0) : steps.length;
  const found = { value, isExact: !counts, isShort: way === "last" && points < amount };
  latestMeans.set(curve, { key, found });
  return found;
}

/** The fields for the count of points and for the step. Each shows with its way. */
export function summingFields() {
  return [
    { way: "last", name: "points", label: "Number of last points", min: "1" },
    { way: "at", name: "step", label: "Step", min: "" },
  ].map(({ way, name, label, min }) => {
    const field = element("input", { type: "number", "aria-label": label, min });
    watch(() => (field.hidden = setting("values") !== way));
    return bound(field, name);
  });
}
