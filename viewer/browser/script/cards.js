// ==== Cards: a frame for each tag, drawn only while it is in sight ====

import { breakable, button, element, fill } from "./elements.js";
import { tagFilter } from "./filters.js";
import { columnsOf, logs } from "./logs.js";
import { wholeText } from "./number_text.js";
import { chartSaving } from "./saving.js";
import {
  change,
  changeUntilBack,
  isOn,
  setting,
  turn,
  watch,
  Watcher,
} from "./view.js";

/**
 * @import {Chart} from "./chart.js"
 *
 * @typedef {object} Content
 * @property {HTMLElement[]} tools Buttons, beside the title
 * @property {HTMLElement[]} body
 * @property {Chart[]} charts
 * @property {() => void} draw
 *
 * @typedef {object} Topic
 * @property {string} tag
 * @property {(isLarge: boolean) => Content} content
 *
 * @typedef {{prefix: string, topics: Topic[], root: HTMLDetailsElement}} Fold
 */

const OPEN_CARDS = 60; // so many of a section are unfolded at first

/** @type {WeakMap<Element, {watcher: Watcher, charts: Chart[], width: number}>} */
const drawers = new WeakMap();

/** A card's place is its section and its tag. @type {Map<string, Topic>} */
export const topicsByPlace = new Map();

const sight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries)
      setInSight(target, isIntersecting);
  },
  // A bar covers the top. A card under it stays undrawn, or it would push the next on.
  { rootMargin: "-44px 0px 100px" },
);

const sizes = new ResizeObserver((entries) => {
  // Drawing changes a card's height, which it may not do within this call.
  requestAnimationFrame(() => entries.forEach(({ target }) => redrawIfResized(target)));
});

/**
 * @param {Element} root
 * @param {boolean} isInSight
 */
export function setInSight(root, isInSight) {
  const drawer = drawers.get(root);
  if (!drawer) return;
  if (isInSight) {
    drawer.width ||= root.clientWidth;
    drawer.watcher.wake();
    return;
  }
  drawer.watcher.sleep();
  for (const chart of drawer.charts) chart.rest();
  if (drawer.charts.length) drawer.watcher.forget();
}

/** @param {Element} root */
function redrawIfResized(root) {
  const drawer = drawers.get(root);
  if (!drawer?.charts.length || !root.clientWidth || root.clientWidth === drawer.width)
    return;
  drawer.width = root.clientWidth;
  for (const chart of drawer.charts) chart.rest();
  drawer.watcher.forget();
}

/**
 * @param {HTMLElement} root
 * @param {() => void} draw
 * @param {Chart[]} charts
 */
export function drawWhileInSight(root, draw, charts = []) {
  drawers.set(root, { watcher: new Watcher(draw), charts, width: 0 });
  sight.observe(root);
  sizes.observe(root);
  // The focus arrives before the card has scrolled into sight.
  root.addEventListener("focusin", () => setInSight(root, true));
}

/**
 * @param {Topic} topic
 * @param {boolean} isLarge
 * @param {HTMLElement} lastTool
 */
export function cardFrame(topic, isLarge, lastTool) {
  const { tools, body, charts, draw } = topic.content(isLarge);
  const saving = isLarge ? chartSaving(charts) : [];
  const toolbar = element("span", { class: "tools" }, [...tools, ...saving, lastTool]);
  const title = element("span", { class: "title" }, [breakable(topic.tag)]);
  const caption = element("figcaption", {}, [title, toolbar]);
  const root = element("figure", { class: "card", "aria-label": topic.tag }, [
    caption,
    ...body,
  ]);
  drawWhileInSight(root, draw, charts);
  return root;
}

/**
 * @param {string} place
 * @param {string} image Which of its images alone; "" for the whole card
 */
export function enlarge(place, image = "") {
  change("image", image);
  changeUntilBack("large", place);
}

/**
 * @param {string} section
 * @param {Topic} topic
 */
export function smallCard(section, topic) {
  const place = `${section}:${topic.tag}`;
  const root = cardFrame(
    topic,
    false,
    button("Enlarge", () => enlarge(place)),
  );
  root.dataset.place = place;
  return root;
}

/**
 * What comes before the first "/", with it.
 * @param {string} tag
 */
function prefixOf(tag) {
  const own = tag.replace(/\/text_summary$/, ""); // which add_text appends
  return own.slice(0, own.indexOf("/") + 1);
}

/**
 * @param {Topic[]} topics In the order in which they were handed to the page
 * @returns {Fold[]} That of --best comes first, then each by its first tag
 */
function byPrefix(topics) {
  const tags = topics.map((topic) => topic.tag);
  const { values, best } = logs.defaults;
  const ranked = tags.filter((tag) => values && columnsOf(tag).includes(best));
  const prefixes = [...ranked.map(prefixOf), ...tags.map(prefixOf)];
  /** @type {Map<string, Topic[]>} */
  const found = new Map(prefixes.map((prefix) => [prefix, []]));
  for (const topic of topics) found.get(prefixOf(topic.tag))?.push(topic);
  return [...found].map(([prefix, members]) => ({
    prefix,
    topics: members,
    root: element("details"),
  }));
}

/**
 * Fill a fold, and let it follow the tag filter. Cards are made when first needed.
 * @param {string} section
 * @param {Fold} fold
 * @param {boolean} startsOpen
 */
function runFold(section, { prefix, topics, root }, startsOpen) {
  const count = element("small");
  const summary = element("summary", {}, [
    element("h3", {}, [prefix || "no prefix"]),
    count,
  ]);
  const grid = element("div", { class: "grid" });
  fill(root, [summary, grid]);

  // A filter unfolds what it finds, and keeps its own note of what is folded again.
  const isFiltered = () => setting("tags") !== "";
  const name = () => `${isFiltered() ? "found" : "open"}:${section}:${prefix}`;
  const usual = () => startsOpen || isFiltered();
  summary.addEventListener("click", (event) => {
    event.preventDefault();
    turn(name(), !root.open, usual());
  });

  /** @type {HTMLElement[]} */
  let cards = [];
  watch(() => {
    const wanted = tagFilter();
    const found = topics.filter((topic) => wanted(topic.tag)).length;
    root.hidden = !found;
    root.open = found > 0 && isOn(name(), usual());
    root.style.setProperty("--cards", String(found));
    count.textContent = wholeText(found);
    if (root.open && !cards.length) {
      cards = topics.map((topic) => smallCard(section, topic));
      fill(grid, cards);
    }
    cards.forEach((card, at) => (card.hidden = !wanted(topics[at].tag)));
  });
}

/**
 * A section's cards, folded by prefix. Small folds start open, while there is room.
 * @param {string} section
 * @param {Topic[]} topics
 */
export function foldsOf(section, topics) {
  for (const topic of topics) topicsByPlace.set(`${section}:${topic.tag}`, topic);
  const folds = byPrefix(topics);
  let room = OPEN_CARDS;
  for (const fold of [...folds].sort((a, b) => a.topics.length - b.topics.length)) {
    const size = fold.topics.length;
    // Folds of one size, as for each layer, start open all together or not at all.
    const equals = folds.filter((other) => other.topics.length === size).length;
    const startsOpen =
      folds.length === 1 || (size <= room && size * equals <= OPEN_CARDS);
    if (startsOpen) room -= size;
    runFold(section, fold, startsOpen);
  }
  return folds;
}
