// ==== Along: scalars by step, by time, or by another scalar ====

import { noteOfNames } from "./elements.js";
import { menu } from "./fields.js";
import { added, inOrderOfTime, logs, numbers, pointsAt } from "./logs.js";
import { ABOUT, durationText, numberText, wholeText } from "./number_text.js";
import { interpolated } from "./numbers.js";
import { setting } from "./view.js";

/**
 * @import {AxisKind} from "./axes.js"
 * @import {Curve} from "./logs.js"
 */

const SCALAR = "tag:"; // in the setting, before a tag
const X_DIGITS = 7;

/** By a curve of x, and then by a curve. @type {Map<Curve, Map<Curve, Curve>>} */
const joinedCurves = new Map();

/** Those of them with a point that had several x to choose from. @type {Set<Curve>} */
const unpairedCurves = new Set();

export function axisMenu() {
  return menu("x", "Horizontal axis", [
    ["step", "By step"],
    ["time", "By time"],
    ...logs.scalars.map(({ tag }) => [SCALAR + tag, `By ${tag}`]),
  ]);
}

/** @returns {{kind: AxisKind, name: string, curves?: Curve[]}} */
export function chosenX() {
  const chosen = setting("x");
  const scalar =
    chosen.startsWith(SCALAR) &&
    logs.scalars.find(({ tag }) => SCALAR + tag === chosen);
  if (scalar) return { kind: "linear", name: scalar.tag, curves: scalar.curves };
  const kind = chosen === "time" ? "time" : "step";
  return { kind, name: kind };
}

/**
 * Where the points are of a curve that `alongX` gave.
 * @param {Curve} curve
 */
export function placesOf(curve) {
  return numbers(curve.places ?? (setting("x") === "time" ? curve.times : curve.steps));
}

/**
 * The tip's heading.
 * @param {number} x
 * @param {string} [step] With all its digits
 */
export function placeText(x, step) {
  const { kind, name } = chosenX();
  if (kind === "time") return `after ${durationText(x)}`;
  if (kind === "step") return `step ${wholeText(step ?? BigInt(x))}`;
  return `${name} ${numberText(x, X_DIGITS)}`;
}

/** @param {{first: number, last: number}} span */
export function spanText({ first, last }) {
  const { kind, name } = chosenX();
  const ends = [...new Set([first, last])];
  if (kind === "time") return `after ${ends.map(durationText).join(" to ")}`;
  if (kind !== "step")
    return `at ${name} ${ends.map((x) => numberText(x)).join(" to ")}`;
  const steps = ends.map((end) => wholeText(BigInt(end))).join(" to ");
  return `at ${ends.length > 1 ? "steps" : "step"} ${steps}`;
}

/**
 * The indices of each step's points.
 * @param {Curve} curve
 */
function indicesByStep({ steps }) {
  /** @type {Map<number, number[]>} */
  const found = new Map();
  Array.from(numbers(steps)).forEach((step, at) => {
    if (!found.has(step)) found.set(step, []);
    found.get(step)?.push(at);
  });
  return found;
}

/**
 * The points whose step has a finite x, in its order: the twin of charts/joining.py.
 * Thinning has taken steps of a long x, so that is interpolated. Where both have a step
 * equally often, they pair up in order. The page has no wall times by which to choose
 * among an x's values otherwise, so it takes the last, and says so.
 * @param {Curve} curve
 * @param {Curve} x
 * @returns {Curve}
 */
function joined(curve, x) {
  const byCurve = joinedCurves.get(x) ?? new Map();
  joinedCurves.set(x, byCurve);
  if (byCurve.has(curve)) return byCurve.get(curve);

  const own = { xs: numbers(x.steps), ys: numbers(x.values) };
  const atStep = indicesByStep(x);
  let isUnpaired = false;
  const places = [...indicesByStep(curve)].flatMap(([step, points]) => {
    if (x.buckets) return points.map(() => interpolated(own, step));
    const values = (atStep.get(step) ?? []).map((at) => own.ys[at]);
    if (values.length === points.length) return values;
    isUnpaired ||= new Set(values).size > 1;
    return points.map(() => values.at(-1) ?? NaN);
  });
  const order = [...places.keys()]
    .filter((at) => Number.isFinite(places[at]))
    .sort((a, b) => places[a] - places[b]);
  const made = pointsAt(curve, order);
  made.places = added(Float64Array.from(order, (at) => places[at]));
  byCurve.set(curve, made);
  if (isUnpaired) unpairedCurves.add(made);
  return made;
}

/** @param {Curve} curve */
function goesBack({ values }) {
  return Array.from(numbers(values))
    .filter((value) => Number.isFinite(value))
    .some((value, at, all) => value < all[at - 1]);
}

/**
 * Put curves in the order of the chosen axis, and say what that leaves out.
 * @param {Curve[]} all
 */
export function alongX(all) {
  const { kind, name, curves: xs } = chosenX();
  if (!xs) return { curves: kind === "time" ? all.map(inOrderOfTime) : all, notes: [] };

  const xByRun = new Map(xs.map((x) => [x.run, x]));
  const curves = [];
  /** @type {Set<string>[]} */
  const [lacking, unjoined, back, thinned] = [0, 1, 2, 3].map(() => new Set());
  /** @type {Set<string>} */
  const unpaired = new Set();
  for (const curve of all) {
    const run = logs.runs[curve.run].name;
    const x = xByRun.get(curve.run);
    if (!x) {
      lacking.add(run);
      continue;
    }
    const made = joined(curve, x);
    const kept = placesOf(made).length;
    const lost = numbers(curve.steps).length - kept;
    if (kept) curves.push(made);
    if (lost) unjoined.add(`${curve.buckets ? "some" : wholeText(lost)} in ${run}`);
    if (goesBack(x)) back.add(run);
    if (unpairedCurves.has(made)) unpaired.add(run);
    if (x.buckets) thinned.add(run);
  }

  const notes = Object.entries({
    [`Left out, as they have no ${name}:`]: lacking,
    [`Points left out, as their step has no ${name}:`]: unjoined,
    [`Drawn in the order of ${name}, which goes back:`]: back,
    [`A step has several values of ${name}, and the last is taken:`]: unpaired,
    [`${ABOUT} ${name} is thinned, and interpolated:`]: thinned,
  }).flatMap(([text, names]) => (names.size ? [noteOfNames(text, [...names])] : []));
  return { curves, notes };
}
