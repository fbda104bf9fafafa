// ==== Remarks: the badges in the table, and the notes under it ====

import { element, noteOfNames } from "./elements.js";
import { logs } from "./logs.js";
import { wholeText } from "./number_text.js";
import { rangeOf } from "./numbers.js";
import { misfits, resultSteps, trialValue } from "./rows.js";
import { groupingHparams, trialsWithHparams } from "./runs.js";
import { chosenSpread } from "./spreads.js";
import { chosenSumming } from "./summing.js";

/** @import {Goal, Trial} from "./rows.js" */

/**
 * What marks a row. A group's badge says with how many of its members.
 * @param {Trial[]} members
 */
export function badges(members) {
  return logs.alarms.flatMap(({ badge, title, details }) => {
    const count = members.filter(({ index }) => details[index] !== null).length;
    if (!badge || !count) return [];
    const text = members.length > 1 ? `${count} ${badge}` : badge;
    return [element("small", { class: "flag alarm", title }, [text])];
  });
}

/**
 * @param {string} title
 * @param {string[]} names
 */
function noteIfAny(title, names) {
  return names.length ? [noteOfNames(`${title}:`, names)] : [];
}

/**
 * Some of these notes explain a badge.
 * @param {Trial[]} trials
 */
function alarmNotes(trials) {
  return logs.alarms.flatMap(({ badge, title, details }) => {
    const names = trials
      .filter(({ index }) => details[index] !== null)
      .map(({ index }) => `${logs.trials[index].name} ${details[index]}`.trimEnd());
    const notes = noteIfAny(title, names);
    if (badge)
      notes[0]?.prepend(element("span", { class: "alarm" }, [badge]), " \u00b7 ");
    return notes;
  });
}

/**
 * A trial's name with the first of some columns; nothing if there are none.
 * @param {number} trial
 * @param {string[]} columns
 */
function namedWith(trial, columns) {
  const more = columns.length > 1 ? ` and ${wholeText(columns.length - 1)} more` : "";
  return columns.length ? [`${logs.trials[trial].name} (${columns[0]}${more})`] : [];
}

/**
 * Name each member that has no number where others of its group have one.
 * @param {Trial[]} members
 * @param {string[]} columns
 * @param {Goal | null} goal
 */
function missingMembers(members, columns, goal) {
  const finite = members.map((trial) =>
    columns.filter((name) => Number.isFinite(trialValue(trial, name, goal)?.value)),
  );
  const ofAny = new Set(finite.flat());
  return members.flatMap(({ index }, at) => {
    const lacking = columns.filter((c) => ofAny.has(c) && !finite[at].includes(c));
    return namedWith(index, lacking);
  });
}

/**
 * @param {Trial[][]} groups
 * @param {string[]} columns
 * @param {Goal | null} goal
 */
function groupNotes(groups, columns, goal) {
  const missing = groups.flatMap((members) => missingMembers(members, columns, goal));
  const configured = groups.map(trialsWithHparams);
  const mixed = logs.hparams
    .filter(({ exact }) =>
      configured.some((all) => all.some((at) => exact[at] !== exact[all[0]])),
    )
    .map(({ name }) => name);
  const lone = groups
    .filter((members) => members.length === 1 && chosenSpread() !== "std")
    .map(([{ index }]) => logs.trials[index].name);
  const aliases = logs.trials.filter((trial) => trial.isAlias).map(({ name }) => name);
  return [
    ...noteIfAny("Missing from means, where (3/4) is three runs of four", missing),
    ...noteIfAny("One run has no interval", lone),
    ...noteIfAny("Hparams that vary within groups", mixed),
    ...noteIfAny("Counted once, under another name", aliases),
  ];
}

/**
 * Explain the cells that are not finite, where no scalar's end does.
 * @param {Trial[]} trials
 * @param {string[]} columns
 * @param {Goal | null} goal
 */
function badCellNotes(trials, columns, goal) {
  const names = trials.flatMap((trial) => {
    const bad = columns.filter((name) => {
      const curve = trial.curves.get(name);
      if (!curve?.notFinite || curve.badSince) return false;
      return !Number.isFinite(trialValue(trial, name, goal)?.value ?? 0);
    });
    return namedWith(trial.index, bad);
  });
  return noteIfAny("Cells with a NaN or infinity that was not logged last", names);
}

/**
 * Name the trials in which a scalar starts later than in others, the latest first.
 * @param {Trial[]} trials
 * @param {string[]} columns
 */
function lateStartNotes(trials, columns) {
  /** @type {Map<number, {step: number, column: string}>} */
  const latest = new Map();
  for (const column of columns) {
    const spans = trials.flatMap(({ index, curves }) => {
      const curve = curves.get(column);
      return curve ? [{ index, steps: resultSteps(curve) }] : [];
    });
    const [earliest] = rangeOf(
      spans.flatMap(({ steps: [first, last] }) => (first < last ? [first] : [])),
    );
    for (const { index, steps } of spans) {
      const [step] = steps;
      if (step > earliest && step > (latest.get(index)?.step ?? -Infinity))
        latest.set(index, { step, column });
    }
  }
  const names = [...latest]
    .sort(([, a], [, b]) => b.step - a.step)
    .map(
      ([index, { step, column }]) =>
        `${logs.trials[index].name} from ${wholeText(step)} in ${column}`,
    );
  return noteIfAny("Means that start later than others", names);
}

/**
 * Name the trials that have less to sum up than was asked, or than others have.
 * @param {Trial[]} trials
 * @param {string[]} columns
 */
function summingNotes(trials, columns) {
  const summing = chosenSumming();
  if (!summing) return [];
  if (summing.way === "area") {
    const ends = trials
      .map(({ index }) => logs.trials[index])
      .filter((t) => t.lastStep);
    ends.sort((a, b) => Number(a.lastStep) - Number(b.lastStep));
    const [, longest] = rangeOf(ends.map(({ lastStep }) => Number(lastStep)));
    const names = ends
      .filter(({ lastStep }) => Number(lastStep) < longest)
      .map(({ name, lastStep }) => `${name} to ${wholeText(lastStep)}`);
    return [
      ...noteIfAny(`Means over fewer steps than up to ${wholeText(longest)}`, names),
      ...lateStartNotes(trials, columns),
    ];
  }

  const names = trials.flatMap((trial) => {
    const short = columns.filter((name) => {
      const found = trialValue(trial, name, null);
      return trial.curves.has(name) && (!found || found.isShort);
    });
    return namedWith(trial.index, short);
  });
  const amount = wholeText(summing.amount);
  const title =
    summing.way === "at"
      ? `No value at step ${amount}`
      : `Means of fewer than ${amount} points`;
  return noteIfAny(title, names);
}

/**
 * The notes of `compare`, on the rows and columns that are shown.
 * @param {Trial[][]} groups
 * @param {string[]} columns
 * @param {Goal | null} goal
 */
export function tableNotes(groups, columns, goal) {
  const trials = groups.flat();
  const unfit = goal ? misfits(trials, columns, goal) : [];
  return [
    ...alarmNotes(trials),
    ...badCellNotes(trials, columns, goal),
    ...summingNotes(trials, columns),
    ...noteIfAny("Steps seem to count other things than the best's", unfit),
    ...(groupingHparams().length ? groupNotes(groups, columns, goal) : []),
  ];
}
