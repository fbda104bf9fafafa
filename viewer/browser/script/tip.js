// ==== Tip: the values of all lines at one place ====

import { element, note } from "./elements.js";
import { penLabel } from "./inks.js";
import { ABOUT, counted } from "./number_text.js";
import { compareKeys } from "./numbers.js";

/**
 * @import {Series} from "./chart.js"
 *
 * @typedef {object} Reading What a series has at some x
 * @property {number} value To order by
 * @property {Record<string, string>} cells By their column's heading
 * @property {string} [inFull] The logged value, if its cell rounds it
 */

const MOST_ROWS = 20;
const ROWS_AT_EACH_END = 8; // of a longer list; the best is at one end or the other
const NARROW_CHART = 600; // in pixels; a tall tip would hide much of it
const GAP = 14; // in pixels, from the pointer and from the window's edge

/**
 * @param {string} text
 * @param {number} columns
 */
function wideRow(text, columns) {
  const cell = element("td", { class: "note", colspan: String(columns) }, [text]);
  return element("tr", {}, [cell]);
}

/**
 * @param {(Reading & {series: Series})[]} readings In order
 * @param {Series} near
 */
function tipRows(readings, near) {
  const headings = [...new Set(readings.flatMap((each) => Object.keys(each.cells)))];
  const rows = [];
  let skipped = 0;
  for (const [at, { series, cells }] of readings.entries()) {
    const isAtAnEnd = Math.min(at, readings.length - 1 - at) < ROWS_AT_EACH_END;
    if (readings.length > MOST_ROWS && !isAtAnEnd && series !== near) {
      skipped++;
      continue;
    }
    if (skipped) rows.push(wideRow(`${skipped} more in between`, headings.length + 1));
    skipped = 0;

    const name = element("th", {}, [penLabel(series.name, series.pen)]);
    const values = headings.map((heading) => element("td", {}, [cells[heading] ?? ""]));
    rows.push(
      element("tr", series === near ? { class: "near" } : {}, [name, ...values]),
    );
  }
  return { headings, rows };
}

/**
 * What the tip says at one of the points of `near`.
 * @param {Series[]} all
 * @param {Series} near
 * @param {number} at
 */
export function tipContent(all, near, at) {
  const readings = all.flatMap((series) => {
    const found = series.read(near.xs[at], series === near ? at : null);
    return found ? [{ ...found, series }] : [];
  });
  readings.sort((a, b) => compareKeys(a.value, b.value, -1));

  const { headings, rows } = tipRows(readings, near);
  const head = [near.place(at), ...headings].map((text) => element("th", {}, [text]));
  const table = element("table", {}, [
    element("thead", {}, [element("tr", {}, head)]),
    element("tbody", {}, rows),
  ]);

  const notes = [];
  const inFull = readings.find(({ series }) => series === near)?.inFull;
  if (inFull) notes.push(`Logged as ${inFull}`);
  if (table.textContent.includes(ABOUT))
    notes.push(`${ABOUT} between two of its points`);
  const absent = all.length - readings.length;
  if (absent) notes.push(`${counted(absent, "more line")} with no value here`);
  return [table, ...notes.map((text) => note([text]))];
}

/**
 * Put the tip beside a place or its chart; in a narrow window, below or above.
 * @param {HTMLElement} tip
 * @param {DOMRect} chart
 * @param {number} x In the window
 */
export function placeTip(tip, chart, x) {
  const { offsetWidth: width, offsetHeight: height } = tip;
  const lastLeft = document.documentElement.clientWidth - width - GAP / 2;
  const lastTop = innerHeight - height - GAP / 2;

  const sides = [x + GAP, x - GAP - width];
  if (chart.width < NARROW_CHART && height > chart.height)
    sides.unshift(chart.right + GAP, chart.left - 3 * GAP - width);
  let left = sides.find((side) => side >= 0 && side <= lastLeft);
  let top = chart.top;
  if (left === undefined || lastLeft < width) {
    left = Math.min(Math.max(x - width / 2, GAP / 2), lastLeft);
    const below = chart.bottom + 2 * GAP;
    const isRoomier = innerHeight - chart.bottom > chart.top;
    top = below <= lastTop || isRoomier ? below : chart.top - height - GAP / 2;
  }
  tip.style.left = `${left}px`;
  tip.style.top = `${Math.max(Math.min(top, lastTop), 0)}px`;
}
