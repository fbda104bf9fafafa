// ==== Axes: scales, ticks, and numbers as text ====
//
// These have twins in charts/axes.py and basics/number_text.py, as a page that zooms
// and regroups cannot be handed their results. test_twins.py has the cases for both.

/**
 * @typedef {[number, number]} Range
 * @typedef {"linear" | "log" | "symlog" | "step" | "time"} AxisKind
 * @typedef {{value: number, label: string}} Tick
 */

const TINY = 1e-290; // below it, floats are too coarse for ticks
const DECADES = 700; // more than floats span

/** Marks a value that was not logged as such. */
export const ABOUT = "\u2248";

/** @type {[number, string][]} */
const SUFFIXES = [
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
];

/** In ms, the largest first. @type {[number, string][]} */
const TIME_UNITS = [
  [86400e3, "d"],
  [3600e3, "h"],
  [60e3, "min"],
  [1e3, "s"],
  [1, "ms"],
];

/**
 * Round to so many digits. As in Python, a number exactly halfway goes to the even one.
 * @param {number} value
 * @param {number} digits
 */
function roundedTo(value, digits) {
  const [mantissa, exponent] = value.toExponential(99).split("e");
  const kept = mantissa.slice(0, mantissa.indexOf(".") + digits);
  const isHalfway = /^50*$/.test(mantissa.slice(kept.length));
  const isEven = /[02468]\.?$/.test(kept);
  return Number(
    isHalfway && isEven ? `${kept}e${exponent}` : value.toPrecision(digits),
  );
}

/**
 * A number to so many digits, without trailing zeros.
 * @param {number} value
 */
export function numberText(value, digits = 4) {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "inf" : "-inf";

  const size = Math.abs(value);
  if (size >= 10 ** digits && size < 1e7) {
    const whole = roundedTo(value, String(Math.trunc(size)).length);
    return size < 1e4 ? String(whole) : wholeText(whole);
  }
  const rounded = roundedTo(value, digits);
  if (size === 0 || (Math.abs(rounded) >= 1e-4 && size < 1e7)) return String(rounded);
  return rounded.toExponential().replace("+", "");
}

/**
 * How many digits it takes to write different numbers differently.
 * @param {number[]} values
 */
export function tellingDigits(values) {
  const distinct = [...new Set(values.filter((value) => Number.isFinite(value)))];
  for (let digits = 4; digits < 17; digits++) {
    const texts = new Set(distinct.map((value) => numberText(value, digits)));
    if (texts.size === distinct.length) return digits;
  }
  return 17; // which tell any doubles apart
}

/**
 * A number with as many digits as were logged: fewer for a float32.
 * @param {number} value
 */
export function fullText(value) {
  const stored = Math.fround(value) === value ? Math.fround : Number;
  let digits = 4;
  while (digits < 17 && stored(roundedTo(value, digits)) !== value) digits++;
  return numberText(value, digits).replace(/^-?\d{5,}/, (whole) => wholeText(whole));
}

/**
 * A whole number with commas.
 * @param {number | bigint | string} value
 */
export function wholeText(value) {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${wholeText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The largest unit of which there are so many.
 * @param {number} ms
 * @param {number} count
 */
function timeUnit(ms, count) {
  const unit = TIME_UNITS.find(([size]) => Math.abs(ms) >= count * size);
  return unit ?? TIME_UNITS[TIME_UNITS.length - 1];
}

/** @param {number} ms */
export function durationText(ms) {
  const [size, name] = timeUnit(ms, 2);
  return `${numberText(ms / size)} ${name}`;
}

/**
 * Whether floats can still divide a range.
 * @param {Range} range
 */
export function isDivisible([low, high]) {
  return high - low > Math.max(Math.abs(low), Math.abs(high), TINY) * 1e-11;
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
