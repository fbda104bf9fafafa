// ==== Remarks: the badges in the table, and the notes under it ====

import { wholeText } from "./axes.js";
import { noteOfNames } from "./chart.js";
import { element } from "./elements.js";
import { logs } from "./logs.js";
import { misfits, trialValue } from "./rows.js";
import { groupingHparams, trialsWithHparams } from "./runs.js";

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
    const more = lacking.length > 1 ? ` and ${wholeText(lacking.length - 1)} more` : "";
    return lacking.length ? [`${logs.trials[index].name} (${lacking[0]}${more})`] : [];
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
  const twins = logs.trials.filter((trial) => trial.isTwin).map(({ name }) => name);
  return [
    ...noteIfAny("Missing from means, where (3/4) is three runs of four", missing),
    ...noteIfAny("Hparams that vary within groups", mixed),
    ...noteIfAny("Counted once, under another name", twins),
  ];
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
    ...noteIfAny("Steps seem to count other things than the best's", unfit),
    ...(groupingHparams().length ? groupNotes(groups, columns, goal) : []),
  ];
}
