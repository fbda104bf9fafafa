// ==== Absences: the runs that a card lacks, or shows at another step ====

import { noteOfNames } from "./elements.js";
import { logs } from "./logs.js";
import { counted, wholeText } from "./number_text.js";
import { ofShownRuns, shownTrials } from "./runs.js";

/**
 * Name the shown trials that have nothing of a tag, in any of their runs.
 * @param {{run: number}[]} items All that the tag has
 */
export function lackingNotes(items) {
  if (!ofShownRuns(items).length) return []; // which the card says itself
  const having = new Set(items.map(({ run }) => logs.runs[run].trial));
  const names = [...shownTrials()]
    .filter((trial) => !having.has(trial))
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
