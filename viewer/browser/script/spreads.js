// ==== Spreads: the centre and the spread of a group's numbers ====
//
// The twin of analysis/spreads.py. A test holds the two together.

import { menu } from "./fields.js";
import { logs } from "./logs.js";
import { numberText } from "./number_text.js";
import { setting } from "./view.js";

/**
 * @typedef {object} Spread Of the finite values. With fewer than two, the ends are NaN.
 * @property {number} centre
 * @property {number} low
 * @property {number} high
 * @property {number} reach From the centre to either end, if those are equally far
 * @property {number} count
 */

const CONFIDENCE = 0.95;

/** By the degrees of freedom. @type {Map<number, number>} */
const studentFactors = new Map();

/**
 * The chance that Student's |t| is below sqrt(freedom) * tan(angle).
 * @param {number} angle
 * @param {number} freedom
 */
function studentWithin(angle, freedom) {
  const odd = freedom % 2;
  const cosine = Math.cos(angle);
  let term = odd ? cosine : 1;
  let series = 0;
  for (let power = odd; power < freedom - 1; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  series *= Math.sin(angle);
  return odd ? (angle + series) / (Math.PI / 2) : series;
}

/**
 * How many standard errors the interval reaches.
 * @param {number} freedom
 */
function studentFactor(freedom) {
  const known = studentFactors.get(freedom);
  if (known) return known;

  let [low, high] = [0, Math.PI / 2];
  for (let round = 0; round < 60; round++) {
    const middle = (low + high) / 2;
    if (studentWithin(middle, freedom) < CONFIDENCE) low = middle;
    else high = middle;
  }
  const factor = Math.sqrt(freedom) * Math.tan(high);
  studentFactors.set(freedom, factor);
  return factor;
}

/**
 * @param {number[]} ordered
 * @param {number} share
 */
function quantile(ordered, share) {
  const place = share * (ordered.length - 1);
  const [below, above] = [ordered[Math.floor(place)], ordered[Math.ceil(place)]];
  return below === above ? below : below * (1 - (place % 1)) + above * (place % 1);
}

/**
 * @param {number[]} finite
 * @returns {Spread}
 */
function withExtremes(finite) {
  const count = finite.length;
  let [centre, low, high] = [0, Infinity, -Infinity];
  for (const value of finite) {
    centre += value / count;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  if (low === high) centre = low; // rounding would give a flat curve a trend
  return { centre, low, high, reach: NaN, count };
}

/**
 * @param {number[]} finite
 * @returns {Spread}
 */
function withDeviation(finite, factor = 1) {
  const { centre, low, high, count } = withExtremes(finite);
  const unit = Math.max(-low, high) || 1; // to divide by, so that no square overflows
  let squares = 0;
  for (const value of finite) squares += (value / unit - centre / unit) ** 2;
  const reach = Math.sqrt(squares / (count - 1)) * unit * factor;
  return { centre, low: centre - reach, high: centre + reach, reach, count };
}

/** @param {number[]} finite */
function withInterval(finite) {
  const count = finite.length;
  return withDeviation(finite, studentFactor(count - 1) / Math.sqrt(count));
}

/**
 * @param {number[]} finite
 * @returns {Spread}
 */
function withQuartiles(finite) {
  finite.sort((a, b) => a - b);
  const [low, centre, high] = [0.25, 0.5, 0.75].map((at) => quantile(finite, at));
  return { centre, low, high, reach: NaN, count: finite.length };
}

/** Each takes two or more values. @type {Map<string, (finite: number[]) => Spread>} */
const SPREAD_KINDS = new Map([
  ["std", withDeviation],
  ["ci", withInterval],
  ["range", withExtremes],
  ["quartiles", withQuartiles],
]);

/**
 * @param {number[]} values
 * @param {string} kind
 * @returns {Spread}
 */
export function spread(values, kind) {
  const spreadOf = SPREAD_KINDS.get(kind);
  if (!spreadOf) throw new RangeError(`There is no spread called ${kind}.`);
  const finite = values.filter((value) => Number.isFinite(value));
  const count = finite.length;
  if (count > 1) return spreadOf(finite);
  return { centre: finite[0] ?? NaN, low: NaN, high: NaN, reach: NaN, count };
}

/** An address may name any. The notes say which is shown. */
export function chosenSpread() {
  return SPREAD_KINDS.has(setting("spread")) ? setting("spread") : logs.defaults.spread;
}

export function spreadMenu() {
  return menu("spread", "Spread of a group", Object.entries(logs.spreads));
}

/**
 * "0.5 +-0.1" or "0.5 [0.4, 0.7]", and how many count if not all do.
 * @param {number[]} values
 * @param {number} members
 */
export function spreadText(values, members, digits = 4) {
  const { centre, low, high, reach, count } = spread(values, chosenSpread());
  let text = numberText(centre, digits);
  if (!Number.isNaN(reach)) text += ` \u00b1${numberText(reach, 2)}`;
  else if (count > 1) text += ` [${numberText(low)}, ${numberText(high)}]`;
  return count > 0 && count < members ? `${text} (${count}/${members})` : text;
}
