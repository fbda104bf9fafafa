// ==== Numbers: smoothing, and means over runs ====
//
// smoothed, meanCurve and realGap have twins in analysis/curves.py, and a test holds
// each pair together.

import { spread } from "./spreads.js";

/**
 * @import {Range} from "./axes.js"
 * @typedef {ArrayLike<number> & Iterable<number>} Numbers
 * @typedef {{xs: Numbers, ys: Numbers}} Points
 */

const GROUP_POSITIONS = 4096;
const REAL_GAP = 0.05; // of a line's length; members seldom start and end at the same x

/**
 * Bisect.
 * @param {Numbers} xs They never descend
 * @param {number} x
 */
export function firstAtOrAfter(xs, x) {
  let [low, high] = [0, xs.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (xs[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * -1 if there is none.
 * @param {Numbers} xs
 * @param {number} x
 */
export function lastAtOrBefore(xs, x) {
  let at = firstAtOrAfter(xs, x);
  while (xs[at] === x) at++;
  return at - 1;
}

/**
 * TensorBoard's smoothing: a moving average, freed of its bias towards zero.
 * @param {Numbers} values
 * @param {number} weight
 * @param {Numbers | null} counts Of how many points each value is the mean
 * @returns {Numbers}
 */
export function smoothed(values, weight, counts = null) {
  if (!weight) return values;
  const result = new Float64Array(values);
  if (result.every((value) => value === values[0])) return values;

  let average = 0;
  let bias = 1; // how much of the average is still that first zero
  for (let at = 0; at < values.length; at++) {
    if (!Number.isFinite(values[at])) continue;
    const kept = counts ? weight ** counts[at] : weight;
    average = average * kept + values[at] * (1 - kept);
    bias *= kept;
    result[at] = average / (1 - bias);
  }
  return result;
}

/**
 * NaN beyond the ends.
 * @param {Points} points
 * @param {number} x
 */
export function interpolated({ xs, ys }, x) {
  const at = lastAtOrBefore(xs, x);
  if (xs[at] === x) return ys[at];
  if (at < 0 || at === xs.length - 1) return NaN;
  const share = (x - xs[at]) / (xs[at + 1] - xs[at]);
  return ys[at] * (1 - share) + ys[at + 1] * share;
}

/**
 * Where a group's mean is taken: where its members have points.
 * @param {Points[]} members
 */
function groupPositions(members) {
  const distinct = [...new Set(members.map((member) => member.xs))];
  const all = Float64Array.from(new Set(distinct.flatMap((xs) => [...xs]))).sort();
  const limit = Math.max(GROUP_POSITIONS, ...distinct.map((xs) => xs.length));
  const stride = Math.ceil(all.length / limit);
  const ends = new Set(distinct.flatMap((xs) => [xs[0], xs[xs.length - 1]]));
  return all.filter((x, at) => at % stride === 0 || ends.has(x));
}

/**
 * The mean curve of several, or the median one, with its spread.
 * @param {Points[]} members
 * @param {string} kind Of the spread
 */
export function meanCurve(members, kind) {
  const xs = groupPositions(members);
  const spreads = Array.from(xs, (x, at) => {
    // Most members have their points at the same places, which saves the search.
    const values = members.map((m) =>
      m.xs[at] === x && m.xs[at + 1] !== x ? m.ys[at] : interpolated(m, x),
    );
    return spread(values, kind);
  });
  return {
    xs,
    means: spreads.map((each) => each.centre),
    lows: spreads.map((each) => each.low),
    highs: spreads.map((each) => each.high),
    counts: spreads.map((each) => each.count),
  };
}

/**
 * The longest stretch in which a mean lacks members; null if it is a small part.
 * @param {Numbers} xs
 * @param {number[]} counts
 * @param {number} size
 */
export function realGap(xs, counts, size) {
  const end = xs.length - 1;
  let found = null;
  let longest = REAL_GAP * (xs[end] - xs[0]);
  for (let first = 0; first <= end; first++) {
    if (counts[first] >= size) continue;
    let last = first;
    while (counts[last + 1] < size) last++;
    // It reaches from the last place with all members to the next one.
    const length = xs[Math.min(last + 1, end)] - xs[Math.max(first - 1, 0)];
    if (length >= longest) {
      const [fewest] = rangeOf(counts.slice(first, last + 1));
      found = { first: xs[first], last: xs[last], fewest };
      longest = length;
    }
    first = last;
  }
  return found;
}

/**
 * NaN is passed over. It is [Infinity, -Infinity] for no values.
 * @param {Numbers} values
 * @returns {Range}
 */
export function rangeOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (let at = 0; at < values.length; at++) {
    if (values[at] < low) low = values[at];
    if (values[at] > high) high = values[at];
  }
  return [low, high];
}

/**
 * A key's order for sorting; NaN is last both ways.
 * @param {number} a
 * @param {number} b
 */
export function compareKeys(a, b, sign = 1) {
  if (Number.isNaN(a) || Number.isNaN(b)) return +Number.isNaN(a) - +Number.isNaN(b);
  return a === b ? 0 : sign * (a - b);
}

/**
 * @param {Numbers} xs
 * @param {number} x
 */
export function isWithin(xs, x) {
  return x >= xs[0] && x <= xs[xs.length - 1];
}
