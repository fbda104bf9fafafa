// ==== Snapshots: a chart or the table as a picture, black on white ====

import { paint } from "./painting.js";

/**
 * @import {Frame, Line} from "./painting.js"
 * @import {Pen} from "./inks.js"
 *
 * @typedef {object} Pictured
 * @property {string} title
 * @property {string} xName
 * @property {Frame} frame
 * @property {(Line & {name: string})[]} lines
 * @property {string[]} notes
 */

const SHEET = { width: 760, plot: 400, margin: 16, row: 18, key: 30 }; // in CSS pixels
const SHEET_FONT = "13px Helvetica, Arial, sans-serif";
const SHEET_SCALE = 2;
const LONGEST_SIDE = 16000; // of a canvas, in pixels; some browsers allow no more
const WIDEST_CELL = 320;

/** A picture whose size is known only when all has been put on it. */
class Sheet {
  constructor() {
    this.canvas = document.createElement("canvas");
    this.pad = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.pad.font = SHEET_FONT;
    /** @type {(() => void)[]} */
    this.marks = [];
  }

  /** @param {string} text */
  widthOf(text) {
    return this.pad.measureText(text).width;
  }

  /**
   * Break a text after separators; a word that is too long, anywhere.
   * @param {string} text
   * @param {number} room
   */
  wrapped(text, room) {
    const lines = [""];
    for (const word of text.split(/(?<=[ /_])/)) {
      for (const piece of this.widthOf(word) <= room ? [word] : word) {
        if (this.widthOf(lines[lines.length - 1] + piece) > room) lines.push("");
        lines[lines.length - 1] += piece;
      }
    }
    return lines;
  }

  /**
   * Write lines from `top` on, and return where they end.
   * @param {string[]} lines
   * @param {number} x
   * @param {number} top
   * @param {CanvasTextAlign} align
   */
  write(lines, x, top, align = "left", colour = "#000") {
    this.marks.push(() => {
      Object.assign(this.pad, { textAlign: align, fillStyle: colour });
      lines.forEach((line, at) =>
        this.pad.fillText(line, x, top + (at + 0.5) * SHEET.row),
      );
    });
    return top + lines.length * SHEET.row;
  }

  /**
   * @param {number[]} ends x and y of both
   * @param {Pick<Pen, "colour" | "dashes">} pen
   */
  rule([x0, y0, x1, y1], { colour, dashes }, lineWidth = 1) {
    this.marks.push(() => {
      Object.assign(this.pad, { strokeStyle: colour, lineWidth });
      this.pad.setLineDash(dashes);
      this.pad.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
    });
  }

  /**
   * Put notes at the foot, and paint all.
   * @param {number} width
   * @param {number} top
   * @param {string[]} notes
   */
  finished(width, top, notes) {
    const lines = notes.flatMap((text) => this.wrapped(text, width - 2 * SHEET.margin));
    const height =
      this.write(lines, SHEET.margin, top + 6, "left", "#555") + SHEET.margin;
    const scale = Math.min(SHEET_SCALE, LONGEST_SIDE / Math.max(width, height));
    Object.assign(this.canvas, { width: width * scale, height: height * scale });
    this.pad.scale(scale, scale);
    Object.assign(this.pad, {
      font: SHEET_FONT,
      textBaseline: "middle",
      fillStyle: "#fff",
    });
    this.pad.fillRect(0, 0, width, height);
    for (const mark of this.marks) mark();
    return this.canvas;
  }
}

const BLACK_RULE = { colour: "#000", dashes: [] };
const PALE_RULE = { colour: "#e4e4e4", dashes: [] };

/**
 * Name every line, in as many columns as fit. Return where that ends.
 * @param {Sheet} sheet
 * @param {Pictured["lines"]} lines
 * @param {number} start
 */
function writeLegend(sheet, lines, start) {
  const room = SHEET.width - 2 * SHEET.margin;
  const widest = Math.max(0, ...lines.map(({ name }) => sheet.widthOf(name)));
  const across = Math.max(Math.floor(room / (widest + SHEET.key + SHEET.margin)), 1);
  let [top, bottom] = [start, start];
  for (const [at, { name, pen }] of lines.entries()) {
    if (at % across === 0) top = bottom;
    const left = SHEET.margin + ((at % across) * room) / across;
    const middle = top + SHEET.row / 2;
    sheet.rule([left, middle, left + SHEET.key - 6, middle], pen, 2);
    const text = sheet.wrapped(name, room / across - SHEET.key);
    bottom = Math.max(bottom, sheet.write(text, left + SHEET.key, top));
  }
  return bottom;
}

/**
 * A chart with the ranges that are in view, at one size whatever the window's is.
 * @param {Pictured} chart
 */
export function chartPicture({ title, xName, frame: { x, y }, lines, notes }) {
  const sheet = new Sheet();
  const { margin, row, plot: height } = SHEET;
  const room = SHEET.width - 2 * margin;
  const top = sheet.write(sheet.wrapped(title, room), margin, margin) + row;
  const bottom = top + height;

  const [xTicks, yTicks] = [x.ticks(6), y.ticks(8)];
  const labels = [...xTicks, ...yTicks].map(({ label }) => sheet.widthOf(label));
  const left = margin + Math.ceil(Math.max(0, ...labels)) + 8;
  const right = SHEET.width - left / 2 - margin;
  const width = right - left;
  for (const { value, label } of yTicks) {
    const level = bottom - y.fraction(value) * height;
    sheet.rule([left, level, right, level], PALE_RULE);
    sheet.write([label], left - 8, level - row / 2, "right");
  }
  for (const { value, label } of xTicks) {
    const place = left + x.fraction(value) * width;
    sheet.rule([place, top, place, bottom], PALE_RULE);
    sheet.write([label], place, bottom + 4, "center");
  }
  sheet.rule([left, top, left, bottom], BLACK_RULE);
  sheet.rule([left, bottom, right, bottom], BLACK_RULE);

  const curves = document.createElement("canvas");
  paint(curves, { x, y, width, height }, lines, [], SHEET_SCALE);
  const wide = curves.width / SHEET_SCALE; // with a rim on both sides
  sheet.marks.push(() =>
    sheet.pad.drawImage(curves, left - (wide - width) / 2, top, wide, height),
  );

  const name = sheet.wrapped(xName, width);
  const below = sheet.write(name, left + width / 2, bottom + row + 6, "center");
  return sheet.finished(SHEET.width, writeLegend(sheet, lines, below + 6), notes);
}

/**
 * @param {{texts: string[], isNumeric: boolean}[]} columns Each from its heading down
 * @param {string[]} notes
 */
export function tablePicture(columns, notes) {
  const sheet = new Sheet();
  const { margin } = SHEET;
  const edges = [margin];
  for (const { texts } of columns) {
    const widest = Math.max(...texts.map((text) => sheet.widthOf(text)));
    edges.push(edges[edges.length - 1] + Math.min(widest + 1, WIDEST_CELL) + margin);
  }
  const width = Math.max(edges[edges.length - 1], SHEET.width / 2);

  let top = margin;
  for (const row of columns[0].texts.keys()) {
    const bottoms = columns.map(({ texts, isNumeric }, at) => {
      const lines = sheet.wrapped(texts[row], WIDEST_CELL);
      if (isNumeric) return sheet.write(lines, edges[at + 1] - margin, top, "right");
      return sheet.write(lines, edges[at], top);
    });
    top = Math.max(...bottoms) + 6;
    sheet.rule(
      [margin, top - 3, width - margin, top - 3],
      row ? PALE_RULE : BLACK_RULE,
    );
  }
  return sheet.finished(width, top, notes);
}
