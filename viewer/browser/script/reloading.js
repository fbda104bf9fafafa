// ==== Reloading: a page that follows a job, and where its visitor was ====
//
// A page that is opened from a file cannot ask whether the file has changed, so it
// reloads by the clock. The view is in the URL, which stays. All else that the visitor
// has done to the page waits in the history's entry.

import { element, required, within } from "./elements.js";

/**
 * @typedef {(string | number)[]} Address Names, or else indices, from the body down
 *
 * @typedef {object} Whereabouts
 * @property {[Address, boolean][]} folds Whether each is open
 * @property {[Address, number, number][]} boxes How far each is scrolled
 * @property {[Address, number] | null} anchor A part, and its place in the window
 * @property {[Address, number | null] | null} focus With the caret's place
 */

// All in ms.
const SHORTEST_STAY = 5000;
const CALM = 3000; // after the last touch of the mouse or a key
const CALM_IN_A_FIELD = 15000; // someone who types also stops to think
const RESETTLING = 1500; // so long after a reload, cards may still be growing

const STAY_FOR_LOADING = 20; // a large page stays this many times as long as it loads
const ACTIVITY = [
  "pointermove",
  "pointerdown",
  "pointerup",
  "keydown",
  "input",
  "wheel",
];

/** @type {Whereabouts | undefined} */
const lastWhereabouts = history.state?.whereabouts;

/** @param {Element} part */
function landmarkName(part) {
  const heading = part.matches("details") && part.querySelector(":scope > summary h3");
  return heading ? heading.textContent : part.getAttribute("aria-label");
}

/**
 * @param {Element} part
 * @returns {Address}
 */
function addressOf(part) {
  const parent = part.parentElement;
  if (!parent || part === document.body) return [];
  const siblings = [...parent.children];
  const name = landmarkName(part);
  const isNamed = name && siblings.find((each) => landmarkName(each) === name) === part;
  return [...addressOf(parent), isNamed ? name : siblings.indexOf(part)];
}

/** @param {Address} address */
function partAt(address) {
  /** @type {Element | undefined} */
  let part = document.body;
  for (const key of address) {
    /** @type {Element[]} */
    const children = [...(part?.children ?? [])];
    part = children.find((child, at) => key === at || key === landmarkName(child));
  }
  return part instanceof HTMLElement ? part : undefined;
}

/** The card or heading that is nearest to the middle of the window. */
function anchorPart() {
  function distance(/** @type {Element} */ part) {
    const { top, bottom } = part.getBoundingClientRect();
    return Math.max(top - innerHeight / 2, innerHeight / 2 - bottom, 0);
  }
  const parts = within(document, "main :is(.card, h2)");
  const shown = parts.filter((part) => part.checkVisibility());
  return shown.sort((a, b) => distance(a) - distance(b)).at(0);
}

/** @returns {Whereabouts} */
function whereabouts() {
  const anchor = scrollY > 0 && anchorPart();
  const focused = document.activeElement;
  const caret = focused instanceof HTMLInputElement ? focused.selectionStart : null;
  const folds = [...document.querySelectorAll("details")];
  return {
    folds: folds.map((fold) => [addressOf(fold), fold.open]),
    boxes: within(document.body, "*")
      .filter((box) => box.scrollLeft || box.scrollTop)
      .map((box) => [addressOf(box), box.scrollLeft, box.scrollTop]),
    anchor: anchor ? [addressOf(anchor), anchor.getBoundingClientRect().top] : null,
    focus: focused ? [addressOf(focused), caret] : null,
  };
}

/** @param {Whereabouts} saved */
function scrollBack({ anchor, boxes }) {
  for (const [address, left, top] of boxes) partAt(address)?.scrollTo(left, top);
  const part = anchor && partAt(anchor[0]);
  if (part) scrollBy(0, part.getBoundingClientRect().top - anchor[1]);
}

/** @param {Whereabouts} saved */
function returnTo(saved) {
  for (const [address, isOpen] of saved.folds) {
    const fold = partAt(address);
    if (fold instanceof HTMLDetailsElement && fold.open !== isOpen) {
      fold.querySelector("summary")?.click();
    }
  }
  if (saved.focus) {
    const [address, caret] = saved.focus;
    const part = partAt(address);
    part?.focus({ preventScroll: true });
    if (part instanceof HTMLInputElement && caret !== null) {
      part.setSelectionRange(caret, caret);
    }
  }

  // Cards are drawn as they come into sight, which moves all below them.
  let until = performance.now() + RESETTLING;
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(kind, () => (until = 0), { once: true, passive: true });
  }
  (function stay() {
    if (performance.now() > until) {
      history.scrollRestoration = "auto";
      return;
    }
    scrollBack(saved);
    requestAnimationFrame(stay);
  })();
}

/** Returns a test for whether a reload would get in the visitor's way. */
function watchVisitor() {
  let activeAt = -Infinity;
  let isPressed = false;
  for (const kind of [...ACTIVITY, "pointercancel"]) {
    const notice = (/** @type {Event} */ event) => {
      activeAt = performance.now();
      if (event instanceof PointerEvent) isPressed = event.buttons > 0;
    };
    addEventListener(kind, notice, { capture: true, passive: true });
  }

  return () => {
    const isInField = document.activeElement?.matches("input[type=search], select");
    const isPlaying = [...document.querySelectorAll("audio")].some((a) => !a.paused);
    const hasSelected = getSelection()?.type === "Range" && !isInField;
    const calm = isInField ? CALM_IN_A_FIELD : CALM;
    return isPressed || isPlaying || hasSelected || performance.now() < activeAt + calm;
  };
}

/** Go back to where a reload found the visitor, and plan the next, if there is one. */
export function keepReloading() {
  if (lastWhereabouts) {
    history.replaceState({ ...history.state, whereabouts: undefined }, "");
    returnTo(lastWhereabouts);
  }
  if (!document.getElementById("reloads")) return;

  const box = element("input", { type: "checkbox", checked: "" });
  required("header .note").append(
    " \u00b7 ",
    element("label", {}, [box, " reloading"]),
  );

  const isBusy = watchVisitor();
  const due = Math.max(SHORTEST_STAY, STAY_FOR_LOADING * performance.now());
  const timer = setInterval(() => {
    if (!box.checked || document.hidden || performance.now() < due || isBusy()) return;
    clearInterval(timer);
    history.scrollRestoration = "manual";
    history.replaceState({ ...history.state, whereabouts: whereabouts() }, "");
    location.reload();
  }, 500);
}
