// ==== Panel: the contents, and the list of runs ====

import { button, element, fill, note, someOf } from "./elements.js";
import { searchField } from "./fields.js";
import { filterAdvice, tagFilter } from "./filters.js";
import { penLabel } from "./inks.js";
import { logs } from "./logs.js";
import { wholeText } from "./number_text.js";
import { scrollAndStay } from "./places.js";
import { linesOfRuns, listedRuns, shownRuns } from "./runs.js";
import { spreadMenu } from "./spreads.js";
import { changeList, resetView, settingList, watch } from "./view.js";

/**
 * @import {Fold} from "./cards.js"
 * @import {Child} from "./elements.js"
 * @typedef {{title: string, root: HTMLElement, folds: Fold[]}} Section
 */

const FOLDS_IN_CONTENTS = 6;
const narrow = matchMedia("(max-width: 999px)"); // as in layout.css

/**
 * Scroll to a part of the page, and take the focus along.
 * @param {HTMLElement} part
 * @param {HTMLDetailsElement} panel
 */
function jumpTo(part, panel) {
  if (narrow.matches) panel.open = false;
  const heading = /** @type {HTMLElement} */ (part.querySelector("h2, summary"));
  if (part instanceof HTMLDetailsElement && !part.open) heading.click();
  scrollAndStay(part);
  heading.focus({ preventScroll: true });
}

/**
 * A section's line of the contents; none if the filter leaves nothing of it.
 * @param {Section} section
 * @param {HTMLDetailsElement} panel
 */
function contentsItem({ title, root, folds }, panel) {
  const wanted = tagFilter();
  const countIn = (/** @type {Fold} */ fold) =>
    fold.topics.filter(({ tag }) => wanted(tag)).length;
  const count = folds.reduce((sum, fold) => sum + countIn(fold), 0);
  if (folds.length && !count) return [];

  const link = button(title, () => jumpTo(root, panel));
  if (count) link.append(" ", element("small", {}, [wholeText(count)]));
  const found =
    folds.length > 1 ? folds.filter((fold) => fold.prefix && countIn(fold)) : [];
  const links = someOf(title, found, found.slice(0, FOLDS_IN_CONTENTS), (fold) =>
    button(fold.prefix, () => jumpTo(fold.root, panel), { class: "link" }),
  );
  return [element("li", {}, [link, element("div", {}, links)])];
}

/**
 * @param {Section[]} sections
 * @param {HTMLDetailsElement} panel
 */
function contents(sections, panel) {
  const list = element("ul");
  watch(() =>
    fill(
      list,
      sections.flatMap((section) => contentsItem(section, panel)),
    ),
  );
  const filter = searchField("tags", "Filter tags", "Filter tags: a|b -c");
  return element("nav", { "aria-label": "Contents" }, [filter, list]);
}

/**
 * A box that puts names on a list of the settings, or takes them off.
 * @param {string} list
 * @param {string[]} names
 * @param {boolean} ticksListed
 */
function listBox(list, names, ticksListed) {
  const box = element("input", { type: "checkbox" });
  box.addEventListener("change", () =>
    changeList(list, names, box.checked === ticksListed),
  );
  return box;
}

function groupChoice() {
  const names = logs.hparams
    .filter((hparam) => hparam.differs || settingList("group").includes(hparam.name))
    .map((hparam) => hparam.name);
  const boxes = names.map((name) => listBox("group", [name], true));
  const summary = element("summary");
  const spreads = spreadMenu();
  watch(() => {
    const chosen = settingList("group").filter((name) => names.includes(name));
    boxes.forEach((box, at) => (box.checked = chosen.includes(names[at])));
    spreads.hidden = !chosen.length;
    summary.textContent = chosen.length
      ? `Grouped by ${chosen.join(", ")}`
      : "Group by";
  });
  const labels = boxes.map((box, at) => element("label", {}, [box, names[at]]));
  return names.length
    ? [element("details", { class: "grouping" }, [summary, ...labels, spreads])]
    : [];
}

function runList() {
  const boxes = logs.runs.map(({ name, trial, part }) => {
    const withSubRuns = logs.runs
      .filter((run) => run.trial === trial)
      .map((run) => run.name);
    return listBox("hide", part ? [name] : withSubRuns, false);
  });
  const labels = boxes.map((box) => element("label", {}, [box, element("span")]));
  const nothing = note([]);
  watch(() => {
    for (const [run, { pen }] of linesOfRuns().entries()) {
      labels[run].lastChild?.replaceWith(penLabel(logs.runs[run].name, pen));
    }
  });
  watch(() => {
    const listed = listedRuns();
    shownRuns().forEach((isShown, run) => (boxes[run].checked = isShown));
    listed.forEach((isListed, run) => (labels[run].hidden = !isListed));
    nothing.textContent = `No run matches. ${filterAdvice()}`;
    nothing.hidden = listed.includes(true);
  });
  return element("div", { class: "runs" }, [...labels, nothing]);
}

/**
 * A button for all runs that pass the filter.
 * @param {string} text
 * @param {boolean} hides
 */
function tickAll(text, hides) {
  function tick() {
    const listed = listedRuns();
    const names = logs.runs.filter((_, run) => listed[run]).map((run) => run.name);
    changeList("hide", names, hides);
  }
  return button(text, tick, { class: "link" });
}

/** "16 of 20" */
function shownCount() {
  const count = element("small");
  watch(() => {
    const shown = shownRuns().filter(Boolean).length;
    const all = wholeText(logs.runs.length);
    count.textContent =
      shown < logs.runs.length ? `${wholeText(shown)} of ${all}` : all;
  });
  return count;
}

/** @returns {Child[]} */
function runControls() {
  if (logs.runs.length < 2) return [];
  const title = element("h2", {}, ["Runs ", shownCount()]);
  const example = logs.hparams.find(
    (h) => h.differs && h.isNumeric && h.name.length < 10,
  );
  const hint = example ? `: ${example.name}<${example.texts.findLast(Boolean)}` : "";
  return [
    element("div", { class: "heading" }, [
      title,
      tickAll("all", false),
      tickAll("none", true),
    ]),
    searchField("runs", "Filter runs", `Filter runs${hint}`),
    note(["a|b for either, -a to leave out"]),
    ...groupChoice(),
    runList(),
  ];
}

/**
 * It stands beside the page; in a narrow window it folds into a bar.
 * @param {Section[]} sections
 */
export function sidePanel(sections) {
  const panel = element("details", { class: "panel" });
  const reset = button("Reset the view", resetView, { class: "link" });
  const body = element("div", {}, [contents(sections, panel), ...runControls(), reset]);
  fill(panel, [element("summary", {}, ["Contents and runs ", shownCount()]), body]);

  const fit = () => (panel.open = !narrow.matches);
  narrow.addEventListener("change", fit);
  fit();
  return panel;
}
