// ==== Logs: the data that page/script_data.py has put into the page ====
//
// It is JSON. A long row of numbers is stored once, in `arrays`, and named by its index
// there. A single step is a string, as it may be too large for a float. Tags come in
// the order in which they are shown.

import { required } from "./elements.js";

/**
 * @import {Numbers} from "./numbers.js"
 *
 * @typedef {object} Logs
 * @property {Record<string, string>} defaults Settings, from the command line
 * @property {string[]} colours
 * @property {string[]} ramp The stops of the colours for tags that have an order
 * @property {Record<string, string>} spreads Each kind of spread, in words
 * @property {{pattern: string, tags: string[]}[]} overlays Those of --overlay
 * @property {Run[]} runs
 * @property {LoggedTrial[]} trials
 * @property {Alarm[]} alarms
 * @property {Hparam[]} hparams
 * @property {string} namePattern The hparam that stands for --group-names
 * @property {string[]} columns The scalars' names in the table, in natural order
 * @property {number[]} columnOrder Their indices, in the order of showing
 * @property {number} otherUnit Last steps so many times apart count other things
 * @property {Scalar[]} scalars
 * @property {{tag: string, curves: Histograms[]}[]} histograms
 * @property {{tag: string, note: string, curves: PrCurve[]}[]} prCurves
 * @property {string[]} arrays A letter for the type, then little-endian base64
 *
 * @typedef {object} Run
 * @property {string} name
 * @property {number} trial
 * @property {string} part Its path below the trial
 *
 * @typedef {object} LoggedTrial A run with its sub-runs
 * @property {string} name
 * @property {boolean} isAlias Whether it is a link to another, such as `latest`
 * @property {string} lastStep "" if it has no scalars
 * @property {{step: string, column: string} | null} badEnd Since when a scalar is not finite
 * @property {string} state "open", "finished", "stopped" or "failed"
 * @property {number | null} age Seconds from its last scalar to the making of the page
 * @property {string} ageText
 * @property {number} pins Steps at which its thinned curves have their exact values
 *
 * @typedef {object} Alarm A fact about some trials that their rows do not show
 * @property {string} badge Marks their rows, unless it is empty
 * @property {string} title
 * @property {(string | null)[]} details For each trial; null if it is not concerned
 *
 * @typedef {object} Hparam Each list has an item for each trial
 * @property {string} name
 * @property {boolean} differs
 * @property {boolean} isNumeric
 * @property {string[]} texts As shown
 * @property {(string | null)[]} exact With all digits; null if it lacks this hparam
 * @property {(number | null)[]} ranks Its place in the order of the distinct values
 * @property {number[]} groupRanks In the order of groups' names, as `compare` has it
 *
 * @typedef {{tag: string, curves: Curve[], rank: number}} Scalar `rank`: by name
 *
 * @typedef {object} Curve One scalar of one run, by step
 * @property {number} run
 * @property {number} column
 * @property {number} steps
 * @property {number} times In ms since its first point
 * @property {number} values
 * @property {number} [places] Along another scalar, once it is joined to that
 * @property {Buckets} [buckets] If it is thinned
 * @property {[string, number][]} [best] The lowest and highest result, after its step
 * @property {string} [lastLogged] The last value, if steps were logged in another order
 * @property {string} [resultsFrom] The first step, but for placeholders, if it has any
 * @property {string} [badSince] The step from which it is NaN or infinite to its end
 * @property {number} [notFinite] How many values are NaN or infinite
 * @property {number} [notPositive] How many finite values a log scale cannot take
 *
 * @typedef {object} Buckets The finite points after one kept step, up to the next
 * @property {number} lows
 * @property {number} highs
 * @property {number} means
 * @property {number} counts
 * @property {number} pinned The last value up to each of the trial's pins
 *
 * @typedef {object} Histograms One tag of one run
 * @property {number} run
 * @property {number} logged How many histograms there were
 * @property {number} empty How many of those that thinning kept have no finite value
 * @property {number} steps
 * @property {number[]} percentiles Nine rows, from the minimum to the maximum
 * @property {number[]} spans Three rows: both ends of the bins, and the share beyond
 * @property {number} shapes For each step, the counts of those bins, which are equal
 *
 * @typedef {object} PrCurve Its points are in the order of rising recall
 * @property {number} run
 * @property {string} step
 * @property {number} recalls
 * @property {number} precisions
 * @property {number} thresholds
 */

