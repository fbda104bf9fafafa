// ==== Input: a chart under the mouse, a finger and the keyboard ====

import { firstAtOrAfter } from "./numbers.js";
import { indicesWithin, xPixel } from "./painting.js";

/**
 * @import {Chart} from "./chart.js"
 * @typedef {{x: number, y: number}} Place In fractions of the axes
 */

const DRAG = 10; // in pixels; a shorter way is a click
const TALL_DRAG = 24; // a drag this tall zooms the values too
const KEY_STRIDE = 1 / 20; // of the axis, for an arrow with Shift

/**
 * @param {Chart} chart
 * @param {PointerEvent} event
 * @returns {Place}
 */
function placeOf(chart, event) {
  const box = chart.axes.getBoundingClientRect();
  const inside = (/** @type {number} */ at) => Math.min(Math.max(at, 0), 1);
  return {
    x: inside((event.clientX - box.left) / box.width),
    y: inside((box.bottom - event.clientY) / box.height),
  };
}

/**
 * The axes that a drag zooms.
 * @param {Chart} chart
 * @param {Place} from
 * @param {Place} to
 */
function draggedSides({ frame }, from, to) {
  /** @type {("x" | "y")[]} */
  const sides = [];
  if (Math.abs(to.x - from.x) * frame.width >= DRAG) sides.push("x");
  if (Math.abs(to.y - from.y) * frame.height >= TALL_DRAG) sides.push("y");
  return sides;
}

/**
 * @param {Chart} chart
 * @param {Place} from
 * @param {Place} to
 */
function showSelection(chart, from, to) {
  const sides = draggedSides(chart, from, to);
  const insets = (/** @type {"x" | "y"} */ side) => {
    const ends = sides.includes(side) ? [from[side], to[side]] : [0, 1];
    return [`${100 * Math.min(...ends)}%`, `${100 - 100 * Math.max(...ends)}%`];
  };
  const [[left, right], [bottom, top]] = [insets("x"), insets("y")];
  Object.assign(chart.selection.style, { left, right, bottom, top });
  chart.selection.hidden = !sides.length;
  if (sides.length) chart.hideTip();
}

/**
 * Pointing or tapping reads values, and dragging zooms.
 * @param {Chart} chart
 */
function followPointer(chart) {
  const { axes } = chart;
  /** @type {Place | null} */
  let start = null;

  const pointAt = (/** @type {Place} */ { x, y }) =>
    chart.nearest(x * chart.frame.width, (1 - y) * chart.frame.height);

  /**
   * A finger never keeps its height, so it zooms x alone.
   * @param {PointerEvent} event
   * @param {Place} from
   */
  function dragEnd(event, from) {
    const place = placeOf(chart, event);
    return event.pointerType === "touch" ? { x: place.x, y: from.y } : place;
  }

  function endDrag() {
    start = null;
    chart.selection.hidden = true;
  }

  axes.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = placeOf(chart, event);
    axes.setPointerCapture(event.pointerId);
  });
  axes.addEventListener("pointermove", (event) => {
    if (start) showSelection(chart, start, dragEnd(event, start));
    else chart.showTip(pointAt(placeOf(chart, event)));
  });
  axes.addEventListener("pointerup", (event) => {
    if (!start) return;
    const [from, to] = [start, dragEnd(event, start)];
    endDrag();
    const sides = draggedSides(chart, from, to);
    chart.zoomIn(sides, from, to);

    const point = sides.length ? null : pointAt(to);
    if (point) chart.onPick(point.series.xs[point.at]);
    if (point) chart.showTip(pointAt(to));
  });
  axes.addEventListener("pointercancel", endDrag); // the finger scrolls the page
  axes.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") chart.hideTip();
  });
  axes.addEventListener("dblclick", () => chart.resetZoom());
}

/**
 * The next x in view that has a point.
 * @param {Chart} chart
 * @param {number} x
 * @param {number} sign
 */
function nextX(chart, x, sign) {
  let found = sign * Infinity;
  for (const { xs } of chart.series) {
    const [start, stop] = indicesWithin(xs, chart.frame.x);
    let at = firstAtOrAfter(xs, x);
    if (sign < 0) at = Math.min(at, stop) - 1;
    else while (at < start || xs[at] === x) at++;
    if (at >= start && at < stop && sign * xs[at] < sign * found) found = xs[at];
  }
  return Number.isFinite(found) ? found : x;
}

/** @param {Chart} chart */
function followKeys(chart) {
  let cursor = NaN; // the x that the tip is at

  /** @param {number} x */
  function moveTo(x) {
    const point = chart.nearest(xPixel(chart.frame, x), null);
    if (point) cursor = point.series.xs[point.at];
    chart.showTip(point);
  }

  /**
   * @param {number} sign
   * @param {boolean} isStride
   */
  function walk(sign, isStride) {
    const { x } = chart.frame;
    if (chart.tip.hidden || Number.isNaN(cursor))
      return moveTo(x.range[sign > 0 ? 0 : 1]);
    const stride = isStride ? x.value(KEY_STRIDE) - x.value(0) : 0;
    const target = Math.min(Math.max(cursor + sign * stride, x.range[0]), x.range[1]);
    const next = nextX(chart, cursor, sign);
    return moveTo(sign * target > sign * next ? target : next);
  }

  /**
   * The cursor stays where it is.
   * @param {number} factor
   */
  function zoomBy(factor) {
    const hasCursor = !chart.tip.hidden && !Number.isNaN(cursor);
    const centre = hasCursor ? chart.frame.x.fraction(cursor) : 0.5;
    chart.zoomBy(factor, centre);
    if (hasCursor) moveTo(cursor);
  }

  /** @type {Record<string, (event: KeyboardEvent) => void>} */
  const actions = {
    ArrowLeft: (event) => walk(-1, event.shiftKey),
    ArrowRight: (event) => walk(1, event.shiftKey),
    Home: () => moveTo(chart.frame.x.range[0]),
    End: () => moveTo(chart.frame.x.range[1]),
    "+": () => zoomBy(0.5),
    "=": () => zoomBy(0.5),
    "-": () => zoomBy(2),
    0: () => chart.resetZoom(),
  };
  chart.axes.addEventListener("keydown", (event) => {
    if (event.key === "Escape") chart.hideTip();
    const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey;
    if (isTheBrowsers || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
  chart.axes.addEventListener("blur", () => chart.hideTip());
}

/** @param {Chart} chart */
export function followInput(chart) {
  followPointer(chart);
  followKeys(chart);
}
