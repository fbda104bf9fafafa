// ==== Table: a row for each trial or group ====

import { drawWhileInSight } from "./cards.js";
import { blurCutNumbers } from "./clipping.js";
import { chosenMetrics, tableColumns } from "./columns.js";
import { breakable, button, element, fill, note, within } from "./elements.js";
import { menu } from "./fields.js";
import { logs } from "./logs.js";
import { ABOUT, counted } from "./number_text.js";
import { compareKeys } from "./numbers.js";
import { tableNotes } from "./remarks.js";
import { chosenGoal, shownRows } from "./rows.js";
import { groupingHparams } from "./runs.js";
import { noteTexts, saveButtons } from "./saving.js";
import { chosenSpread } from "./spreads.js";
import { chosenSumming, summingFields } from "./summing.js";
import { saveableTable } from "./tabulated.js";
import { change, setting, watch } from "./view.js";

/**
 * @import {TableColumn} from "./columns.js"
 * @import {Goal, Row} from "./rows.js"
 */

/**
 * Until a heading is clicked, a goal ranks the rows.
 * @param {Goal | null} goal
 */
function chosenOrder(goal) {
  if (setting("sort"))
    return { id: setting("sort"), sign: setting("order") === "down" ? -1 : 1 };
  if (goal) return { id: `metric:${goal.column}`, sign: goal.isHighest ? -1 : 1 };
  return { id: "", sign: 1 };
}

/**
 * @param {TableColumn} column
 * @param {{id: string, sign: number}} order
 */
function tableHeading({ id, kind, name, isNumeric }, order) {
  const isKey = id === order.id;
  function sortRows() {
    change("order", isKey && order.sign > 0 ? "down" : "");
    change("sort", id);
  }
  const sorter = button("", sortRows, { "data-column": id });
  fill(sorter, [element("small", {}, [kind]), breakable(name)]);
  const heading = element("th", { scope: "col", class: isNumeric ? "number" : "" }, [
    sorter,
  ]);
  if (isKey) heading.ariaSort = order.sign > 0 ? "ascending" : "descending";
  return heading;
}

/**
 * @param {Row} row
 * @param {TableColumn[]} columns
 */
function tableRow(row, columns) {
  const cells = columns.map(({ cell, isNumeric }, at) => {
    const { content, isAlarm } = cell(row);
    const made = at ? element("td") : element("th", { scope: "row" });
    fill(made, [isNumeric ? content : element("div", {}, [content])]);
    made.classList.toggle("number", isNumeric);
    made.classList.toggle("alarm", Boolean(isAlarm));
    return made;
  });
  return element("tr", {}, cells);
}

/**
 * Say how the numbers were summed up, as `compare` does.
 * @param {Goal | null} goal
 */
function tableMethod(goal) {
  let taken = chosenSumming()?.words ?? "last value";
  if (goal) taken = `value at its ${setting("values")} ${goal.column}`;
  const over = groupingHparams().length
    ? `; ${logs.spreads[chosenSpread()]} of n runs`
    : "";
  return `Each run's ${taken}${over}`;
}

function shownTable() {
  const goal = chosenGoal();
  const rows = shownRows();
  const metrics = chosenMetrics(goal);
  const columns = tableColumns(rows, metrics.names, goal);
  const order = chosenOrder(goal);
  const key = columns.find((column) => column.id === order.id);
  /** A goal ranks what is infinite last; a heading sorts it as the number that it is. */
  function keyOf(/** @type {Row} */ row) {
    const number = key ? key.cell(row).key : 0;
    return setting("sort") || Number.isFinite(number) ? number : NaN;
  }
  const keys = new Map(rows.map((row) => [row, keyOf(row)]));
  rows.sort((a, b) => compareKeys(keys.get(a) ?? 0, keys.get(b) ?? 0, order.sign));
  return { goal, rows, metrics, columns, order, method: tableMethod(goal) };
}

/**
 * @param {HTMLElement} scroller
 * @param {HTMLElement} notes
 */
function drawTable(scroller, notes) {
  const { goal, rows, metrics, columns, order, method } = shownTable();
  const focused = scroller.querySelector("button:focus")?.getAttribute("data-column");
  const head = element(
    "tr",
    {},
    columns.map((column) => tableHeading(column, order)),
  );
  const body = element(
    "tbody",
    {},
    rows.map((row) => tableRow(row, columns)),
  );
  fill(scroller, [element("table", {}, [element("thead", {}, [head]), body])]);
  within(head, "button")
    .find((each) => each.dataset.column === focused)
    ?.focus();

  const texts = rows.length ? [] : ["No run is shown."];
  if (metrics.omitted)
    texts.push(`${counted(metrics.omitted, "more scalar")}: find them by tag.`);
  if (body.textContent.includes(ABOUT)) {
    const isMean = ["last", "area"].includes(setting("values"));
    const what = isMean
      ? "Of the means that thinning kept"
      : "The last value that thinning kept before that step";
    texts.push(`${ABOUT} ${what}.`);
  }
  const groups = rows.map((row) => row.members);
  fill(notes, [
    ...(groupingHparams().length ? [note([method])] : []),
    ...tableNotes(groups, metrics.names, goal),
    ...texts.map((text) => note([text])),
  ]);
}

/** The choice of what stands for a curve. */
function tableControls() {
  const mode = menu("values", "Values in the table", [
    ["", "Last values"],
    ["lowest", "At the lowest"],
    ["highest", "At the highest"],
    ["last", "Mean of the last"],
    ["at", "At step"],
    ["area", "Mean over steps"],
  ]);
  const column = menu(
    "best",
    "Scalar to rank by",
    logs.columns.map((name) => [name, name]),
  );
  for (const field of [mode, column])
    field.addEventListener("input", () => change("sort", ""));
  watch(() => (column.hidden = !["lowest", "highest"].includes(setting("values"))));
  return logs.columns.length ? [mode, column, ...summingFields()] : [];
}

export function tableCard() {
  const scroller = element("div", { class: "card scroll" });
  const notes = element("div");
  // Phones hide scroll bars, so nothing else would show that the table goes on.
  const hint = note([]);
  function showEdges() {
    const ways = [];
    if (scroller.scrollHeight > scroller.clientHeight) ways.push("down");
    if (scroller.scrollWidth > scroller.clientWidth) ways.push("sideways");
    hint.textContent = ways.length ? `Scroll ${ways.join(" and ")} for more.` : "";
    blurCutNumbers(scroller);
  }
  addEventListener("resize", showEdges);
  scroller.addEventListener("scroll", () => blurCutNumbers(scroller));

  const root = element("div", { class: "table" }, [scroller, hint, notes]);
  drawWhileInSight(root, () => {
    drawTable(scroller, notes);
    showEdges();
  });
  const saving = saveButtons(
    "Save",
    saveableTable(shownTable, () => noteTexts(notes)),
  );
  return { root, controls: [...tableControls(), saving] };
}
