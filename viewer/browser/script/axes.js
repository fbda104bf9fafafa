// ==== Axes: scales and their ticks ====
//
// These have twins in charts/axes.py, as a page that zooms and regroups cannot be
// handed their results. test_twins.py has the cases for both.

import { numberText, timeUnit } from "./number_text.js";

/**
 * @typedef {[number, number]} Range
 * @typedef {"linear" | "log" | "symlog" | "step" | "time"} AxisKind
 * @typedef {{value: number, label: string}} Tick
 */

const TINY = 1e-290; // below it, floats are too coarse for ticks
const DECADES = 700; // more than floats span

/** @type {[number, string][]} */
const SUFFIXES = [
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
];

/**
 * Whether floats can still divide a range.
 * @param {Range} range
 */
export function isDivisible([low, high]) {
  return high - low > Math.max(Math.abs(low), Math.abs(high), TINY) * 1e-11;
}

/**
 * @param {string} text Two numbers
 * @param {AxisKind} kind
 * @returns {Range | undefined}
 */
export function parsedRange(text, kind) {
  const [low, high] = text.split("~").map(Number);
  const isValid = Number.isFinite(low) && Number.isFinite(high) && low < high;
  return isValid && (kind !== "log" || low > 0) ? [low, high] : undefined;
}

/**
 * Give room to a range that is one point.
 * @param {Range} range
 * @returns {Range}
 */
function widened(range) {
  if (isDivisible(range)) return range;
  const room = Math.abs(range[0]) > TINY ? Math.abs(range[0]) / 10 : 1;
  return [
    Math.max(range[0] - room, -Number.MAX_VALUE),
    Math.min(range[1] + room, Number.MAX_VALUE),
  ];
}

/**
 * The multiples of 1, 2 or 5 times a power of ten within a range.
 * @param {Range} range
 * @param {number} most How many gaps there is room for
 * @param {number} least The narrowest gap
 */
function roundValues([low, high], most, least = 0) {
  const wanted = Math.max(high / most - low / most, least);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const gap = power * ([1, 2, 5].find((digit) => digit * power >= wanted) ?? 10);

  const first = Math.ceil(low / gap - 1e-9);
  const length = Math.floor(high / gap + 1e-9) - first + 1;
  return Array.from({ length }, (_, at) =>
    Number(((first + at) * gap).toPrecision(14)),
  );
}

/**
 * Powers of ten; in a narrow range, finer.
 * @param {Range} range
 * @param {number} most
 */
