// ==== Histograms: all runs on one pair of axes, and their shapes at one step ====

import { lackingNotes, otherStepNotes } from "./absences.js";
import { Chart } from "./chart.js";
import { element, note, noteOfNames } from "./elements.js";
import { logs, numbers, stepAt } from "./logs.js";
import { ABOUT, counted, numberText, wholeText } from "./number_text.js";
import { interpolated, isWithin, lastAtOrBefore, rangeOf } from "./numbers.js";
import { linesOfRuns, ofShownRuns } from "./runs.js";
import { closestStep, Stepper, stepShown, stepText } from "./stepper.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Series} from "./chart.js"
 * @import {Histograms} from "./logs.js"
 * @import {Pen} from "./inks.js"
 *
 * @typedef {object} Shape One run's histogram of one step
 * @property {number} run
 * @property {string} step
 * @property {number} min
 * @property {number} max
 * @property {number} low Where its bins start
 * @property {number} high
 * @property {number} outside The share of the values that lie beyond the bins
 * @property {number[]} densities None if the bins have no width
 */

const MEDIAN = 4; // among the nine percentiles
const RUNS_WITH_ALL_BANDS = 3; // more would be mud, and get only their extremes

/** @param {Histograms} curve */
function stepsOf(curve) {
  return Array.from(numbers(curve.steps), (_, at) => stepAt(curve.steps, at));
}

/**
 * The median over the steps, in nested bands.
 * @param {Histograms} curve
 * @param {Pen} pen
 * @param {number} bands
 * @returns {Series}
 */
function bandSeries(curve, pen, bands) {
  const xs = numbers(curve.steps);
  const rows = curve.percentiles.map(numbers);
  const [min, median, max] = [rows[0], rows[MEDIAN], rows[2 * MEDIAN]];
  const shades = rows.slice(0, bands).map((lows, at) => {
    return { lows, highs: rows[2 * MEDIAN - at], opacity: 0.13, isExtreme: at === 0 };
  });

  /** @param {number} x */
  function read(x) {
    if (!isWithin(xs, x)) return null;
    const mark = xs[lastAtOrBefore(xs, x)] === x ? "" : ABOUT;
    const values = [min, median, max].map((ys) => interpolated({ xs, ys }, x));
    const texts = values.map((value) => mark + numberText(value));
    return {
      value: values[1],
      cells: { min: texts[0], median: texts[1], max: texts[2] },
    };
  }

  const name = logs.runs[curve.run].name;
  const place = (/** @type {number} */ at) => stepText(stepAt(curve.steps, at));
  return {
    name,
    pen,
    xs,
    ys: median,
    shades,
    extent: [median, min, max],
    last: "",
    place,
    read,
  };
}

/**
 * @param {Histograms} curve
 * @param {number} at
 * @returns {Shape}
 */
function shapeAt(curve, at) {
  const shapes = numbers(curve.shapes);
  const bins = shapes.length / numbers(curve.steps).length;
  const counts = Array.from({ length: bins }, (_, bin) => shapes[at * bins + bin]);
  const total = counts.reduce((a, b) => a + b);
  const [min, max] = [0, 2 * MEDIAN].map((row) => numbers(curve.percentiles[row])[at]);
  const [low, high, outside] = curve.spans.map((row) => numbers(row)[at]);
  const width = high / bins - low / bins;
  const densities = width
    ? counts.map((count) => ((count / total) * (1 - outside)) / width)
    : [];
  const step = stepAt(curve.steps, at);
  return { run: curve.run, step, min, max, low, high, outside, densities };
}

/**
 * The density of the values. Equal values have none, and a stroke stands for them.
 * @param {Shape} shape
 * @param {Pen} pen
 * @param {number} peak The height of such a stroke
 * @returns {Series}
 */
