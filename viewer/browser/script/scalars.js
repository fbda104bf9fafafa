// ==== Scalars: a chart with a line for each tag and each run or group ====

import { lackingNotes } from "./absences.js";
import { alongX, chosenX, placesOf, placeText, spanText } from "./along.js";
import { parsedRange } from "./axes.js";
import { Chart, extentOf } from "./chart.js";
import { element, note, noteOfNames } from "./elements.js";
import { chosenScale, plainScale } from "./fitting.js";
import { overlayPen } from "./inks.js";
import { columnsOf, lastValue, logs, numbers, stepAt } from "./logs.js";
import { ABOUT, counted, fullText, numberText, wholeText } from "./number_text.js";
import {
  interpolated,
  isWithin,
  lastAtOrBefore,
  meanCurve,
  rangeOf,
  realGap,
  smoothed,
} from "./numbers.js";
import { columnDigits, leadingTrials } from "./rows.js";
import { groupingHparams, linesOfRuns, ofShownRuns } from "./runs.js";
import { chosenSpread, spread, spreadText } from "./spreads.js";
import { isOn, setting, turn } from "./view.js";

/**
 * @import {Content} from "./cards.js"
 * @import {Series} from "./chart.js"
 * @import {Scale} from "./fitting.js"
 * @import {Curve, Scalar} from "./logs.js"
 * @import {Numbers} from "./numbers.js"
 * @import {Pen} from "./inks.js"
 * @import {Reading} from "./tip.js"
 */

export function smoothing() {
  const weight = Number(setting("smooth"));
  return weight > 0 && weight < 1 ? weight : 0;
}

/**
 * A curve's points along the chosen axis: as logged, and as drawn.
 * @param {Curve} curve
 */
export function curvePoints(curve) {
  const { buckets } = curve;
  const xs = placesOf(curve);
  const values = numbers(curve.values);
  const ys = buckets
    ? smoothed(numbers(buckets.means), smoothing(), numbers(buckets.counts))
    : smoothed(values, smoothing());
  return { logged: { xs, ys: values }, drawn: { xs, ys } };
}

/**
 * @param {Curve} curve
 * @param {number} x
 * @param {number | null} own
 * @param {ReturnType<typeof curvePoints>} points
 * @param {number} digits
 * @returns {Reading | null}
 */
function readCurve(curve, x, own, { logged, drawn }, digits) {
  if (!isWithin(logged.xs, x)) return null;
  const at = own ?? lastAtOrBefore(logged.xs, x);
  const isExact = logged.xs[at] === x;
  const value = isExact ? logged.ys[at] : interpolated(logged, x);
  const smooth = isExact ? drawn.ys[at] : interpolated(drawn, x);

  /** @type {Record<string, string>} */
  const cells = {};
  if (smoothing()) cells.smoothed = numberText(smooth, digits);
  cells.value = (isExact ? "" : ABOUT) + numberText(value, digits);
  if (chosenX().kind !== "step")
    cells.step = (isExact ? "" : ABOUT) + wholeText(stepAt(curve.steps, at));
  if (curve.buckets && isExact) {
    const ends = [curve.buckets.lows, curve.buckets.highs].map((id) => numbers(id)[at]);
    cells["thinned points"] = ends.map((end) => numberText(end, digits)).join(" to ");
  }
  const full = isExact && Number.isFinite(value) ? fullText(value) : cells.value;
  const inFull = full === cells.value ? undefined : full;
  return { value: smoothing() ? smooth : value, cells, inFull };
}

/**
 * @param {Curve} curve
 * @param {{name: string, pen: Pen}} line
 * @param {number} digits
 * @returns {Series}
 */
function runSeries(curve, line, digits) {
  const points = curvePoints(curve);
  const { xs, ys: values } = points.logged;
  const lows = curve.buckets ? numbers(curve.buckets.lows) : values;
  const highs = curve.buckets ? numbers(curve.buckets.highs) : values;
  const logged = curve.buckets ? [values, lows, highs] : [values];
  return {
    ...line,
    ...points.drawn,
    shades: [{ lows, highs, opacity: 0.2, isExtreme: true }],
    extent: smoothing() ? [points.drawn.ys] : logged,
    last: numberText(lastValue(curve), digits),
    final: lastValue(curve),
    place: (at) => placeText(xs[at], stepAt(curve.steps, at)),
    read: (x, own) => readCurve(curve, x, own, points, digits),
  };
}

