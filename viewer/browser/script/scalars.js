// ==== Scalars: a chart of one tag, with a line for each run or group ====

import { ABOUT, counted, durationText, numberText, wholeText } from "./axes.js";
import { Chart, noteOfNames, parsedRange } from "./chart.js";
import { button, note } from "./elements.js";
import { logs, numbers, stepAt } from "./logs.js";
import {
  interpolated,
  lastAtOrBefore,
  meanCurve,
  rangeOf,
  smoothed,
  spread,
} from "./numbers.js";
import { groupingHparams, linesOfRuns, ofShownRuns, shownTrials } from "./runs.js";
import { isOn, setting, turn } from "./view.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Series} from "./chart.js"
 * @import {Curve} from "./logs.js"
 * @import {Numbers} from "./numbers.js"
 * @import {Pen} from "./runs.js"
 * @import {Reading} from "./tip.js"
 */

const FLOAT32_DIGITS = 7;

export function smoothing() {
  const weight = Number(setting("smooth"));
  return weight > 0 && weight < 1 ? weight : 0;
}

function isByTime() {
  return setting("x") === "time";
}

/**
 * A curve's points along the chosen axis: as logged, and as drawn.
 * @param {Curve} curve
 */
export function curvePoints(curve) {
  const { buckets } = curve;
  const xs = numbers(isByTime() ? curve.times : curve.steps);
  const values = numbers(curve.values);
  const ys = buckets
    ? smoothed(numbers(buckets.means), smoothing(), numbers(buckets.counts))
    : smoothed(values, smoothing());
  return { logged: { xs, ys: values }, drawn: { xs, ys } };
}

/**
 * @param {Numbers} xs
 * @param {number} x
 */
export function isWithin(xs, x) {
  return x >= xs[0] && x <= xs[xs.length - 1];
}

/**
 * The tip's heading.
 * @param {number} x
 * @param {string} step
 */
function placeText(x, step) {
  return isByTime() ? `after ${durationText(x)}` : `step ${wholeText(step)}`;
}

/**
 * @param {Curve} curve
 * @param {number} x
 * @param {number | null} own
 * @param {ReturnType<typeof curvePoints>} points
 * @returns {Reading | null}
 */
function readCurve(curve, x, own, { logged, drawn }) {
  if (!isWithin(logged.xs, x)) return null;
  const at = own ?? lastAtOrBefore(logged.xs, x);
  const isExact = logged.xs[at] === x;
  const value = isExact ? logged.ys[at] : interpolated(logged, x);
  const smooth = isExact ? drawn.ys[at] : interpolated(drawn, x);

  /** @type {Record<string, string>} */
  const cells = {};
  if (smoothing()) cells.smoothed = numberText(smooth);
  cells.value = isExact ? numberText(value, FLOAT32_DIGITS) : ABOUT + numberText(value);
  if (isByTime())
    cells.step = (isExact ? "" : ABOUT) + wholeText(stepAt(curve.steps, at));
  if (curve.buckets && isExact) {
    const ends = [curve.buckets.lows, curve.buckets.highs].map((id) => numbers(id)[at]);
    cells["thinned points"] = ends.map((end) => numberText(end)).join(" to ");
  }
  return { value: smoothing() ? smooth : value, cells };
}

/**
 * @param {Curve} curve
 * @param {{name: string, pen: Pen}} line
 * @returns {Series}
 */
function runSeries(curve, line) {
  const points = curvePoints(curve);
  const { xs, ys: values } = points.logged;
  const lows = curve.buckets ? numbers(curve.buckets.lows) : values;
  const highs = curve.buckets ? numbers(curve.buckets.highs) : values;
  return {
    ...line,
    ...points.drawn,
    shades: [{ lows, highs, opacity: 0.2, isExtreme: true }],
    extent: curve.buckets ? [values, lows, highs] : [values],
    last: numberText(values[values.length - 1]),
    place: (at) => placeText(xs[at], stepAt(curve.steps, at)),
    read: (x, own) => readCurve(curve, x, own, points),
  };
}

/**
 * "0.5 +-0.1", and how many count if not all do.
 * @param {number[]} values
 * @param {number} members
 */
export function spreadText(values, members) {
  const { mean, std, count } = spread(values);
  const deviation = count > 1 ? ` \u00b1${numberText(std, 2)}` : "";
  const share = count > 0 && count < members ? ` (${count}/${members})` : "";
  return numberText(mean) + deviation + share;
}

/**
 * The mean of a group's curves, in a band of one standard deviation.
 * @param {Curve[]} curves
 * @param {{name: string, pen: Pen}} line
 * @param {number} size
 */