function shapeSeries({ run, low, high, densities }, pen, peak) {
  const bins = densities.length;
  const width = high / bins - low / bins;
  const middles = densities.map((_, bin) => low + (bin + 0.5) * width);
  const xs = bins ? [low, ...middles, high] : [low, low];
  const ys = bins ? [0, ...densities, 0] : [peak, 0];

  /**
   * @param {number} x
   * @param {number | null} own
   */
  function read(x, own) {
    if (!bins && x === low) return { value: peak, cells: { density: "all values" } };
    const between = isWithin(xs, x) ? interpolated({ xs, ys }, x) : 0;
    const value = own === null ? between : ys[own];
    return { value, cells: { density: numberText(value, 3) } };
  }

  return {
    name: logs.runs[run].name,
    pen,
    xs,
    ys,
    shades: [{ lows: ys.map(() => 0), highs: ys, opacity: 0.15, isExtreme: false }],
    extent: [ys],
    last: "",
    place: (bin) => `around ${numberText(xs[bin], 3)}`,
    read,
  };
}

/** @param {Histograms[]} curves */
function thinningNotes(curves) {
  const logged = curves.reduce((sum, curve) => sum + curve.logged, 0);
  const drawn = curves.reduce((sum, curve) => sum + numbers(curve.steps).length, 0);
  const empty = curves.reduce((sum, curve) => sum + curve.empty, 0);
  const texts = [];
  if (drawn + empty < logged) {
    const share = `${wholeText(drawn + empty)} of ${counted(logged, "histogram")}`;
    texts.push(`Thinned to ${share}, with the widest among them`);
  }
  if (empty)
    texts.push(`${counted(empty, "histogram")} not drawn, with no finite value`);
  return texts.map((text) => note([text]));
}

/**
 * Say which shapes are strokes, and which leave out values.
 * @param {Shape[]} shapes
 */
function shapeNotes(shapes) {
  const equal = [];
  const cut = [];
  for (const { run, min, max, low, high, outside, densities } of shapes) {
    const { name } = logs.runs[run];
    if (!densities.length) equal.push(`${name} at ${numberText(low)}`);
    const ends = [...(min < low ? [min] : []), ...(max > high ? [max] : [])];
    const reach = ends.map((end) => numberText(end)).join(" and ");
    if (outside) cut.push(`${numberText(100 * outside, 2)}% of ${name}, to ${reach}`);
  }
  return [
    ...(equal.length ? [noteOfNames("All values are equal:", equal)] : []),
    ...(cut.length ? [noteOfNames("Far out, and not in the shape:", cut)] : []),
  ];
}

/**
 * @param {string} tag
 * @param {Histograms[]} all
 * @param {boolean} isLarge
 * @returns {Content}
 */
export function histogramContent(tag, all, isLarge) {
  const bands = new Chart(`histogram:${tag}`, `${tag} by step`, isLarge);
  const shapes = new Chart(`shape:${tag}`, `${tag} at one step`, isLarge);
  const stepper = new Stepper(`histogram:${tag}`, tag);
  bands.onPick = (x) => stepper.choose(closestStep(stepper.steps, x));
  shapes.legend.hidden = true; // the other chart's serves

  function draw() {
    const lines = linesOfRuns();
    const curves = ofShownRuns(all);
    const steps = curves.map(stepsOf);
    const step = stepper.show(steps);
    const bandCount = curves.length > RUNS_WITH_ALL_BANDS ? 1 : MEDIAN;
    bands.show({
      series: curves.map((curve) => bandSeries(curve, lines[curve.run].pen, bandCount)),
      xKind: "step",
      yKind: "linear",
      names: { title: "Median and spread by step", x: "step", y: "value" },
      marker: step ? Number(step) : NaN,
      notes: [...thinningNotes(curves), ...lackingNotes(all)],
    });

    const chosen = curves.flatMap((curve, index) => {
      const shown = stepShown(steps[index], step);
      return steps[index].flatMap((own, at) =>
        own === shown ? shapeAt(curve, at) : [],
      );
    });
    const peak = Math.max(rangeOf(chosen.flatMap((each) => each.densities))[1], 0) || 1;
    shapes.show({
      series: chosen.map((shape) => shapeSeries(shape, lines[shape.run].pen, peak)),
      xKind: "linear",
      yKind: "linear",
      names: { title: `Shape at ${stepText(step)}`, x: "value", y: "density" },
      notes: [...otherStepNotes(chosen, step), ...shapeNotes(chosen)],
    });
  }

  const body = [
    stepper.root,
    element("div", { class: "pair" }, [bands.root, shapes.root]),
  ];
  return {
    tools: [...bands.tools, ...shapes.tools],
    body,
    charts: [bands, shapes],
    draw,
  };
}
