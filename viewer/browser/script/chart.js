// ==== Chart: axes that fit, a legend, and the tip ====

import { Axis, isDivisible, parsedRange } from "./axes.js";
import { button, element, fill, noteOfNames } from "./elements.js";
import { bulkRange, fittedRange, plainScale } from "./fitting.js";
import { followInput } from "./input.js";
import { legendItems } from "./legend.js";
import { numberText } from "./number_text.js";
import { firstAtOrAfter, rangeOf } from "./numbers.js";
import { indicesWithin, paint, xPixel, yPixel } from "./painting.js";
import { placeTip, tipContent } from "./tip.js";
import { change, isOn, setting, turn } from "./view.js";

/**
 * @import {AxisKind, Range, Tick} from "./axes.js"
 * @import {Extent, Scale} from "./fitting.js"
 * @import {Numbers} from "./numbers.js"
 * @import {Frame, Line} from "./painting.js"
 * @import {Reading} from "./tip.js"
 *
 * @typedef {object} Readable
 * @property {string} name
 * @property {string} last Its value in the legend
 * @property {number} [final] The same as a number
 * @property {boolean} [leads] Whether it is of the best row of the table
 * @property {Numbers[]} extent What the y axis must hold; the first gets the spot
 * @property {Numbers[]} [band] What it must hold too, without counting as the line
 * @property {Numbers} [counts] Of how many runs each point is
 * @property {{owner: string, tag: string, isThinned: boolean}} [origin] For a CSV
 * @property {(at: number) => string} place The tip's heading at one of its points
 * @property {(x: number, at: number | null) => Reading | null} read `at`: if its own
 *
 * @typedef {Line & Readable} Series
 *
 * @typedef {object} Drawing
 * @property {Series[]} series
 * @property {AxisKind} xKind
 * @property {string} [xName] If its kind does not say it
 * @property {AxisKind} yKind
 * @property {Range} [xRange] In place of the data's
 * @property {Range} [yRange]
 * @property {Scale} [scale] More about a y axis of that kind
 * @property {boolean} [offersBulk] Whether the visitor may fit the bulk of the lines
 * @property {{title: string, x: string, y: string}} [names] Of it and of its axes
 * @property {number} [marker] An x to point out
 * @property {HTMLElement[]} notes
 */

const DIGIT_WIDTH = 6.6; // in pixels, at the size of the axes' labels
const TICK_HEIGHT = 24; // the least room for a label of the y axis
const NAME_WIDTH = 16; // for the name of the y axis
const LEGEND_ITEMS = 5;
const REACH = 4; // in pixels; so far to the side the tip looks for a spike

/** The charts that are painted. @type {Set<Chart>} */
export const paintedCharts = new Set();

/**
 * The first, lowest and highest drawable value in some rows; NaN first if there is none.
 * @param {Numbers[]} rows
 * @param {number[]} indices Where to start and stop
 * @param {number} floor
 */
function drawableValues(rows, [start, stop], floor) {
  let [first, low, high] = [NaN, Infinity, -Infinity];
  for (const values of rows) {
    for (let at = start; at < stop; at++) {
      if (!(values[at] > floor && values[at] < Infinity)) continue;
      if (Number.isNaN(first)) first = values[at];
      if (values[at] < low) low = values[at];
      if (values[at] > high) high = values[at];
    }
  }
  return { first, low, high };
}

/**
 * How far a series reaches, with its name; nothing if it has no drawable value.
 * @param {Series} series
 * @param {AxisKind} kind
 * @param {Axis} [x] Only within it. If it is crossed without a point, those around count
 * @returns {(Extent & {name: string})[]}
 */
export function extentOf({ name, xs, extent, band = [] }, kind, x) {
  let [start, stop] = x ? indicesWithin(xs, x) : [0, xs.length];
  if (start === stop && start > 0 && stop < xs.length)
    [start, stop] = [start - 1, stop + 1];

  const floor = kind === "log" ? 0 : -Infinity;
  const line = drawableValues(extent, [start, stop], floor);
  if (Number.isNaN(line.first)) return [];
  const around = drawableValues(band, [start, stop], floor);
  const bandLow = Math.min(line.low, around.low);
  return [{ name, ...line, bandLow, bandHigh: Math.max(line.high, around.high) }];
}

/**
 * The names of the lines that leave an axis, each with how far it goes. Of one that
 * leaves both ways, that is the end which is further from zero.
 * @param {(Extent & {name: string})[]} lines
 * @param {Axis} axis
 */
