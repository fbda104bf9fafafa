// ==== Places: going to a part of the page, and the card that a link opens on ====

import { within } from "./elements.js";
import { change, setting } from "./view.js";

const SETTLING = 1000; // in ms; so long after a jump, cards may still be growing

/**
 * Scroll to a part, and stay with it while the cards that come into sight are drawn.
 * @param {HTMLElement} part
 */
export function scrollAndStay(part) {
  // Not by scrollIntoView, which would also scroll a notebook around the page.
  const padding = getComputedStyle(document.documentElement).scrollPaddingTop;
  const room = parseFloat(padding) || 0;
  const scroll = () => scrollBy(0, part.getBoundingClientRect().top - room);
  scroll();
  const growth = new ResizeObserver(scroll);
  growth.observe(document.body);

  const signal = AbortSignal.timeout(SETTLING);
  const letGo = () => growth.disconnect();
  signal.addEventListener("abort", letGo);
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(kind, letGo, { signal, passive: true });
  }
}

/** @param {Event} event */
function notePlace({ target }) {
  if (!(target instanceof Element)) return;
  const card = target.closest("[data-place]");
  // What lies between the cards, as the slider for smoothing, may serve the same one.
  const isOverview = target.closest("main > section:not(:has(.folds))");
  if (card || isOverview) change("at", card?.getAttribute("data-place") ?? "");
}

function goToPlace() {
  const cards = within(document, "[data-place]");
  const card = cards.find((each) => each.dataset.place === setting("at"));
  if (!card) return;
  const { top, bottom } = card.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) scrollAndStay(card);
}

/** The view names the card that was used last, and a link opens there. */
export function followPlace() {
  for (const kind of ["pointerup", "keydown"]) {
    document.addEventListener(kind, notePlace, { capture: true });
  }
  addEventListener("hashchange", goToPlace);

  // After a reload or Back, the browser knows better where the visitor was.
  const [arrival] = performance.getEntriesByType("navigation");
  const isReturn =
    arrival instanceof PerformanceNavigationTiming && arrival.type !== "navigate";
  if (!isReturn) goToPlace();
}
