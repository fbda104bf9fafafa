// ==== Painting: lines and shades on a canvas ====

import { firstAtOrAfter } from "./numbers.js";

/**
 * @import {Axis} from "./axes.js"
 * @import {Numbers} from "./numbers.js"
 * @import {Pen} from "./inks.js"
 *
 * @typedef {object} Edges
 * @property {Numbers} lows
 * @property {Numbers} highs
 * @property {boolean} isExtreme If so, points that crowd keep their extremes, and
 *   spikes are marked. If not, they give their mean.
 *
 * @typedef {Edges & {opacity: number}} Shade The area between two curves
 *
 * @typedef {object} Line
 * @property {Pen} pen
 * @property {Numbers} xs They never descend
 * @property {Numbers} ys
 * @property {Numbers} [whole] If given, the line is faint where these are NaN
 * @property {Shade[]} shades
 *
 * @typedef {object} Frame The axes, and their size in CSS pixels
 * @property {Axis} x
 * @property {Axis} y
 * @property {number} width
 * @property {number} height
 *
 * @typedef {{x: number, low: number, high: number}} Column In pixels
 */

const COLUMN_WIDTH = 2; // in pixels, where points crowd
const FAR = 1e6; // in pixels; a canvas drops a line that goes much further
const RIM = 4; // as in charts.css; with it, a dot at the first or last step is whole
const CROWD = 8; // more lines than these are drawn thinner, in coarser shades
const FADED = 0.12;
const FEWER = 0.4; // the strength of a mean that lacks members
const SPIKE = 3; // a spike juts out by so many times the usual height of its shade

/**
 * @param {Frame} frame
 * @param {number} value
 */
export function xPixel(frame, value) {
  return frame.x.fraction(value) * frame.width;
}

/**
 * What a log scale cannot take is far below.
 * @param {Frame} frame
 * @param {number} value
 */
export function yPixel(frame, value) {
  const pixel = (1 - frame.y.fraction(value)) * frame.height;
  return pixel < FAR ? Math.max(pixel, -FAR) : FAR;
}

/**
 * Where the points within an axis start and stop.
 * @param {Numbers} xs
 * @param {Axis} x
 */
export function indicesWithin(xs, x) {
  let stop = firstAtOrAfter(xs, x.range[1]);
  while (xs[stop] === x.range[1]) stop++;
  return [firstAtOrAfter(xs, x.range[0]), stop];
}

/**
 * Sum up the points from `start` to `stop`; null if none can be drawn.
 * @param {Frame} frame
 * @param {Numbers} xs
 * @param {Edges} ys
 * @param {number} start
 * @param {number} stop
 * @returns {Column | null}
 */
function column(frame, xs, { lows, highs, isExtreme }, start, stop) {
  let [count, meanLow, meanHigh] = [0, 0, 0];
  let [low, high] = [Infinity, -Infinity];
  for (let at = start; at < stop; at++) {
    if (!frame.y.takes(highs[at])) continue;
    count++;
    meanLow += lows[at] / count - meanLow / count;
    meanHigh += highs[at] / count - meanHigh / count;
    low = Math.min(low, lows[at]);
    high = Math.max(high, highs[at]);
  }
  if (!count) return null;
  return {
    x: xPixel(frame, xs[start] / 2 + xs[stop - 1] / 2),
    low: yPixel(frame, isExtreme ? low : meanLow),
    high: yPixel(frame, isExtreme ? high : meanHigh),
  };
}

/**
 * The visible points in unbroken stretches. Where they crowd, they share columns.
 * @param {Frame} frame
 * @param {Numbers} xs
 * @param {Edges} ys
 * @param {number} width Of a column, in pixels
 */
function stretches(frame, xs, ys, width = COLUMN_WIDTH) {
  const [first, last] = indicesWithin(xs, frame.x);
  const isCrowded = last - first > frame.width / COLUMN_WIDTH;
  const reach = isCrowded ? frame.x.value(width / frame.width) - frame.x.value(0) : 0;

  /** @type {Column[][]} */
  const found = [[]];
  const end = Math.min(last + 1, xs.length); // a line goes on to the next point outside
  for (let start = Math.max(first - 1, 0), stop; start < end; start = stop) {
    stop = start + 1;
    while (stop < end && xs[stop] - xs[start] < reach) stop++;
    if (xs[end - 1] - xs[start] < 1.5 * reach) stop = end; // no column of a few
    const next = column(frame, xs, ys, start, stop);
    if (next) found[found.length - 1].push(next);
    else found.push([]);
  }
  return found.filter((stretch) => stretch.length);
}

/**
 * @param {CanvasRenderingContext2D} pad
 * @param {Column[]} stretch
 */
function traceOutline(pad, stretch) {
  const room = stretch.length === 1 ? 3 : 0; // a lone column gets some width
  pad.moveTo(stretch[0].x - room, stretch[0].high);
  for (const { x, high } of stretch) pad.lineTo(x + room, high);
  for (const { x, low } of [...stretch].reverse()) pad.lineTo(x + room, low);
  pad.lineTo(stretch[0].x - room, stretch[0].low);
}

