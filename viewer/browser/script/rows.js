// ==== Rows: each trial's last, best or summed-up values, as `compare` has them ====

import { lastValue, logs, numbers } from "./logs.js";
import { tellingDigits } from "./number_text.js";
import { compareKeys, lastAtOrBefore, rangeOf } from "./numbers.js";
import { allGroups, shownRuns, shownTrials } from "./runs.js";
import { chosenSpread, spread } from "./spreads.js";
import { chosenSumming, summedMean } from "./summing.js";
import { setting } from "./view.js";

/**
 * @import {Curve} from "./logs.js"
 *
 * @typedef {{value: number, isExact: boolean, isShort?: boolean}} Found
 * @typedef {{column: string, isHighest: boolean}} Goal
 * @typedef {{name: string, order: number, members: Trial[]}} Row
 *
 * @typedef {object} Trial
 * @property {number} index
 * @property {Map<string, Curve>} curves By column; only those of runs that are shown
 * @property {boolean} isShown
 */

/**
 * All trials, shown or not.
 * @returns {Trial[]}
 */
function allTrials() {
  const shown = shownRuns();
  const inView = shownTrials();
  const curves = logs.trials.map(() => new Map());
  for (const curve of logs.scalars.flatMap((scalar) => scalar.curves)) {
    const { trial } = logs.runs[curve.run];
    const isHiddenSubRun = !shown[curve.run] && inView.has(trial);
    if (!isHiddenSubRun) curves[trial].set(logs.columns[curve.column], curve);
  }

  return curves.map((own, index) => ({
    index,
    curves: own,
    isShown: inView.has(index),
  }));
}

/**
 * The first and the last step, but for placeholders.
 * @param {Curve} curve
 */
export function resultSteps(curve) {
  const steps = numbers(curve.steps);
  return [Number(curve.resultsFrom ?? steps[0]), steps[steps.length - 1]];
}

/** @returns {Goal | null} */
export function chosenGoal() {
  const isBest = ["lowest", "highest"].includes(setting("values"));
  if (!isBest || !logs.columns.includes(setting("best"))) return null;
  return { column: setting("best"), isHighest: setting("values") === "highest" };
}

/** @returns {Row[]} */
export function shownRows() {
  const trials = allTrials();
  return allGroups()
    .map(({ name, trials: indices }, order) => {
      const members = indices.map((at) => trials[at]).filter((trial) => trial.isShown);
      return { name, order, members };
    })
    .filter((row) => row.members.length);
}

/**
 * The columns that a goal's best step may not fit, as epochs and batches.
 * @param {Trial[]} trials
 * @param {string[]} columns
 * @param {Goal} goal
 */
export function misfits(trials, columns, goal) {
  /** @param {string} column */
  function end(column) {
    const curves = trials.flatMap((trial) => trial.curves.get(column) ?? []);
    const spans = curves.map(resultSteps).filter(([first, last]) => first < last);
    return rangeOf(spans.map(([, last]) => last))[1];
  }
  return columns.filter((column) => {
    const [low, high] = rangeOf([end(column), end(goal.column)]);
    return low > 0 && high > logs.otherUnit * low;
  });
}

/**
 * "" if no value is finite.
 * @param {Trial} trial
 * @param {Goal} goal
 */
export function bestStep(trial, goal) {
  return trial.curves.get(goal.column)?.best?.[goal.isHighest ? 1 : 0][0] ?? "";
}

/**
 * The last value up to a step. Thinning may have taken it.
 * @param {Curve} curve
 * @param {number} step
 * @returns {Found}
 */
function valueUpTo(curve, step) {
  const steps = numbers(curve.steps);
  const at = lastAtOrBefore(steps, step);
  const kept = numbers(curve.values)[at];
  const isKept = steps[at] === step || at === steps.length - 1;
  if (isKept || !curve.buckets) return { value: kept, isExact: true };

  const { pins } = logs.trials[logs.runs[curve.run].trial];
  const pin = [...numbers(pins)].indexOf(step);
  if (pin < 0) return { value: kept, isExact: false };
  return { value: numbers(curve.buckets.pinned)[pin], isExact: true };
}

/**
 * The last value up to a step; null if the trial ended before.
 * @param {Trial} trial
 * @param {Curve} curve
 * @param {number} step
 */
function valueAt(trial, curve, step) {
  const [start, end] = resultSteps(curve);
  const reached = Math.max(end, Number(logs.trials[trial.index].lastStep));
  return start <= step && step <= reached ? valueUpTo(curve, step) : null;
}

/**
 * A trial's value in a column: its last, that at its best step, or as it is summed up.
 * @param {Trial} trial
 * @param {string} column
 * @param {Goal | null} goal
 * @returns {Found | null}
 */
export function trialValue(trial, column, goal) {
  const curve = trial.curves.get(column);
  if (!curve) return null;
  const summing = chosenSumming();
  if (summing?.way === "at") return valueAt(trial, curve, summing.amount);
  if (summing) return summedMean(curve, summing);

  const last = { value: lastValue(curve), isExact: true };
  if (!goal) return last;
  if (column === goal.column)
    return { ...last, value: curve.best?.[goal.isHighest ? 1 : 0][1] ?? last.value };

  const [start, end] = resultSteps(curve);
  if (start === end) return last; // such as a final test, which holds at any step
  const step = bestStep(trial, goal);
  return step && Number(step) >= start ? valueUpTo(curve, Number(step)) : null;
}

/**
 * @param {Row} row
 * @param {string} column
 */
function rowValue({ members }, column) {
  const goal = chosenGoal();
  const found = members.flatMap((trial) => trialValue(trial, column, goal) ?? []);
  return spread(
    found.map((each) => each.value),
    chosenSpread(),
  ).centre;
}

/**
 * To how many digits a scalar is written, in the table and on its chart alike. One that
 * ranks the rows gets enough to tell them apart.
 * @param {string[]} columns
 */
export function columnDigits(columns) {
  const ranking = columns.filter(
    (name) => name === chosenGoal()?.column || setting("sort") === `metric:${name}`,
  );
  const digits = ranking.map((name) =>
    tellingDigits(shownRows().map((row) => rowValue(row, name))),
  );
  return Math.max(tellingDigits([]), ...digits);
}

/** The trials of the row that is best by the chosen goal; none without one. */
export function leadingTrials() {
  const goal = chosenGoal();
  if (!goal) return [];
  const rows = shownRows().map((row) => ({ row, key: rowValue(row, goal.column) }));
  rows.sort((a, b) => compareKeys(a.key, b.key, goal.isHighest ? -1 : 1));
  return rows[0]?.row.members.map((trial) => trial.index) ?? [];
}
