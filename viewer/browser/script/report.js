// ==== Report: the viewer takes the place of the plain page ====

import { axisMenu } from "./along.js";
import { foldsOf, setInSight } from "./cards.js";
import { paintedCharts } from "./chart.js";
import { button, element, fill, note, required, within } from "./elements.js";
import { followEnlarged } from "./enlarged.js";
import { bound } from "./fields.js";
import { tagFilter } from "./filters.js";
import { histogramContent } from "./histograms.js";
import { loadLogs, logs } from "./logs.js";
import { mediaContent, playOneAtATime } from "./media.js";
import { offerOverlays } from "./overlays.js";
import { sidePanel } from "./panel.js";
import { followPlace } from "./places.js";
import { prContent } from "./precision.js";
import { keepReloading } from "./reloading.js";
import { scalarContent, smoothing } from "./scalars.js";
import { tableCard } from "./table.js";
import { followFragment, watch } from "./view.js";

/**
 * @import {Topic} from "./cards.js"
 * @import {Child} from "./elements.js"
 * @import {Section} from "./panel.js"
 */

const SCALAR_HINT =
  "Drag to zoom; enlarge to save. " +
  "Where points crowd, the line is their mean, shaded to the extremes.";
const HISTOGRAM_HINT =
  "The median and the extremes; for up to three runs also the middle 38%, 68% and 87%.";

/**
 * @param {string} title
 * @param {Child[]} controls
 * @param {Child[]} body
 */
function sectionRoot(title, controls, body) {
  const heading = element("h2", { tabindex: "-1" }, [title]);
  const bar = element("div", { class: "heading" }, [heading, ...controls]);
  return element("section", { "aria-label": title }, [bar, ...body]);
}

/**
 * @param {string} title
 * @param {string} kind
 * @param {Topic[]} topics
 * @returns {Section[]}
 */
function cardSection(
  title,
  kind,
  topics,
  hint = "",
  controls = /** @type {Child[]} */ ([]),
) {
  if (!topics.length) return [];
  const folds = foldsOf(kind, topics);
  const body = element(
    "div",
    { class: `folds of-${kind}` },
    folds.map((fold) => fold.root),
  );
  const root = sectionRoot(title, controls, [...(hint ? [note([hint])] : []), body]);
  watch(() => (root.hidden = !topics.map((topic) => topic.tag).some(tagFilter())));
  return [{ title, root, folds }];
}

function scalarControls() {
  const range = { type: "range", min: "0", max: "0.99", step: "0.01" };
  const slider = bound(
    element("input", { ...range, "aria-label": "Smoothing" }),
    "smooth",
  );
  const weight = element("output");
  watch(() => (weight.textContent = smoothing() ? String(smoothing()) : "off"));
  return [
    element("label", { class: "smoothing" }, ["Smoothing", slider, weight]),
    axisMenu(),
  ];
}

/**
 * @param {HTMLElement} plain
 * @returns {Section[]}
 */
function overviewSection(plain) {
  const hasTable =
    logs.columns.length > 0 || logs.hparams.some((hparam) => hparam.differs);
  const table = hasTable ? tableCard() : null;
  const body = [...(table ? [table.root] : []), ...within(plain, ".beside-table")];
  if (!body.length) return [];
  return [
    {
      title: "Overview",
      root: sectionRoot("Overview", table?.controls ?? [], body),
      folds: [],
    },
  ];
}

/** @returns {Section[]} */
function chartSections() {
  /** @type {Topic[][]} */
  const [scalars, histograms, prCurves] = [
    logs.scalars.map((each) => ({
      tag: each.tag,
      content: (isLarge) => scalarContent(each.tag, () => [each], isLarge),
    })),
    logs.histograms.map(({ tag, curves }) => ({
      tag,
      content: (isLarge) => histogramContent(tag, curves, isLarge),
    })),
    logs.prCurves.map((each) => ({
      tag: each.tag,
      content: (isLarge) => prContent(each, isLarge),
    })),
  ];
  const ofScalars = cardSection(
    "Scalars",
    "scalars",
    scalars,
    SCALAR_HINT,
    scalarControls(),
  );
  ofScalars.forEach(offerOverlays);
  return [
    ...ofScalars,
    ...cardSection("Histograms", "histograms", histograms, HISTOGRAM_HINT),
    ...cardSection("PR curves", "pr", prCurves, "Precision over recall."),
  ];
}

