// ==== Runs: which are shown, how they are grouped, and their colours ====

import { filterWords, passes, runMatches } from "./filters.js";
import { penNumber } from "./inks.js";
import { logs } from "./logs.js";
import { settingList } from "./view.js";

/**
 * @import {Pen} from "./inks.js"
 * @import {Hparam} from "./logs.js"
 *
 * @typedef {{name: string, trials: number[]}} Group
 */

/** For each run, whether it passes the filter. In groups, a link is not one more. */
export function listedRuns() {
  const words = filterWords("runs");
  const isGrouped = groupingHparams().length > 0;
  return logs.runs.map(({ trial }, run) => {
    if (isGrouped && logs.trials[trial].isAlias) return false;
    return passes(words, (word) => runMatches(run, word));
  });
}

/** For each run, whether it passes the filter and is ticked. */
export function shownRuns() {
  const hidden = new Set(settingList("hide"));
  return listedRuns().map(
    (isListed, run) => isListed && !hidden.has(logs.runs[run].name),
  );
}

/**
 * Keep what belongs to runs that are shown.
 * @template {{run: number}} Item
 * @param {Item[]} items
 */
export function ofShownRuns(items) {
  const shown = shownRuns();
  return items.filter((item) => shown[item.run]);
}

/** The trials of which a run is shown. */
export function shownTrials() {
  const shown = shownRuns();
  return new Set(logs.runs.filter((_, run) => shown[run]).map((run) => run.trial));
}

/**
 * The indices of those that have any. One with none does not make a group's differ.
 * @param {{index: number}[]} trials
 */
export function trialsWithHparams(trials) {
  const logged = logs.hparams.filter(({ name }) => name !== logs.namePattern);
  return trials
    .map(({ index }) => index)
    .filter((index) => logged.some(({ exact }) => exact[index] !== null));
}

/** The hparams to group by, in the order in which they were chosen. */
export function groupingHparams() {
  return settingList("group").flatMap((name) =>
    logs.hparams.filter((h) => h.name === name),
  );
}

/**
 * @param {Hparam} hparam
 * @param {number} trial
 */
function groupWord(hparam, trial) {
  const value = hparam.exact[trial] ?? "(none)";
  return hparam.name === logs.namePattern ? value : `${hparam.name}=${value}`;
}

/**
 * All groups, shown or not; without grouping, each trial is one.
 * @returns {Group[]}
 */
export function allGroups() {
  const hparams = groupingHparams();
  if (!hparams.length)
    return logs.trials.map(({ name }, trial) => ({ name, trials: [trial] }));

  /**
   * @param {number} a
   * @param {number} b
   */
  const byNames = (a, b) =>
    hparams.map((h) => h.groupRanks[a] - h.groupRanks[b]).find(Boolean) ?? 0;

  /** @type {Map<string, number[]>} */
  const members = new Map();
  for (const trial of [...logs.trials.keys()].sort(byNames)) {
    const name = hparams.map((hparam) => groupWord(hparam, trial)).join(", ");
    members.set(name, [...(members.get(name) ?? []), trial]);
  }
  return [...members].map(([name, trials]) => ({ name, trials }));
}

/**
 * For each run, the line that it is part of: its own, or that of its group and part.
 * @returns {{name: string, pen: Pen, trials: number[]}[]}
 */
export function linesOfRuns() {
  const lines = logs.runs.map(({ name, trial }, run) => ({
    name,
    pen: penNumber(run),
    trials: [trial],
  }));
  if (!groupingHparams().length) return lines;

  /** @type {Map<string, Pen>} */
  const pens = new Map();
  for (const group of allGroups()) {
    for (const [run, { trial, part }] of logs.runs.entries()) {
      if (!group.trials.includes(trial)) continue;
      const name = part ? `${group.name}/${part}` : group.name;
      const pen = pens.get(name) ?? penNumber(pens.size);
      pens.set(name, pen);
      lines[run] = { name, pen, trials: group.trials };
    }
  }
  return lines;
}
