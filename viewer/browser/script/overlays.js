// ==== Overlays: the scalars of a fold, a filter or --overlay in one chart ====

import { smallCard, topicsByPlace } from "./cards.js";
import { button, element, fill } from "./elements.js";
import { tagFilter } from "./filters.js";
import { logs, scalarsOf } from "./logs.js";
import { scalarContent } from "./scalars.js";
import { isOn, setting, turn, watch } from "./view.js";

/**
 * @import {Fold} from "./cards.js"
 * @import {Section} from "./panel.js"
 */

/**
 * A grid with one card, which is made when it is first shown.
 * @param {string} title
 * @param {() => string[]} tags
 * @param {() => boolean} isShown
 * @param {string} prefix What the legend leaves off each tag
 */
function overlayGrid(title, tags, isShown, prefix = "") {
  const scalars = () => scalarsOf(tags().filter(tagFilter()));
  const topic = {
    tag: title,
    content: (/** @type {boolean} */ isLarge) =>
      scalarContent(title, scalars, isLarge, prefix),
  };
  topicsByPlace.set(`overlay:${title}`, topic);

  const grid = element("div", { class: "grid overlay" });
  watch(() => {
    grid.hidden = !isShown() || !tags().some(tagFilter());
    if (!grid.hidden && !grid.firstChild) fill(grid, [smallCard("overlay", topic)]);
  });
  return grid;
}

/**
 * @param {string} name Of the setting
 * @param {string} label
 * @param {() => boolean} isOffered
 */
function overlaySwitch(name, label, isOffered) {
  const made = button("Overlay", () => turn(name, !isOn(name)), {
    class: "link overlaying",
    "aria-label": label,
  });
  watch(() => {
    made.hidden = !isOffered();
    made.ariaPressed = String(isOn(name));
  });
  return made;
}

/** @param {Fold} fold */
function offerOnFold({ prefix, topics, root }) {
  if (topics.length < 2) return;
  const title = prefix ? `${prefix}*` : "Tags without a prefix";
  const name = `overlay:${title}`;
  const tags = () => topics.map(({ tag }) => tag);
  // While there is a filter, that has the switch.
  const isOffered = () => !setting("tags");
  root.firstElementChild?.after(
    overlaySwitch(name, `Overlay ${title}`, isOffered),
    overlayGrid(title, tags, () => isOffered() && isOn(name), prefix),
  );
}

/**
 * Each overlay takes the place of the cards that follow it; those of --overlay do not.
 * @param {Section} section Of the scalars
 */
export function offerOverlays({ root, folds }) {
  folds.forEach(offerOnFold);

  const tags = () => logs.scalars.map(({ tag }) => tag);
  const isOffered = () =>
    setting("tags") !== "" && tags().filter(tagFilter()).length > 1;
  const isChosen = () => isOffered() && isOn("overlay");
  const given = logs.overlays.map(({ pattern, tags }) =>
    overlayGrid(
      pattern,
      () => tags,
      () => !isChosen(),
    ),
  );
  root
    .querySelector(".heading")
    ?.append(overlaySwitch("overlay", "Overlay the filtered tags", isOffered));
  root
    .querySelector(".folds")
    ?.before(element("div", {}, given), overlayGrid("Filtered tags", tags, isChosen));
}
