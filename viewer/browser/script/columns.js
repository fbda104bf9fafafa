// ==== Columns: which the table has, and what is in their cells ====

import { element } from "./elements.js";
import { tagFilter } from "./filters.js";
import { penLabel } from "./inks.js";
import { logs } from "./logs.js";
import { ABOUT, numberText, wholeText } from "./number_text.js";
import { rangeOf } from "./numbers.js";
import { badges } from "./remarks.js";
import { bestStep, columnDigits, trialValue } from "./rows.js";
import { groupingHparams, linesOfRuns, trialsWithHparams } from "./runs.js";
import { chosenSpread, spread, spreadText } from "./spreads.js";
import { chosenSumming } from "./summing.js";
import { setting } from "./view.js";

/**
 * @import {Child} from "./elements.js"
 * @import {Hparam} from "./logs.js"
 * @import {Goal, Row} from "./rows.js"
 *
 * @typedef {object} Cell
 * @property {Child} content
 * @property {number} key To sort by; NaN is last
 * @property {boolean} [isAlarm]
 * @property {string | number} [exact] For a CSV, in place of the content's text
 * @property {Record<string, string | number>} [details] More columns of a CSV
 *
 * @typedef {object} TableColumn
 * @property {string} id Its name in the settings
 * @property {string} kind
 * @property {string} name
 * @property {boolean} isNumeric
 * @property {(row: Row) => Cell} cell
 */

const STATES = ["open", "finished", "stopped", "failed"];
const PHONE_WIDTH = 600;
const MOST_METRICS = 24; // the tag filter finds the others

/** @type {Cell} */
const BLANK = { content: "", key: NaN };

/** @returns {TableColumn} */
function nameColumn() {
  const lines = linesOfRuns();
  /** @param {Row} row */
  const cell = ({ name, order, members }) => {
    // Keras's trials have no curves of their own, so a row has its first line's pen.
    const drawn = members
      .flatMap(({ curves }) => [...curves.values()])
      .map(({ run }) => run);
    const own = logs.runs.findIndex(({ trial }) => trial === members[0].index);
    const { pen } = lines[drawn.length ? rangeOf(drawn)[0] : own];
    const content = element("span", {}, [penLabel(name, pen), ...badges(members)]);
    return { content, key: order, exact: name };
  };
  const name = groupingHparams().length ? "group" : "run";
  return { id: "run", kind: "", name, isNumeric: false, cell };
}

/**
 * It is blank for a group whose members differ.
 * @param {Hparam} hparam
 * @returns {TableColumn}
 */
function hparamColumn({ name, isNumeric, texts, exact, ranks }) {
  /** @param {Row} row */
  function cell({ members }) {
    const [first, ...others] = trialsWithHparams(members);
    if (first === undefined || others.some((at) => exact[at] !== exact[first]))
      return BLANK;
    const whole = exact[first] ?? "";
    const saved =
      isNumeric && Number.isFinite(parseFloat(whole)) ? Number(whole) : whole;
    return { content: texts[first], key: ranks[first] ?? NaN, exact: saved };
  }
  return { id: `hparam:${name}`, kind: "hparam", name, isNumeric, cell };
}

/**
 * A cell for a run's number or a group's, with the details of `compare --csv`.
 * @param {string} content
 * @param {number[]} values
 * @returns {Cell}
 */
function numberCell(content, values) {
  const kind = chosenSpread();
  const { centre, low, high, reach, count } = spread(values, kind);
  if (!groupingHparams().length) return { content, key: values[0], exact: values[0] };

  /** @type {Record<string, number>} */
  let details = {};
  if (count > 1) details = kind === "std" ? { std: reach } : { low, high };
  return { content, key: centre, exact: centre, details: { ...details, n: count } };
}

/**
 * @param {string} name
 * @param {Goal | null} goal
 * @returns {TableColumn}
 */
function metricColumn(name, goal) {
  const isGrouped = groupingHparams().length > 0;
  const digits = columnDigits([name]);

  /** @param {Row} row */
  function cell(row) {
    const found = row.members.flatMap((trial) => trialValue(trial, name, goal) ?? []);
    if (!found.length) return BLANK;
    const values = found.map((each) => each.value);
    const mark = found.every((each) => each.isExact) ? "" : ABOUT;
    const text = isGrouped
      ? spreadText(values, row.members.length, digits)
      : numberText(values[0], digits);
    const made = numberCell(mark + text, values);
    return mark ? { ...made, details: { ...made.details, approximate: "yes" } } : made;
  }

  let kind = goal ? "at best step" : (chosenSumming()?.words ?? "last");
  if (goal?.column === name) kind = setting("values");
  return { id: `metric:${name}`, kind, name, isNumeric: true, cell };
}

/** @param {Goal} goal */
function bestStepColumn(goal) {
  return plainColumn("best step", ({ members }) => {
    const steps = members.map((trial) => bestStep(trial, goal)).filter(Boolean);
    if (!steps.length) return BLANK;
    const values = steps.map(Number);
    const content =
      members.length > 1 ? spreadText(values, members.length) : wholeText(steps[0]);
    return numberCell(content, values);
  });
}

