// ==== Tabulated: the table as it is shown, for a picture or for CSV ====

import { tablePicture } from "./snapshots.js";

/**
 * @import {CsvCell, Saveable} from "./saving.js"
 * @import {Row} from "./rows.js"
 * @import {Cell, TableColumn} from "./columns.js"
 *
 * @typedef {object} ShownTable
 * @property {TableColumn[]} columns
 * @property {Row[]} rows In their order
 * @property {string} method How the numbers were summed up
 */

/**
 * A row's name is without its badges, which the notes explain.
 * @param {Cell} cell
 */
function cellText({ content }) {
  if (typeof content === "string") return content;
  const name = content instanceof Element ? content.querySelector(".run") : null;
  return (name ?? content).textContent ?? "";
}

/**
 * Every digit, and a column for each detail that any cell has.
 * @param {ShownTable} table
 * @returns {CsvCell[][]}
 */
function tableRows({ columns, rows }) {
  const names = columns.map(({ name }) => name);
  const downwards = columns.flatMap(({ name, kind, cell }) => {
    const isTaken = kind === "hparam" && names.indexOf(name) < names.lastIndexOf(name);
    const cells = rows.map(cell);
    const details = new Set(cells.flatMap(({ details }) => Object.keys(details ?? {})));
    return [
      [
        isTaken ? `${name} (hparam)` : name,
        ...cells.map((c) => c.exact ?? cellText(c)),
      ],
      ...[...details].map((detail) => [
        `${name} ${detail}`,
        ...cells.map((each) => each.details?.[detail] ?? null),
      ]),
    ];
  });
  return [null, ...rows].map((_, at) => downwards.map((column) => column[at]));
}

/**
 * @param {() => ShownTable} shown
 * @param {() => string[]} notes
 * @returns {Saveable}
 */
export function saveableTable(shown, notes) {
  function picture() {
    const { columns, rows, method } = shown();
    const texts = columns.map(({ name, isNumeric, cell }) => ({
      isNumeric,
      texts: [name, ...rows.map(cell).map(cellText)],
    }));
    return tablePicture(texts, [...new Set([method, ...notes()])]);
  }
  return { name: () => shown().method, picture, rows: () => tableRows(shown()) };
}