function leaving(lines, { range }) {
  return lines.flatMap(({ name, low, high }) => {
    const outside = [];
    if (high > range[1]) outside.push(high);
    if (low < range[0]) outside.push(low);
    outside.sort((a, b) => Math.abs(b) - Math.abs(a));
    return outside.length ? [`${name} to ${numberText(outside[0])}`] : [];
  });
}

/** @param {Tick[]} ticks */
function labelWidth(ticks) {
  return Math.max(0, ...ticks.map((tick) => tick.label.length)) * DIGIT_WIDTH;
}

/**
 * As many ticks as have room for their labels.
 * @param {Axis} x
 * @param {number} width
 */
function roomyTicks(x, width) {
  for (let most = Math.min(Math.max(Math.floor(width / 50), 2), 10); ; most--) {
    const ticks = x.ticks(most);
    if (ticks.length < 2) return ticks;
    const gap = (x.fraction(ticks[1].value) - x.fraction(ticks[0].value)) * width;
    if (gap >= labelWidth(ticks) + 12) return ticks;
    if (most === 2) return ticks.slice(0, 1);
  }
}

/**
 * A grid line with its label.
 * @param {"x" | "y"} side
 * @param {Axis} axis
 * @param {Tick} tick
 */
function tickElement(side, axis, tick) {
  const made = element("div", { class: side }, [element("span", {}, [tick.label])]);
  made.style[side === "x" ? "left" : "bottom"] = `${100 * axis.fraction(tick.value)}%`;
  return made;
}

export class Chart {
  /**
   * @param {string} key Its name in the settings
   * @param {string} title
   * @param {boolean} isLarge
   */
  constructor(key, title, isLarge) {
    this.key = key;
    this.title = title;
    this.xName = "";
    this.legendRoom = isLarge ? 60 : LEGEND_ITEMS;
    /** @type {Series[]} */
    this.series = [];
    /** @type {Frame} */
    this.frame = {
      x: new Axis("step", [0, 1]),
      y: new Axis("linear", [0, 1]),
      width: 0,
      height: 0,
    };
    /** The x axis without a zoom. */
    this.wholeX = this.frame.x;
    /** @type {{room: number, height: number} | null} */
    this.size = null;
    /** Called with the x of a click. @type {(x: number) => void} */
    this.onPick = () => {};

    this.canvas = element("canvas", { width: "0", height: "0" });
    this.grid = element("div", { "aria-hidden": "true" });
    this.spot = element("div", { class: "spot", hidden: "" }, [element("b")]);
    this.selection = element("div", { class: "selection", hidden: "" });
    this.tip = element("div", { class: "tip", role: "status", hidden: "" });
    const label = `${title}. Arrows read values, plus and minus zoom.`;
    const attributes = {
      class: "axes",
      tabindex: "0",
      role: "application",
      "aria-label": label,
    };
    this.axes = element("div", attributes, [
      this.grid,
      this.canvas,
      this.spot,
      this.selection,
    ]);
    this.heading = element("h3", { hidden: "" });
    this.legend = element("div", { class: "legend" });
    this.notes = element("div");
    this.root = element("div", { class: "chart" }, [
      this.heading,
      this.axes,
      this.tip,
      this.legend,
      this.notes,
    ]);

    this.resetButton = button("Reset zoom", () => this.resetZoom(), { hidden: "" });
    this.fitButton = this.fitSwitch("Fit all", "all", "bulk");
    this.bulkButton = this.fitSwitch("Fit bulk", "bulk", "all");
    this.tools = [this.resetButton, this.fitButton, this.bulkButton];
    followInput(this);
  }

  /**
   * A button that turns one way of fitting on or off, and the other off.
   * @param {string} text
   * @param {string} way
   * @param {string} other
   */
  fitSwitch(text, way, other) {
    const toggle = () => {
      turn(`${other}:${this.key}`, false);
      turn(`${way}:${this.key}`, !isOn(`${way}:${this.key}`));
    };
    return button(text, toggle, { hidden: "" });
  }

  /**
   * A zoom holds for one kind of axis, and along another scalar only for that.
   * @param {"x" | "y"} side
   * @param {AxisKind} kind
   */
  zoomName(side, kind = this.frame[side].kind) {
    const along = side === "x" && kind === "linear" ? this.xName : kind;
    return `${side}.${along}:${this.key}`;
  }

  /**
   * Zoom in on a part of the axes as they are now, before either changes the other.
   * @param {("x" | "y")[]} sides
   * @param {{x: number, y: number}} from In fractions of the axes
   * @param {{x: number, y: number}} to
   */
  zoomIn(sides, from, to) {
    const { frame } = this;
    for (const side of sides) {
      const ends = [from[side], to[side]].map((end) => frame[side].value(end));
      this.zoomTo(side, rangeOf(ends));
    }
  }