function logValues([low, high], most) {
  if (high < 5 * low) return roundValues([low, high], most);

  const [first, last] = [Math.log10(low), Math.log10(high)];
  const decades = roundValues([Math.floor(first), last], DECADES, 1);
  const finer = decades
    .flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`)))
    .filter((value) => value >= low && value <= high);
  if (finer.length <= most + 1) return finer;
  return roundValues([first, last], most, 1).map((power) => Number(`1e${power}`));
}

/**
 * Zero and powers of ten of both signs, as far as they have room; in a narrow range,
 * whichever round numbers have.
 * @param {Axis} axis
 * @param {number} most
 */
function symlogValues(axis, most) {
  const [low, high] = axis.range;
  const powers = [0];
  const top = Math.floor(Math.log10(Math.max(-low, high)));
  for (let power = top; power >= Math.log10(axis.linear); power--)
    powers.push(Number(`1e${power}`), Number(`-1e${power}`));
  const within = powers.filter((value) => value >= low && value <= high);
  const finer = within.length < 3 ? roundValues(axis.range, most) : [];

  /** @type {number[]} */
  const values = [];
  for (const value of [...within, ...finer]) {
    const at = axis.fraction(value);
    if (values.every((other) => Math.abs(at - axis.fraction(other)) >= 0.8 / most))
      values.push(value);
  }
  return values.sort((a, b) => a - b);
}

/**
 * Write ticks in full, all in one manner: 0.25, 20k or 1.5e-6.
 * @param {number[]} values
 */
function tickLabels(values) {
  const sizes = values.filter(Boolean).map(Math.abs);
  const largest = Math.max(...sizes);
  if (largest < 1e-3 || largest >= 1e12 || Math.min(...sizes) < 1e-4) {
    return values.map((value) =>
      value ? value.toExponential().replace("+", "") : "0",
    );
  }

  const isShort = sizes.every((size) => Number(size.toPrecision(4)) === size);
  if (largest < 1e4 || !isShort) return values.map(String);
  return values.map((value) => {
    const [size, suffix] = SUFFIXES.find(([at]) => Math.abs(value) >= at) ?? [1, ""];
    return numberText(value / size) + suffix;
  });
}

/** A scale between two numbers. It works with halves, so that nothing overflows. */
export class Axis {
  /**
   * @param {AxisKind} kind
   * @param {Range} range
   * @param {number} linear So far from zero, a symlog scale is linear
   */
  constructor(kind, range, linear = 0) {
    this.kind = kind;
    this.linear = linear;
    const isOneStep = kind === "step" && range[0] === range[1];
    /** @type {Range} */
    this.range = widened(isOneStep ? [range[0] - 1, range[1] + 1] : range);
    // A range below TINY is widened past zero, where a log scale has no place.
    if (kind === "log" && this.range[0] <= 0) this.range = [range[0], 100 * TINY];
    this.start = this.halfPlace(this.range[0]);
    this.length = this.halfPlace(this.range[1]) - this.start;
  }

  /** @param {number} value */
  halfPlace(value) {
    if (this.kind === "log") return Math.log10(value) / 2;
    if (this.kind !== "symlog") return value / 2;
    if (Math.abs(value) <= this.linear) return value / this.linear / 2;
    const decades = Math.log10(Math.abs(value)) - Math.log10(this.linear);
    return (Math.sign(value) * (1 + decades)) / 2;
  }

  /**
   * The value that has a place, which is twice its half place.
   * @param {number} place
   */
  valueAt(place) {
    if (this.kind === "log") return 10 ** place;
    if (this.kind !== "symlog") return place;
    if (Math.abs(place) <= 1) return place * this.linear;
    return Math.sign(place) * 10 ** (Math.abs(place) - 1 + Math.log10(this.linear));
  }

  /**
   * Whether a value has a place on such an axis.
   * @param {number} value
   */
  takes(value) {
    return Number.isFinite(value) && (this.kind !== "log" || value > 0);
  }

  /**
   * How far along a value lies; 0 and 1 are the ends.
   * @param {number} value
   */
  fraction(value) {
    return (this.halfPlace(value) - this.start) / this.length;
  }

  /**
   * The value that lies so far along.
   * @param {number} fraction
   */
  value(fraction) {
    const place = 2 * (this.start + fraction * this.length);
    const least = this.kind === "log" ? Number.MIN_VALUE : -Number.MAX_VALUE;
    return Math.min(Math.max(this.valueAt(place), least), Number.MAX_VALUE);
  }

  /** The same axis with some room at both ends. */
  padded() {
    return new Axis(this.kind, [this.value(-0.04), this.value(1.04)], this.linear);
  }

  /**
   * @param {number} most How many gaps there is room for
   * @returns {Tick[]}
   */
  ticks(most) {
    if (this.kind === "time") {
      const [size, name] = timeUnit(this.range[1], 4);
      const counts = roundValues([this.range[0] / size, this.range[1] / size], most);
      return counts.map((count) => ({
        value: count * size,
        label: `${count} ${name}`,
      }));
    }

    let values;
    if (this.kind === "log") values = logValues(this.range, most);
    else if (this.kind === "symlog") values = symlogValues(this, most);
    else values = roundValues(this.range, most, this.kind === "step" ? 1 : 0);
    return tickLabels(values).map((label, at) => ({ value: values[at], label }));
  }
}