/**
 * The mean or median of a group's curves, in the band of their spread.
 * @param {Curve[]} curves
 * @param {{name: string, pen: Pen}} line
 * @param {number} digits
 */
function groupSeries(curves, line, digits) {
  const size = curves.length;
  const members = curves.map(curvePoints);
  const kind = chosenSpread();
  const drawn = members.map((member) => member.drawn);
  const { xs, means, lows, highs, counts } = meanCurve(drawn, kind);

  /**
   * @param {number} x
   * @returns {Reading | null}
   */
  function read(x) {
    if (!isWithin(xs, x)) return null;
    const values = members.map((m) =>
      interpolated(smoothing() ? m.drawn : m.logged, x),
    );
    const centre = kind === "quartiles" ? "median" : "mean";
    const heading = smoothing() ? `smoothed ${centre}` : centre;
    return {
      value: spread(values, kind).centre,
      cells: { [heading]: spreadText(values, size, digits) },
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
    counts,
    last: spreadText(curves.map(lastValue), size, digits),
    final: spread(curves.map(lastValue), kind).centre,
    place: (at) => placeText(xs[at]),
    read,
  };
  return { series, size, gap: size > 1 ? realGap(xs, counts, size) : null };
}

/**
 * One tag's lines, each with how many runs it stands for, and where it lacks some.
 * @param {Curve[]} curves
 * @param {ReturnType<typeof linesOfRuns>} lines
 * @param {number} digits
 */
function linesOfTag(curves, lines, digits) {
  if (!groupingHparams().length) {
    const all = curves.map((curve) => runSeries(curve, lines[curve.run], digits));
    return all.map((series) => ({ series, size: 1, gap: null }));
  }

  const ids = [...new Set(curves.map((curve) => lines[curve.run].pen.id))];
  return ids
    .sort((a, b) => a - b)
    .map((id) => {
      const members = curves.filter((curve) => lines[curve.run].pen.id === id);
      const line = lines[members[0].run];
      return groupSeries(members, line, digits);
    });
}

/**
 * How the groups' lines were summed up, and over how many runs.
 * @param {ReturnType<typeof linesOfTag>} lines
 */
function groupLineNotes(lines) {
  if (!groupingHparams().length || !lines.length) return [];
  const sizes = rangeOf(lines.map(({ size }) => size));
  const runs =
    (sizes[0] < sizes[1] ? `${sizes[0]} to ` : "") + counted(sizes[1], "run");
  const words = logs.spreads[chosenSpread()];
  const short = lines.flatMap(({ series, size, gap }) =>
    gap ? [`${series.name} down to ${gap.fewest} of ${size} ${spanText(gap)}`] : [],
  );
  return [
    note([`${words[0].toUpperCase()}${words.slice(1)} of ${runs}`]),
    ...(short.length ? [noteOfNames("Means over fewer runs:", short)] : []),
  ];
}

/**
 * The lines of one tag or of several, which then tell them apart by name and pen.
 * @param {Scalar[]} scalars
 * @param {Curve[]} curves Those of theirs that are drawn, along the chosen axis
 * @param {string} prefix What names leave off each tag
 */
function linesOfTags(scalars, curves, prefix) {
  const leaders = scalars.length === 1 ? leadingTrials() : [];
  const ofRuns = linesOfRuns().map((line) => ({
    ...line,
    leads: line.trials.some((trial) => leaders.includes(trial)),
  }));
  const owners = [...new Set(curves.map(({ run }) => ofRuns[run].pen.id))];
  owners.sort((a, b) => a - b);

  return scalars.flatMap(({ tag, curves: all }, place) => {
    const keys = new Set(all.map(({ run, column }) => `${run} ${column}`));
    const own = curves.filter(({ run, column }) => keys.has(`${run} ${column}`));
    const isThinned = own.some(({ buckets }) => buckets);
    const lines = linesOfTag(own, ofRuns, columnDigits(columnsOf(tag)));
    for (const { series } of lines) {
      series.origin = { owner: series.name, tag, isThinned };
      if (scalars.length === 1) continue;
      const part = tag.slice(prefix.length);
      series.name = owners.length > 1 ? `${series.name}: ${part}` : part;
      series.pen = overlayPen(series.pen, owners, place, scalars.length);
    }
    return lines;
  });
}

/**
 * @param {Curve[]} curves
 * @param {(curve: Curve) => number | undefined} count
 */
function totalOf(curves, count) {
  return curves.reduce((sum, curve) => sum + (count(curve) ?? 0), 0);
}

/**
 * The most points that thinning made one of. Most curves share their row of counts.
 * @param {Curve[]} curves
 */
function fullestBucket(curves) {
  const rows = new Set(curves.flatMap(({ buckets }) => buckets?.counts ?? []));
  return rangeOf([...rows].map((row) => rangeOf(numbers(row))[1]))[1];
}

/**
 * Whether some values have a finite one above a floor.
 * @param {Numbers} values
 * @param {number} floor
 */
function hasDrawable(values, floor) {
  return Array.prototype.some.call(values, (each) => each > floor && each < Infinity);
}

/**
 * Name each run that ends NaN once; in an overlay, with the tag that went bad first.
 * @param {Scalar[]} scalars
 * @param {Curve[]} curves Those of theirs that are drawn
 */
function badEnds(scalars, curves) {
  const drawn = new Set(curves.map(({ run, column }) => `${run} ${column}`));
  /** @type {Map<number, {step: string, tag: string}[]>} */
  const byRun = new Map();
  for (const { tag, curves: all } of scalars) {
    for (const { run, column, badSince } of all) {
      if (badSince && drawn.has(`${run} ${column}`))
        byRun.set(run, [...(byRun.get(run) ?? []), { step: badSince, tag }]);
    }
  }

  return [...byRun].map(([run, ends]) => {
    const [{ step, tag }, ...rest] = ends.sort(
      (a, b) => Number(a.step) - Number(b.step),
    );
    const where = scalars.length > 1 ? ` in ${tag}` : "";
    const others = rest.length ? ` (and ${counted(rest.length, "more tag")})` : "";
    return `${logs.runs[run].name} from step ${wholeText(step)}${where}${others}`;
  });
}

/**
 * Say what is not drawn of these curves.
 * @param {Scalar[]} scalars
 * @param {Curve[]} curves
 * @param {Series[]} series
 * @param {boolean} isLog
 */
function omissionNotes(scalars, curves, series, isLog) {
  const notes = [];
  const unseen = series.filter(
    ({ extent }) => !extent.some((row) => hasDrawable(row, isLog ? 0 : -Infinity)),
  );
  if (unseen.length)
    notes.push(
      noteOfNames(
        "Nothing to draw:",
        unseen.map(({ name }) => name),
      ),
    );

  const bad = badEnds(scalars, curves);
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

  const most = fullestBucket(curves);
  if (most > 0) {
    notes.push(note([`Thinned up to ${wholeText(most)} to 1, keeping the extremes`]));
  }
  return notes;
}

/** @param {Curve} curve */
function hasPositive(curve) {
  const highs = numbers(curve.buckets ? curve.buckets.highs : curve.values);
  return hasDrawable(highs, 0);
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
 * @param {string} tag Or the title of an overlay
 * @param {() => Scalar[]} chosen What it holds
 * @param {boolean} isLarge
 * @param {string} prefix What the legend leaves off an overlay's tags
 * @returns {Content}
 */
export function scalarContent(tag, chosen, isLarge, prefix = "") {
  const chart = new Chart(tag, tag, isLarge);
  const logButton = element("button", { type: "button" }, ["Log"]);

  function draw() {
    const scalars = chosen();
    const all = scalars.flatMap((each) => each.curves);
    const { curves, notes } = alongX(ofShownRuns(all));
    const lines = linesOfTags(scalars, curves, prefix);
    const series = lines.map((line) => line.series);
    const { scale, remark, isLog, isUsuallyLog } = scaleOf(tag, curves, series);

    logButton.ariaPressed = String(isLog);
    logButton.onclick = () => turn(`log:${tag}`, !isLog, isUsuallyLog);
    chart.show({
      series,
      xKind: chosenX().kind,
      xName: chosenX().name,
      yKind: scale.kind,
      yRange: parsedRange(setting("ylim"), scale.kind),
      scale,
      offersBulk: true,
      notes: [
        ...(remark ? [note([remark])] : []),
        ...groupLineNotes(lines),
        ...notes,
        ...omissionNotes(scalars, curves, series, scale.kind === "log"),
        ...lackingNotes(all),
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