/**
 * Trace each column that juts out far beyond its neighbours.
 * @param {CanvasRenderingContext2D} pad
 * @param {Column[]} stretch
 */
function traceSpikes(pad, stretch) {
  const heights = new Float64Array(stretch.map(({ low, high }) => low - high)).sort();
  const far = SPIKE * Math.max(heights[heights.length >> 1], 4);
  for (let at = 1; at < stretch.length - 1; at++) {
    const before = stretch[at - 1];
    const { x, low, high } = stretch[at];
    const after = stretch[at + 1];
    const above = Math.min(before.high, after.high) - high;
    const below = low - Math.max(before.low, after.low);
    if (Math.max(above, below) < far) continue;
    pad.moveTo(x, high);
    pad.lineTo(x, low);
  }
}

/**
 * @param {CanvasRenderingContext2D} pad
 * @param {Frame} frame
 * @param {Line} line
 * @param {number} strength
 * @param {number} crowd How many lines there are; together their shades stay pale
 */
function paintShades(pad, frame, line, strength, crowd) {
  pad.fillStyle = pad.strokeStyle = line.pen.colour;
  pad.lineWidth = 1 / devicePixelRatio; // a hairline is several times quicker to draw
  pad.setLineDash([]);
  const share = Math.min(1, 3 / crowd);
  const width = crowd > CROWD ? 2 * COLUMN_WIDTH : COLUMN_WIDTH;
  for (const shade of line.shades) {
    const all = stretches(frame, line.xs, shade, width);
    pad.beginPath();
    for (const stretch of all) traceOutline(pad, stretch);
    pad.globalAlpha =
      shade.opacity * strength * (shade.isExtreme ? share : Math.sqrt(share));
    pad.fill();
    if (!shade.isExtreme) continue;

    pad.globalAlpha =
      Math.min(0.35 * devicePixelRatio, 0.6) * strength * Math.sqrt(share);
    pad.stroke();
    pad.beginPath();
    for (const stretch of all) traceSpikes(pad, stretch);
    pad.globalAlpha = strength;
    pad.stroke();
  }
}

/**
 * @param {CanvasRenderingContext2D} pad
 * @param {Frame} frame
 * @param {Line} line
 * @param {number} strength
 * @param {number} crowd
 */
function paintLine(pad, frame, line, strength, crowd) {
  const all = stretches(frame, line.xs, {
    lows: line.ys,
    highs: line.ys,
    isExtreme: false,
  });
  pad.fillStyle = pad.strokeStyle = line.pen.colour;
  pad.globalAlpha = strength;
  pad.lineWidth = crowd > CROWD ? 1 : 1.5;
  pad.lineJoin = "bevel";
  pad.setLineDash(line.pen.dashes);
  pad.beginPath();
  for (const stretch of all) {
    pad.moveTo(stretch[0].x, stretch[0].high);
    for (const { x, high } of stretch) pad.lineTo(x, high);
  }
  pad.stroke();
  if (crowd > CROWD) pad.stroke(); // which is still far quicker than one wider stroke

  // A point alone would vanish, and so would a line within one pixel.
  pad.beginPath();
  for (const stretch of all) {
    const { x, high } = stretch[0];
    if (stretch[stretch.length - 1].x - x >= 1) continue;
    pad.moveTo(x, high);
    pad.arc(x, high, 3, 0, 2 * Math.PI);
  }
  pad.fill();
}

/**
 * @param {CanvasRenderingContext2D} pad
 * @param {Frame} frame
 * @param {Line} line
 * @param {number} strength
 * @param {number} crowd
 */
function paintByMembers(pad, frame, line, strength, crowd) {
  if (line.whole) paintLine(pad, frame, line, strength * FEWER, crowd);
  paintLine(pad, frame, { ...line, ys: line.whole ?? line.ys }, strength, crowd);
}

/**
 * Paint all shades, then all lines.
 * @param {HTMLCanvasElement} canvas
 * @param {Frame} frame
 * @param {Line[]} lines
 * @param {Line[]} stressed If there are any, the others fade
 * @param {number} density Of the canvas's pixels
 */
export function paint(canvas, frame, lines, stressed, density = devicePixelRatio) {
  canvas.width = Math.round((frame.width + 2 * RIM) * density);
  canvas.height = Math.round(frame.height * density);
  const pad = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pad.scale(density, density);
  pad.translate(RIM, 0);

  const others = lines.filter((line) => !stressed.includes(line));
  const strength = stressed.length ? FADED : 1;
  for (const line of others) paintShades(pad, frame, line, strength, others.length);
  for (const line of others) paintByMembers(pad, frame, line, strength, others.length);
  for (const line of stressed) paintShades(pad, frame, line, 1, 1);
  for (const line of stressed) paintByMembers(pad, frame, line, 1, 1);
}