function groupSeries(curves, line, size) {
  const members = curves.map(curvePoints);
  const { xs, means, stds, counts } = meanCurve(members.map((member) => member.drawn));
  const lows = means.map((mean, at) => mean - stds[at]);
  const highs = means.map((mean, at) => mean + stds[at]);

  /**
   * @param {number} x
   * @returns {Reading | null}
   */
  function read(x) {
    if (!isWithin(xs, x)) return null;
    const values = members.map((m) =>
      interpolated(smoothing() ? m.drawn : m.logged, x),
    );
    const heading = smoothing() ? "smoothed mean" : "mean";
    return {
      value: spread(values).mean,
      cells: { [heading]: spreadText(values, size) },
    };
  }

  /** @type {Series} */
  const series = {
    ...line,
    xs,
    ys: means,
    shades: [
      { lows, highs, opacity: 0.25, isExtreme: false },
      // Only its outline shows: the mean's extremes, where points crowd.
      { lows: means, highs: means, opacity: 0, isExtreme: true },
    ],
    extent: [means],
    last: spreadText(
      members.map(({ logged }) => logged.ys[logged.ys.length - 1]),
      size,
    ),
    place: (at) => placeText(xs[at], BigInt(xs[at]).toString()),
    read,
  };
  return { series, size, fewest: counts.reduce((a, b) => Math.min(a, b)) };
}

/**
 * A line for each group, and a note of those that lack members.
 * @param {Curve[]} curves
 */
function groupedSeries(curves) {
  const lines = linesOfRuns();
  const shown = shownTrials();
  const ids = [...new Set(curves.map((curve) => lines[curve.run].pen.id))];
  const groups = ids
    .sort((a, b) => a - b)
    .map((id) => {
      const members = curves.filter((curve) => lines[curve.run].pen.id === id);
      const line = lines[members[0].run];
      return groupSeries(
        members,
        line,
        line.trials.filter((trial) => shown.has(trial)).length,
      );
    });

  const short = groups
    .filter(({ fewest, size }) => fewest < size)
    .map(({ series, fewest, size }) => `${series.name} down to ${fewest} of ${size}`);
  const notes = short.length
    ? [noteOfNames("Means over fewer runs in places:", short)]
    : [];
  return { series: groups.map((group) => group.series), notes };
}

/** @param {Curve[]} curves */
function ungroupedSeries(curves) {
  const lines = linesOfRuns();
  return {
    series: curves.map((curve) => runSeries(curve, lines[curve.run])),
    notes: [],
  };
}

/**
 * @param {Curve[]} curves
 * @param {(curve: Curve) => number | undefined} count
 */
function totalOf(curves, count) {
  return curves.reduce((sum, curve) => sum + (count(curve) ?? 0), 0);
}

/** @param {Curve} curve */
function fullestBucket({ buckets }) {
  return buckets ? rangeOf(numbers(buckets.counts))[1] : 0;
}

/**
 * Say what is not drawn of these curves.
 * @param {Curve[]} curves
 * @param {boolean} isLog
 */
function omissionNotes(curves, isLog) {
  const notes = [];
  const bad = curves.flatMap(({ run, bad }) =>
    bad ? [`${logs.runs[run].name} from step ${wholeText(bad[0])}`] : [],
  );
  if (bad.length) {
    const points = counted(
      totalOf(curves, (curve) => curve.bad?.[1]),
      "point",
    );
    notes.push(noteOfNames(`${points} not drawn, NaN or infinite:`, bad));
  }

  const notPositive = totalOf(curves, (curve) => curve.notPositive);
  if (isLog && notPositive) {
    notes.push(note([`${counted(notPositive, "point")} not drawn, zero or negative`]));
  }

  const most = rangeOf(curves.map(fullestBucket))[1];
  if (most > 0) {
    notes.push(note([`Thinned up to ${wholeText(most)} to 1, keeping the extremes`]));
  }
  return notes;
}

/** @param {Curve} curve */
function hasPositive(curve) {
  const highs = numbers(curve.buckets ? curve.buckets.highs : curve.values);
  return Array.prototype.some.call(highs, (value) => value > 0 && value < Infinity);
}

/**
 * @param {string} tag
 * @param {Curve[]} all
 * @param {boolean} isLarge
 * @returns {Content}
 */
export function scalarContent(tag, all, isLarge) {
  const chart = new Chart(tag, tag, isLarge);
  const wantsLog = () => isOn(`log:${tag}`, isOn("log"));
  const logButton = button("Log", () => turn(`log:${tag}`, !wantsLog(), isOn("log")));

  function draw() {
    const curves = ofShownRuns(all);
    const isLog = wantsLog() && curves.some(hasPositive);
    const isGrouped = groupingHparams().length > 0;
    const { series, notes } = isGrouped
      ? groupedSeries(curves)
      : ungroupedSeries(curves);
    const isLogRefused = wantsLog() && !isLog && curves.length > 0;
    const refusal = isLogRefused
      ? [note(["Linear scale, as no value is positive"])]
      : [];

    const yKind = isLog ? "log" : "linear";
    logButton.ariaPressed = String(wantsLog());
    chart.show({
      series,
      xKind: isByTime() ? "time" : "step",
      yKind,
      yRange: parsedRange(setting("ylim"), yKind),
      fitsBulk: true,
      notes: [...notes, ...refusal, ...omissionNotes(curves, isLog)],
    });
  }
  return {
    tools: [...chart.tools, logButton],
    body: [chart.root],
    charts: [chart],
    draw,
  };
}
