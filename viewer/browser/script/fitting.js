// ==== Fitting: the scale and the range of a y axis that has every line on it ====
//
// A line's peak is its greatest distance from zero. chosenScale and fittedRange have
// twins in charts/fitting.py, and a test holds each pair together.

import { rangeOf } from "./numbers.js";

/**
 * @import {AxisKind, Range} from "./axes.js"
 *
 * @typedef {object} Extent Where a line starts and reaches, alone and with its band
 * @property {number} first
 * @property {number} low
 * @property {number} high
 * @property {number} bandLow
 * @property {number} bandHigh
 *
 * @typedef {object} Scale
 * @property {AxisKind} kind
 * @property {number} linear So far from zero, a symlog scale is linear
 * @property {number} limit So far from zero, a line may leave the chart
 */

// In typical peaks.
const LOG_PAST = 20;
const LEAVES_PAST = 1000;
const LINEAR_PART = 0.1;
const BULK = 6;

const LEAST_LINEAR = 1e-290; // below it, floats are too coarse to divide by

/** @param {Extent} line */
function peakOf({ low, high }) {
  return Math.max(-low, high);
}

/**
 * The low median of the peaks above zero.
 * @param {Extent[]} lines
 */
function typicalPeak(lines) {
  const peaks = Float64Array.from(lines, peakOf).filter((peak) => peak > 0);
  return peaks.sort()[(peaks.length - 1) >> 1] ?? 0;
}

/**
 * A scale that no line may leave.
 * @param {AxisKind} kind
 * @returns {Scale}
 */
export function plainScale(kind) {
  return { kind, linear: 0, limit: Infinity };
}

/**
 * Go logarithmic if one line would press the others flat.
 * @param {Extent[]} lines
 * @returns {Scale}
 */
export function chosenScale(lines) {
  const typical = typicalPeak(lines);
  if (lines.every((line) => peakOf(line) <= LOG_PAST * typical))
    return plainScale("linear");

  const limit = LEAVES_PAST * typical;
  if (lines.every((line) => line.bandLow > 0)) return { kind: "log", linear: 0, limit };
  const linear = Math.max(LINEAR_PART * typical, LEAST_LINEAR);
  return { kind: "symlog", linear, limit };
}

/**
 * Hold all lines. Only one that starts within the limit is cut off there.
 * @param {Extent[]} lines
 * @param {number} limit
 * @returns {Range}
 */
export function fittedRange(lines, limit) {
  const ends = lines.flatMap((line) => {
    const leaves = Math.abs(line.first) <= limit && limit < peakOf(line);
    return [line.bandLow, line.bandHigh].map((end) =>
      leaves ? Math.min(Math.max(end, -limit), limit) : end,
    );
  });
  return rangeOf(ends);
}

/**
 * Hold the bulk of the lines, and leave out the ends that are far from it.
 * @param {Extent[]} lines
 * @returns {Range}
 */
export function bulkRange(lines) {
  const far = BULK * typicalPeak(lines);
  const near = lines.flatMap((line) =>
    peakOf(line) <= far
      ? [line.bandLow, line.bandHigh]
      : [line.low, line.high].filter((end) => Math.abs(end) <= far),
  );
  return rangeOf(near);
}
