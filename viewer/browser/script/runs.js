// ==== Runs: which are shown, how they are grouped, and their colours ====

import { breakable, element } from "./elements.js";
import { logs } from "./logs.js";
import { choicesOf, filterWords, hasWord, passes, settingList } from "./view.js";

/**
 * @import {Hparam} from "./logs.js"
 *
 * @typedef {object} Pen
 * @property {number} id
 * @property {string} colour
 * @property {number[]} dashes For a canvas
 * @property {string} border The same for CSS
 *
 * @typedef {{name: string, trials: number[]}} Group
 */

export const STROKES = [
  { dashes: [], border: "solid" },
  { dashes: [7, 4], border: "dashed" },
  { dashes: [2, 3], border: "dotted" },
];

/** @type {Record<string, (a: number, b: number) => boolean>} */
const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": isSameNumber,
};

const NUMBER = /\d*\.?\d+(e[-+]?\d+)?/g;
const FLOAT32_ERROR = 1e-7;

/**
 * Whether two numbers are the same, though one may have been kept as a float32.
 * @param {number} a
 * @param {number} b
 */
function isSameNumber(a, b) {
  if (Number.isInteger(a)) return a === b;
  return a === b || Math.abs(a - b) < FLOAT32_ERROR * Math.abs(a);
}

/**
 * Whether a text holds a number, in any spelling: "lr_2e-05" has 0.00002.
 * @param {string} text
 * @param {number} wanted
 */
function hasNumber(text, wanted) {
  const found = text.toLowerCase().match(NUMBER) ?? [];
  return found.some((each) => isSameNumber(Number(each), wanted));
}

/**
 * Take a word such as "lr<0.01" apart. All is undefined if it is no test.
 * @param {string} word
 */
function parsedTest(word) {
  const [, key, sign, wanted] = word.match(/^(.+?)(!=|[<>]=?|=)(.*)$/) ?? [];
  const hparam = logs.hparams.find((each) => each.name.toLowerCase() === key);
  return { key, sign, wanted, hparam };
}

/** Why the filter may have left no run. */
export function filterAdvice() {
  const tests = filterWords("runs").flatMap(choicesOf).map(parsedTest);
  const unknown = tests.find(({ key, hparam }) => key && !hparam);
  if (unknown) return `No hparam is called ${unknown.key}.`;
  return "Try part of a name, a*b, a badge such as NaN, or a test such as seed=0.";
}

/**
 * Whether a word is in some of the texts, by its letters or as a number.
 * @param {string[]} texts
 * @param {string} word
 */
function matchesAny(texts, word) {
  const isNumber = word.match(NUMBER)?.[0] === word;
  if (isNumber && texts.some((text) => hasNumber(text, Number(word)))) return true;
  if (isNumber && word.includes("e-")) return false; // 2e-5 is no part of 1.2e-5
  return texts.some((text) => hasWord(text, word));
}

/**
 * Whether a word of the filter, such as "lr<0.01" or "adam", holds for a run.
 * @param {number} run
 * @param {string} word
 * @returns {boolean}
 */
function runMatches(run, word) {
  const { name, trial } = logs.runs[run];
  const { key, sign, wanted, hparam } = parsedTest(word);
  if (!hparam) {
    const alarms = logs.alarms.filter(
      ({ badge, details }) => badge && details[trial] !== null,
    );
    if (alarms.some(({ badge }) => badge.toLowerCase().split(" ").includes(word)))
      return true;
    const values = logs.hparams
      .filter((h) => h.differs)
      .map((h) => h.exact[trial] ?? "");
    return matchesAny([name, logs.trials[trial].name, ...values], word);
  }

  if (!wanted) return true; // it is still being typed
  if (sign === "!=") return !runMatches(run, `${key}=${wanted}`);
  const value = hparam.exact[trial]?.toLowerCase() ?? "";
  if (sign === "=" && value === wanted) return true;
  return value !== "" && COMPARISONS[sign](Number(value), Number(wanted));
}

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
 * When the colours run out, they come again with dashes.
 * @param {number} id
 * @returns {Pen}
 */
export function penNumber(id) {
  const turn = Math.floor(id / logs.colours.length) % STROKES.length;
  return { id, colour: logs.colours[id % logs.colours.length], ...STROKES[turn] };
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

/**
 * A name after a stroke of its pen.
 * @param {string} name
 * @param {Pen} pen
 */
export function penLabel(name, pen) {
  const stroke = element("i");
  stroke.style.borderTop = `3px ${pen.border} ${pen.colour}`;
  return element("span", { class: "run", "data-pen": String(pen.id) }, [
    stroke,
    breakable(name),
  ]);
}
