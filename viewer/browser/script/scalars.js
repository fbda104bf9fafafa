// ==== Scalars: a chart of one tag, with a line for each run or group ====

import { ABOUT, counted, durationText, numberText, wholeText } from "./axes.js";
import { Chart, extentOf, noteOfNames, parsedRange } from "./chart.js";
import { element, note } from "./elements.js";
import { chosenScale, plainScale } from "./fitting.js";
import { inOrderOfTime, lastValue, logs, numbers, stepAt } from "./logs.js";
import {
  interpolated,
  lastAtOrBefore,
  meanCurve,
  rangeOf,
  realGap,
  smoothed,
  spread,
} from "./numbers.js";
import { groupingHparams, linesOfRuns, ofShownRuns, shownTrials } from "./runs.js";
import { isOn, setting, turn } from "./view.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Series} from "./chart.js"
 * @import {Scale} from "./fitting.js"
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
    last: numberText(lastValue(curve)),
    place: (at) => placeText(xs[at], stepAt(curve.steps, at)),
    read: (x, own) => readCurve(curve, x, own, points),
  };
}

/**
 * "0.5 +-0.1", and how many count if not all do.
 * @param {number[]} values
 * @param {number} members
 */
export function spreadText(values, members, digits = 4) {
  const { mean, std, count } = spread(values);
  const deviation = count > 1 ? ` \u00b1${numberText(std, 2)}` : "";
  const share = count > 0 && count < members ? ` (${count}/${members})` : "";
  return numberText(mean, digits) + deviation + share;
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
    whole: counts.some((count) => count < size)
      ? means.map((mean, at) => (counts[at] < size ? NaN : mean))
      : undefined,
    extent: [means],
    band: [lows, highs],
    last: spreadText(curves.map(lastValue), size),
    place: (at) => placeText(xs[at], BigInt(xs[at]).toString()),
    read,
  };
  return { series, size, gap: size > 1 ? realGap(xs, counts, size) : null };
}

/** @param {{first: number, last: number}} span */
function spanText({ first, last }) {
  const ends = [...new Set([first, last])];
  if (isByTime()) return `after ${ends.map(durationText).join(" to ")}`;
  const steps = ends.map((end) => wholeText(BigInt(end))).join(" to ");
  return `at ${ends.length > 1 ? "steps" : "step"} ${steps}`;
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

  const short = groups.flatMap(({ series, size, gap }) =>
    gap ? [`${series.name} down to ${gap.fewest} of ${size} ${spanText(gap)}`] : [],
  );
  const notes = short.length ? [noteOfNames("Means over fewer runs:", short)] : [];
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
 * @param {Series[]} series
 * @param {boolean} isLog
 */
function omissionNotes(curves, series, isLog) {
  const notes = [];
  const unseen = series.filter(
    (each) => !extentOf(each, isLog ? "log" : "linear").length,
  );
  if (unseen.length)
    notes.push(
      noteOfNames(
        "Nothing to draw:",
        unseen.map(({ name }) => name),
      ),
    );

  const bad = curves.flatMap(({ run, badSince }) =>
    badSince ? [`${logs.runs[run].name} from step ${wholeText(badSince)}`] : [],
  );
  if (bad.length) notes.push(noteOfNames("Ends NaN or infinite:", bad));

  const notFinite = totalOf(curves, (curve) => curve.notFinite);
  if (notFinite)
    notes.push(note([`${counted(notFinite, "point")} not drawn, NaN or infinite`]));

  const notPositive = groupingHparams().length
    ? series.flatMap(({ ys }) => [...ys].filter((mean) => mean <= 0)).length
    : totalOf(curves, (curve) => curve.notPositive);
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
 * The scale that was asked for, or one that suits the lines, and what to say of it.
 * @param {string} tag
 * @param {Curve[]} curves
 * @param {Series[]} series
 * @returns {{scale: Scale, remark: string, isLog: boolean, isUsuallyLog: boolean}}
 */
function scaleOf(tag, curves, series) {
  const isFree = !setting("log") && !setting("ylim") && !isOn(`bulk:${tag}`);
  const suited = chosenScale(
    isFree ? series.flatMap((each) => extentOf(each, "linear")) : [],
  );
  const isUsuallyLog = isOn("log") || suited.kind !== "linear";
  const isLog = isOn(`log:${tag}`, isUsuallyLog);

  let scale = plainScale("linear");
  let remark = "";
  if (isLog && suited.kind !== "linear") {
    scale = suited;
    const within = numberText(Number(suited.linear.toPrecision(2)));
    remark = suited.linear
      ? `Log scale both ways, linear from -${within} to ${within}`
      : "Log scale, as the lines are far apart";
  } else if (isLog && curves.some(hasPositive)) {
    scale = plainScale("log");
  } else if (isLog && curves.length) {
    remark = "Linear scale, as no value is positive";
  }
  return { scale, remark, isLog, isUsuallyLog };
}

/**
 * @param {string} tag
 * @param {Curve[]} all
 * @param {boolean} isLarge
 * @returns {Content}
 */
export function scalarContent(tag, all, isLarge) {
  const chart = new Chart(tag, tag, isLarge);
  const logButton = element("button", { type: "button" }, ["Log"]);

  function draw() {
    const curves = ofShownRuns(all).map((each) =>
      isByTime() ? inOrderOfTime(each) : each,
    );
    const isGrouped = groupingHparams().length > 0;
    const { series, notes } = isGrouped
      ? groupedSeries(curves)
      : ungroupedSeries(curves);
    const { scale, remark, isLog, isUsuallyLog } = scaleOf(tag, curves, series);

    logButton.ariaPressed = String(isLog);
    logButton.onclick = () => turn(`log:${tag}`, !isLog, isUsuallyLog);
    chart.show({
      series,
      xKind: isByTime() ? "time" : "step",
      yKind: scale.kind,
      yRange: parsedRange(setting("ylim"), scale.kind),
      scale,
      offersBulk: true,
      notes: [
        ...(remark ? [note([remark])] : []),
        ...notes,
        ...omissionNotes(curves, series, scale.kind === "log"),
      ],
    });
  }
  return {
    tools: [...chart.tools, logButton],
    body: [chart.root],
    charts: [chart],
    draw,
  };
}
