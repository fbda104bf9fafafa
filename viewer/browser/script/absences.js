// ==== Absences: the runs that a card lacks, or shows at another step ====

import { noteOfNames } from "./elements.js";
import { logs } from "./logs.js";
import { counted, wholeText } from "./number_text.js";
import { ofShownRuns, shownTrials } from "./runs.js";

/** By trial. @type {string[] | undefined} */
let families;

/** @param {string} name */
function roleOf(name) {
  return name.slice(name.lastIndexOf("/") + 1);
}

/** The job that each trial seems to be a part of: the twin of charts/absences.py. */
function familiesOfTrials() {
  const names = logs.trials.map(({ name }) => name);
  const known = new Set(names);
  const roles = new Map();
  for (const role of names.map(roleOf)) roles.set(role, (roles.get(role) ?? 0) + 1);

  return names.map((name) => {
    const parts = name.split("/").slice(0, -1);
    const folders = parts.map((_, at) => parts.slice(0, at + 1).join("/"));
    const holder = folders.find((folder) => known.has(folder));
    const recurs = roles.get(roleOf(name)) > 1;
    return holder ?? ((recurs && folders.at(-1)) || name);
  });
}

/**
 * Name the shown trials that have nothing of a tag, in any of their runs; but not the
 * sub-runs that are there for other tags.
 * @param {{run: number}[]} items All that the tag has
 */
export function lackingNotes(items) {
  if (!ofShownRuns(items).length) return []; // which the card says itself
  const having = new Set(items.map(({ run }) => logs.runs[run].trial));
  const family = (families ??= familiesOfTrials());
  const role = (/** @type {number} */ trial) => roleOf(logs.trials[trial].name);
  const jobs = new Set([...having].map((trial) => family[trial]));
  const roles = new Set([...having].map(role));
  const names = [...shownTrials()]
    .filter((trial) => !having.has(trial))
    .filter((trial) => !jobs.has(family[trial]) || roles.has(role(trial)))
    .map((trial) => logs.trials[trial].name);
  const text = `No data in ${counted(names.length, "run")}:`;
  return names.length ? [noteOfNames(text, names)] : [];
}

/**
 * Name the runs that are shown at another step than the chosen one.
 * @param {{run: number, step: string}[]} shown
 * @param {string} chosen
 */
export function otherStepNotes(shown, chosen) {
  const names = shown
    .filter(({ step }) => step !== chosen)
    .map(({ run, step }) => `${logs.runs[run].name} at ${wholeText(step)}`);
  return names.length ? [noteOfNames("At another step:", [...new Set(names)])] : [];
}