/** By the codes of Python's struct. */
const ARRAY_TYPES = {
  H: Uint16Array,
  i: Int32Array,
  q: BigInt64Array,
  f: Float32Array,
  d: Float64Array,
};

/** Filled by loadLogs. */
export const logs = /** @type {Logs} */ ({});

/** @type {Map<number, Numbers | BigInt64Array>} */
const unpacked = new Map();

/** @type {Map<string, string[]>} */
const columnsByTag = new Map();

/** @type {Map<Curve, Curve>} */
const byTime = new Map();

export function loadLogs() {
  const source = required("#logs");
  Object.assign(logs, JSON.parse(source.textContent));
  source.remove();
  for (const { tag, curves } of logs.scalars) {
    columnsByTag.set(tag, [
      ...new Set(curves.map(({ column }) => logs.columns[column])),
    ]);
  }
}

/**
 * What the table calls a scalar's tag: a sub-run's has that run's part in front.
 * @param {string} tag
 */
export function columnsOf(tag) {
  return columnsByTag.get(tag) ?? [];
}

/** @param {string} text */
function unpack(text) {
  const letters = atob(text.slice(1));
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) bytes[at] = letters.charCodeAt(at);
  const code = /** @type {keyof typeof ARRAY_TYPES} */ (text[0]);
  return new ARRAY_TYPES[code](bytes.buffer);
}

/**
 * An array, which is unpacked when it is first needed.
 * @param {number} index
 */
function exactArray(index) {
  const found = unpacked.get(index) ?? unpack(logs.arrays[index]);
  unpacked.set(index, found);
  return found;
}

/**
 * @param {number} index
 * @returns {Numbers}
 */
export function numbers(index) {
  const found = exactArray(index);
  return found instanceof BigInt64Array ? Float64Array.from(found, Number) : found;
}

/**
 * One of an array's steps, with all its digits.
 * @param {number} index
 * @param {number} at
 */
export function stepAt(index, at) {
  return String(exactArray(index)[at]);
}

/**
 * The value that was logged last.
 * @param {Curve} curve
 */
export function lastValue({ lastLogged, values }) {
  const all = numbers(values);
  return Number(lastLogged ?? all[all.length - 1]);
}

/**
 * The scalars of some tags, in the natural order of their names.
 * @param {string[]} tags
 */
export function scalarsOf(tags) {
  const wanted = new Set(tags);
  return logs.scalars
    .filter(({ tag }) => wanted.has(tag))
    .sort((a, b) => a.rank - b.rank);
}

/**
 * Give an array that the script has made an index.
 * @param {Numbers | BigInt64Array} array
 */
export function added(array) {
  const index = logs.arrays.push("") - 1;
  unpacked.set(index, array);
  return index;
}

/**
 * A curve with some of another's points, in any order. Its last value stays.
 * @param {Curve} curve
 * @param {number[]} order
 * @returns {Curve}
 */
export function pointsAt(curve, order) {
  /** @param {number} index */
  function picked(index) {
    const all = exactArray(index);
    return added(
      all instanceof BigInt64Array
        ? BigInt64Array.from(order, (at) => all[at])
        : Float64Array.from(order, (at) => all[at]),
    );
  }

  const made = { ...curve, buckets: curve.buckets && { ...curve.buckets } };
  made.lastLogged = String(lastValue(curve));
  for (const row of /** @type {const} */ (["steps", "times", "values"]))
    made[row] = picked(made[row]);
  for (const row of /** @type {const} */ (["lows", "highs", "means", "counts"]))
    if (made.buckets) made.buckets[row] = picked(made.buckets[row]);
  return made;
}

/**
 * The same curve, with its points in the order of their times.
 * @param {Curve} curve
 * @returns {Curve}
 */
export function inOrderOfTime(curve) {
  if (curve.lastLogged === undefined) return curve;
  const known = byTime.get(curve);
  if (known) return known;

  const times = numbers(curve.times);
  const order = Array.from(times, (_, at) => at).sort((a, b) => times[a] - times[b]);
  const made = pointsAt(curve, order);
  byTime.set(curve, made);
  return made;
}
