// ==== Histograms: all runs on one pair of axes, and their shapes at one step ====

import { ABOUT, counted, numberText, wholeText } from "./axes.js";
import { Chart, noteOfNames } from "./chart.js";
import { element, note } from "./elements.js";
import { logs, numbers, stepAt } from "./logs.js";
import { interpolated, lastAtOrBefore } from "./numbers.js";
import { linesOfRuns, ofShownRuns } from "./runs.js";
import { isWithin } from "./scalars.js";
import { closestStep, Stepper } from "./stepper.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Series} from "./chart.js"
 * @import {Histograms} from "./logs.js"
 * @import {Pen} from "./runs.js"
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
  const place = (/** @type {number} */ at) =>
    `step ${wholeText(stepAt(curve.steps, at))}`;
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
 * The density of the values at one step.
 * @param {Histograms} curve
 * @param {Pen} pen
 * @param {number} at
 * @returns {Series}
 */
function shapeSeries(curve, pen, at) {
  const shapes = numbers(curve.shapes);
  const bins = shapes.length / numbers(curve.steps).length;
  const counts = Array.from({ length: bins }, (_, bin) => shapes[at * bins + bin]);
  const total = counts.reduce((a, b) => a + b);
  const [min, max] = [0, 2 * MEDIAN].map((row) => numbers(curve.percentiles[row])[at]);
  const width = max / bins - min / bins;

  // If all values are equal there is no density, and a stroke stands at that value.
  const middles = width ? counts.map((_, bin) => min + (bin + 0.5) * width) : [min];
  const densities = width ? counts.map((count) => count / total / width) : [1];
  const xs = [min, ...middles, max];
  const ys = [0, ...densities, 0];

  /**
   * @param {number} x
   * @param {number | null} own
   */
  function read(x, own) {
    const between = isWithin(xs, x) ? interpolated({ xs, ys }, x) : 0;
    const value = own === null ? between : ys[own];
    return { value, cells: { density: numberText(value, 3) } };
  }

  return {
    name: logs.runs[curve.run].name,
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
 * Name the runs that a chart of one step lacks.
 * @param {{run: number}[]} absent
 */
export function absenceNotes(absent) {
  const names = absent.map(({ run }) => logs.runs[run].name);
  return names.length ? [noteOfNames("Nothing at this step:", names)] : [];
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
      marker: step ? Number(step) : NaN,
      notes: thinningNotes(curves),
    });

    const places = steps.map((own) => [...own.keys()].filter((at) => own[at] === step));
    shapes.show({
      series: curves.flatMap((curve, index) =>
        places[index].map((at) => shapeSeries(curve, lines[curve.run].pen, at)),
      ),
      xKind: "linear",
      yKind: "linear",
      notes: absenceNotes(curves.filter((_, at) => !places[at].length)),
    });
  }

  const atOneStep = element("div", {}, [shapes.root, stepper.root]);
  const body = [element("div", { class: "pair" }, [bands.root, atOneStep])];
  return {
    tools: [...bands.tools, ...shapes.tools],
    body,
    charts: [bands, shapes],
    draw,
  };
}