/** @param {HTMLElement} section Of the plain page */
function titleOf(section) {
  return section.querySelector("h2")?.textContent ?? "";
}

/**
 * @param {HTMLElement} plain
 * @returns {Section[]}
 */
function mediaSections(plain) {
  return within(plain, "section[data-kind]").flatMap((section) => {
    const kind = section.dataset.kind ?? "";
    /** @type {Topic[]} */
    const topics = within(section, ".card").map((source) => {
      const tag = source.querySelector("figcaption")?.textContent ?? "";
      return { tag, content: (isLarge) => mediaContent(kind, tag, source, isLarge) };
    });
    return cardSection(titleOf(section), kind, topics);
  });
}

/**
 * Sections that are taken over as they are.
 * @param {HTMLElement} plain
 * @param {string} selector
 * @returns {Section[]}
 */
function keptSections(plain, selector) {
  return within(plain, selector).map((root) => ({
    title: titleOf(root),
    root,
    folds: [],
  }));
}

/** @param {Section[]} sections */
function noMatchNote(sections) {
  const tags = sections.flatMap(({ folds }) =>
    folds.flatMap((f) => f.topics.map((t) => t.tag)),
  );
  const made = note(["No tag matches the filter."]);
  watch(() => (made.hidden = !tags.length || tags.some(tagFilter())));
  return made;
}

/** While the mouse rests on a run's name, its lines stand out. */
function stressNamedRuns() {
  /** @type {number | null} */
  let stressed = null;
  /** @param {number | null} pen */
  function stress(pen) {
    if (pen === stressed) return;
    stressed = pen;
    for (const chart of paintedCharts) chart.repaint(pen);
  }

  document.addEventListener("pointerover", ({ target, pointerType }) => {
    const isMouse = pointerType === "mouse" && target instanceof Element;
    const pen = isMouse ? target.closest("[data-pen]")?.getAttribute("data-pen") : null;
    stress(pen ? Number(pen) : null);
  });
  document.documentElement.addEventListener("pointerleave", () => stress(null));
  document.addEventListener("change", () => stress(null));
}

/** A tip stays after a tap, until the page scrolls or something else is touched. */
function dismissTips() {
  const hideAll = () => paintedCharts.forEach((chart) => chart.hideTip());
  document.addEventListener("scroll", hideAll, { capture: true, passive: true });
  document.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "touch") hideAll();
  });
}

/** Paper has all that is unfolded. */
function drawAllForPrinting() {
  for (const root of within(
    document,
    ".table, details[open] > .grid > .card:not([hidden])",
  )) {
    setInSight(root, true);
  }
}

function startViewer() {
  loadLogs();
  followFragment(logs.defaults);
  const plain = required("#plain");
  const sections = [
    ...keptSections(plain, "section.first"),
    ...overviewSection(plain),
    ...chartSections(),
    ...mediaSections(plain),
    ...keptSections(plain, "section.last"),
  ];

  const main = element("main", { tabindex: "-1" });
  fill(main, [...sections.map((section) => section.root), noMatchNote(sections)]);
  const skip = button("Skip the list of runs", () => main.focus(), { class: "skip" });
  plain.replaceWith(
    element("div", { class: "viewer" }, [skip, sidePanel(sections), main]),
  );
  // Its height decides which charts are in sight.
  for (const table of within(main, ".table")) setInSight(table, true);

  followPlace();
  followEnlarged();
  keepReloading();
  stressNamedRuns();
  dismissTips();
  playOneAtATime();
  addEventListener("beforeprint", drawAllForPrinting);
}

// The plain page is hidden while the rest loads. It comes back if the viewer fails.
document.documentElement.classList.add("loading");
document.addEventListener("DOMContentLoaded", () => {
  document.documentElement.classList.remove("loading");
  startViewer();
});