/**
 * The lowest and the highest of its members' last steps; one if they are the same.
 * @param {Row} row
 */
function lastSteps({ members }) {
  const steps = members.map(({ index }) => logs.trials[index].lastStep).filter(Boolean);
  steps.sort((a, b) => Number(a) - Number(b));
  return [...new Set([...steps.slice(0, 1), ...steps.slice(-1)])];
}

/**
 * As in `compare`, there is no such column until some run has logged an ending.
 * @param {Row} row
 * @returns {Cell}
 */
function stateCell({ members }) {
  if (logs.trials.every(({ state }) => state === "open")) return BLANK;
  const own = members.map(({ index }) => logs.trials[index].state);
  const names = STATES.filter((name) => own.includes(name));
  const counted = names.map(
    (name) => `${wholeText(own.filter((each) => each === name).length)} ${name}`,
  );
  const text = (names.length > 1 ? counted : names).join(", ");
  const key = STATES.findLastIndex((name) => own.includes(name));
  return { content: text, key, isAlarm: own.includes("failed") };
}

/**
 * A bar shows how far each row got, beside the one that got furthest.
 * @param {Row[]} rows
 */
function lastStepColumn(rows) {
  const furthest = Math.max(rangeOf(rows.flatMap(lastSteps).map(Number))[1], 1);
  return plainColumn("last step", (row) => {
    const steps = lastSteps(row);
    if (!steps.length) return BLANK;
    const content = element("span", { class: "reach" }, [
      steps.map(wholeText).join(" to "),
    ]);
    const share = (/** @type {string} */ step) => `${(100 * Number(step)) / furthest}%`;
    content.style.setProperty("--all", share(steps[0]));
    content.style.setProperty("--any", share(steps[steps.length - 1]));
    return {
      content,
      key: Number(steps[0]),
      exact: steps.length > 1 ? steps.join("..") : Number(steps[0]),
    };
  });
}

/**
 * @param {Row} row
 * @returns {Cell}
 */
function ageCell({ members }) {
  const trials = members.map(({ index }) => logs.trials[index]);
  const age = Math.min(...trials.map((trial) => trial.age ?? Infinity));
  const latest = trials.find((trial) => trial.age === age);
  return latest ? { content: latest.ageText, key: age } : BLANK;
}

/**
 * @param {Row} row
 * @returns {Cell}
 */
function badEndCell({ members }) {
  const bad = members.flatMap(({ index }) => logs.trials[index].badEnd ?? []);
  if (!bad.length) return BLANK;
  const { step, column } = bad.reduce((a, b) =>
    Number(b.step) < Number(a.step) ? b : a,
  );
  return {
    content: `${column} from ${wholeText(step)}`,
    key: Number(step),
    isAlarm: true,
  };
}

/**
 * @param {string} name
 * @param {(row: Row) => Cell} cell
 * @returns {TableColumn}
 */
function plainColumn(name, cell, isNumeric = true) {
  return { id: name, kind: "", name, isNumeric, cell };
}

/**
 * The metrics that pass the tag filter, after those that rank the rows.
 * @param {Goal | null} goal
 */
export function chosenMetrics(goal) {
  const found = logs.columnOrder.map((at) => logs.columns[at]).filter(tagFilter());
  const kept = found.slice(0, MOST_METRICS);

  const isKey = (/** @type {string} */ name) => setting("sort") === `metric:${name}`;
  const others = [...kept, ...logs.columns.filter(isKey)];
  const names = [...new Set([...(goal ? [goal.column] : []), ...others])];
  return { names, omitted: found.filter((name) => !names.includes(name)).length };
}

/**
 * The columns that are not blank. Mostly empty hparams come last; on a phone, all.
 * @param {Row[]} rows
 * @param {string[]} metrics
 * @param {Goal | null} goal
 */
export function tableColumns(rows, metrics, goal) {
  const filled = (/** @type {TableColumn} */ column) =>
    rows.filter((row) => column.cell(row).content !== "").length;
  const grouping = groupingHparams();
  const hparams = logs.hparams
    .filter((h) => h.differs && h.name !== logs.namePattern && !grouping.includes(h))
    .map(hparamColumn);
  const leading = hparams.filter(
    (c) => innerWidth > PHONE_WIDTH && 2 * filled(c) > rows.length,
  );
  const size = (/** @type {Row} */ { members }) => ({
    content: String(members.length),
    key: members.length,
  });

  return [
    nameColumn(),
    // The first metric is in sight on a phone.
    ...metrics.slice(0, 1).map((name) => metricColumn(name, goal)),
    ...(grouping.length ? [plainColumn("n", size)] : []),
    ...(goal ? [bestStepColumn(goal)] : []),
    lastStepColumn(rows),
    plainColumn("state", stateCell, false),
    ...leading,
    ...metrics.slice(1).map((name) => metricColumn(name, goal)),
    plainColumn("ends NaN", badEndCell, false),
    { ...plainColumn("age", ageCell), kind: "when made" },
    ...hparams.filter((column) => !leading.includes(column)),
  ].filter((column) => rows.some((row) => column.cell(row).content !== ""));
}
