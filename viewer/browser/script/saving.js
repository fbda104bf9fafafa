// ==== Saving: a chart or the table as a file, a picture or CSV ====

import { button, element, within } from "./elements.js";
import { chartPicture } from "./snapshots.js";

/**
 * @import {Chart} from "./chart.js"
 * @typedef {string | number | null} CsvCell
 *
 * @typedef {object} Saveable
 * @property {() => string} name Of the file, without a suffix. It may hold any text.
 * @property {() => HTMLCanvasElement} picture
 * @property {() => CsvCell[][]} rows
 */

const URL_LIFE = 60e3; // in ms; the browser reads a file after the click has ended
const LONGEST_STEM = 70; // characters, of up to three bytes in a file's name

/**
 * @param {string} name
 * @param {string} suffix
 * @param {Blob} blob
 */
function offerFile(name, suffix, blob) {
  const words = name.match(/[\p{L}\p{N}=-]+/gu) ?? ["chart"];
  const download = `${words.join("_").slice(0, LONGEST_STEM)}.${suffix}`;
  const link = element("a", { download, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFE);
}

/**
 * As in terminal/csv_text.py: text that a spreadsheet would run gets an apostrophe.
 * @param {CsvCell} cell
 */
function csvCell(cell) {
  if (typeof cell !== "string")
    return String(cell ?? "")
      .replace("Infinity", "inf")
      .replace("NaN", "nan");
  const text = /^\s*[=+\-@]/.test(cell) ? `'${cell}` : cell;
  return /[,;"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * One button, which unfolds to the two kinds of file.
 * @param {string} text
 * @param {Saveable} source
 */
export function saveButtons(text, { name, picture, rows }) {
  function savePicture() {
    picture().toBlob((blob) => blob && offerFile(name(), "png", blob));
  }
  function saveCsv() {
    const lines = rows().map((row) => `${row.map(csvCell).join(",")}\n`);
    offerFile(name(), "csv", new Blob(lines, { type: "text/csv" }));
  }
  const kinds = [
    button("as a picture", savePicture, { class: "link", hidden: "" }),
    button("as CSV", saveCsv, { class: "link", hidden: "" }),
  ];
  function unfold() {
    opener.ariaExpanded = String(kinds[0].hidden);
    for (const kind of kinds) kind.hidden = !kind.hidden;
  }
  const opener = button(text, unfold, { class: "link", "aria-expanded": "false" });
  return element("span", { class: "saving" }, [opener, ...kinds]);
}

/**
 * The notes within an element as plain text, with commas between their names.
 * @param {HTMLElement} parent
 */
export function noteTexts(parent) {
  return within(parent, ".note").map((each) =>
    [...each.childNodes]
      .map((part) => {
        const isListed =
          part.previousSibling instanceof Element && part instanceof Element;
        return (isListed ? ", " : "") + part.textContent;
      })
      .join(""),
  );
}

/**
 * The columns of `plot -o FILE.csv`. Low and high are a band's, or else the extremes.
 * @param {Chart} chart
 * @returns {CsvCell[][]}
 */
function chartRows({ series, title, frame }) {
  const unit = frame.x.kind === "time" ? 1000 : 1;
  const rows = series.flatMap(({ name, origin, xs, ys, band, extent, counts }) => {
    const [lows, highs] = band ?? extent.slice(1);
    return Array.from(xs, (x, at) => [
      origin?.owner ?? name,
      origin?.tag ?? title,
      x / unit,
      ys[at],
      ...(highs && !Number.isNaN(highs[at]) ? [lows[at], highs[at]] : [null, null]),
      counts?.[at] ?? 1,
    ]);
  });
  return [["line", "tag", "x", "value", "low", "high", "n"], ...rows];
}

/**
 * @param {Chart[]} charts Of one card
 */
export function chartSaving(charts) {
  return charts.map((chart, at) =>
    saveButtons(charts.length > 1 ? `Save chart ${at + 1}` : "Save", {
      name: () => {
        const isThinned = chart.series.some(({ origin }) => origin?.isThinned);
        return (isThinned ? "thinned " : "") + chart.title;
      },
      picture: () =>
        chartPicture({
          title: chart.title,
          xName: chart.xName,
          frame: chart.frame,
          lines: chart.series,
          notes: noteTexts(chart.notes),
        }),
      rows: () => chartRows(chart),
    }),
  );
}