  /**
   * Widen or narrow the x axis, but no further than the data.
   * @param {number} factor
   * @param {number} centre The fraction of the axis that stays where it is
   */
  zoomBy(factor, centre) {
    const { x } = this.frame;
    const [first, last] = this.wholeX.range;
    const low = Math.max(x.value(centre - centre * factor), first);
    const high = Math.min(x.value(centre + (1 - centre) * factor), last);
    if (low === first && high === last) this.resetZoom();
    else this.zoomTo("x", [low, high]);
  }

  /**
   * @param {"x" | "y"} side
   * @param {Range} range
   */
  zoomTo(side, range) {
    const axis = this.frame[side];
    const isWideEnough = axis.kind !== "step" || range[1] - range[0] >= 1;
    if (!isDivisible(range) || !isWideEnough) return;

    const spare = Math.log10(Math.max(...range.map(Math.abs)) / (range[1] - range[0]));
    const digits = 4 + Math.max(Math.ceil(spare), 0);
    change(
      this.zoomName(side),
      range.map((end) => Number(end.toPrecision(digits))).join("~"),
    );
  }

  resetZoom() {
    if (document.activeElement === this.resetButton)
      this.axes.focus({ preventScroll: true });
    change(this.zoomName("x"), "");
    change(this.zoomName("y"), "");
  }

  /** @param {Drawing} drawing */
  show(drawing) {
    const { series, xKind, yKind } = drawing;
    this.xName = drawing.xName ?? drawing.names?.x ?? xKind;
    const xZoom = parsedRange(setting(this.zoomName("x", xKind)), xKind);
    const yZoom = parsedRange(setting(this.zoomName("y", yKind)), yKind);
    const ends = series.flatMap(({ xs }) => [xs[0], xs[xs.length - 1]]);
    const whole = drawing.xRange ?? rangeOf(ends.length ? ends : [0]);
    this.wholeX = new Axis(xKind, whole);
    const x = xZoom ? new Axis(xKind, xZoom) : this.wholeX;
    const { y, leavers, isEmpty } = this.fitY(drawing, x, yZoom);

    this.series = series;
    this.resetButton.hidden = !xZoom && !yZoom;
    this.hideTip();
    fill(this.legend, legendItems(series, this.legendRoom));
    const notes = [...drawing.notes];
    if (leavers.length) notes.unshift(noteOfNames("Off the chart:", leavers));
    fill(this.notes, notes);

    this.layOut(x, y, isEmpty, drawing.names ? NAME_WIDTH : 0);
    if (drawing.names) this.showNames(drawing.names);
    if (drawing.marker !== undefined) this.mark(drawing.marker);
    this.repaint();
  }

  /**
   * Choose the y axis, and name who leaves it.
   * @param {Drawing} drawing
   * @param {Axis} x
   * @param {Range} [zoom]
   */
  fitY({ series, yKind, yRange, scale = plainScale(yKind), offersBulk }, x, zoom) {
    const lines = series.flatMap((each) => extentOf(each, yKind, x));
    const isEmpty = !lines.length;
    const exactly = (/** @type {Range} */ range) =>
      new Axis(yKind, range, scale.linear);
    const around = (/** @type {Range} */ range) =>
      exactly(isEmpty ? [1, 10] : range).padded();

    const usual = yRange ? exactly(yRange) : around(fittedRange(lines, scale.limit));
    const bulk = around(bulkRange(lines));
    const fitsAll = isOn(`all:${this.key}`);
    const fitsBulk = Boolean(offersBulk) && isOn(`bulk:${this.key}`);
    const hasOutliers = Boolean(offersBulk) && leaving(lines, bulk).length > 0;
    this.fitButton.hidden = Boolean(zoom) || !leaving(lines, usual).length;
    this.fitButton.ariaPressed = String(fitsAll);
    this.bulkButton.hidden = Boolean(zoom) || !(fitsBulk || hasOutliers);
    this.bulkButton.ariaPressed = String(fitsBulk);

    let y = usual;
    if (zoom) y = exactly(zoom);
    else if (fitsBulk) y = bulk;
    else if (fitsAll) y = around(fittedRange(lines, Infinity));
    return { y, leavers: leaving(lines, y), isEmpty };
  }

