// ==== Number text: values, counts and durations as the page writes them ====
//
// The twin of basics/number_text.py. test_twins.py has the cases for both.

/** Marks a value that was not logged as such. */
export const ABOUT = "\u2248";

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
export function timeUnit(ms, count) {
  const unit = TIME_UNITS.find(([size]) => Math.abs(ms) >= count * size);
  return unit ?? TIME_UNITS[TIME_UNITS.length - 1];
}

/** @param {number} ms */
export function durationText(ms) {
  const [size, name] = timeUnit(ms, 2);
  return `${numberText(ms / size)} ${name}`;
}