  /**
   * Make room for the labels, and put them there.
   * @param {Axis} x
   * @param {Axis} y
   * @param {boolean} isEmpty
   * @param {number} margin To keep free on the left
   */
  layOut(x, y, isEmpty, margin) {
    const { room, height } = (this.size ??= this.measure());
    const yTicks = isEmpty
      ? []
      : y.ticks(Math.min(Math.floor(height / TICK_HEIGHT), 10));
    const overhang = labelWidth(x.ticks(4)) / 2;
    const left = margin + Math.max(labelWidth(yTicks) + 8, overhang, 28);
    const right = Math.max(overhang - 6, 8);
    const width = room - left - right;
    const xTicks = this.series.length ? roomyTicks(x, width) : [];

    this.frame = { x, y, width, height };
    this.axes.style.marginInline = `${left}px ${right}px`;
    this.axes.style.setProperty("--margin", `${left}px`);
    fill(this.grid, [
      ...yTicks.map((tick) => tickElement("y", y, tick)),
      ...xTicks.map((tick) => tickElement("x", x, tick)),
    ]);
    const why = this.series.length
      ? "Nothing to draw"
      : "No run that is shown has this";
    if (isEmpty) this.grid.append(element("p", { class: "note empty" }, [why]));
  }

  /** To ask makes the browser lay out the page, so the answer is kept in `size`. */
  measure() {
    const room = this.root.clientWidth;
    this.axes.style.setProperty("--width", `${room}px`);
    return { room, height: this.axes.clientHeight };
  }

  /** @param {number} x */
  mark(x) {
    const fraction = this.frame.x.fraction(x);
    const marker = element("div", { class: "marker" });
    marker.style.left = `${100 * fraction}%`;
    if (fraction >= 0 && fraction <= 1) this.grid.append(marker);
  }

  /** @param {NonNullable<Drawing["names"]>} names */
  showNames({ title, x, y }) {
    this.heading.textContent = title;
    this.heading.hidden = !title;
    this.grid.append(
      element("p", { class: "x-name" }, [x]),
      element("p", { class: "y-name" }, [y]),
    );
  }

  /** @param {number | null} pen The one to bring to the fore */
  repaint(pen = null) {
    paint(
      this.canvas,
      this.frame,
      this.series,
      this.series.filter((s) => s.pen.id === pen),
    );
    paintedCharts.add(this);
  }

  /** Give back the memory of a chart that is out of sight. */
  rest() {
    this.canvas.width = this.canvas.height = 0;
    this.series = [];
    this.size = null;
    paintedCharts.delete(this);
  }

  /**
   * The visible point that is closest to a place; sideways counts most.
   * @param {number} left In pixels
   * @param {number | null} top Null if any height will do
   */
  nearest(left, top) {
    const { frame } = this;
    const around = [left - REACH, left + REACH].map((at) =>
      frame.x.value(at / frame.width),
    );
    let found = null;
    let least = Infinity;
    for (const series of this.series) {
      const [first, last] = indicesWithin(series.xs, frame.x);
      const stop = Math.min(firstAtOrAfter(series.xs, around[1]) + 1, last);
      // Several points may share the x before the place.
      const before = series.xs[Math.max(firstAtOrAfter(series.xs, around[0]) - 1, 0)];
      for (
        let at = Math.max(firstAtOrAfter(series.xs, before), first);
        at < stop;
        at++
      ) {
        const rises = series.extent.map((ys) =>
          Math.abs(yPixel(frame, ys[at]) - (top ?? 0)),
        );
        const rise = top === null ? 0 : Math.min(...rises, frame.height);
        const distance = Math.hypot(4 * (xPixel(frame, series.xs[at]) - left), rise);
        if (distance < least) [found, least] = [{ series, at }, distance];
      }
    }
    return found;
  }

  /** @param {{series: Series, at: number} | null} point */
  showTip(point) {
    if (!point) return;
    const { series, at } = point;
    const left = xPixel(this.frame, series.xs[at]);
    const top = yPixel(this.frame, series.extent[0][at]);
    const isInside = top >= 0 && top <= this.frame.height;
    this.spot.style.left = `${left}px`;
    this.spot.style.setProperty("--top", `${top}px`);
    this.spot.style.setProperty("--colour", series.pen.colour);
    this.spot.classList.toggle("outside", !isInside);

    fill(this.tip, tipContent(this.series, series, at));
    this.tip.hidden = this.spot.hidden = false;
    const box = this.axes.getBoundingClientRect();
    placeTip(this.tip, box, box.left + left);
  }

  hideTip() {
    this.tip.hidden = this.spot.hidden = true;
  }
}
