// ==== Clipping: a number that the table's scrolling cuts must not read as another ====

import { within } from "./elements.js";

/**
 * Blur each cell with digits that lies partly under the names, or past the right edge.
 * @param {HTMLElement} scroller
 */
export function blurCutNumbers(scroller) {
  const [names, ...headings] = within(scroller, "thead th");
  if (!names) return;
  const left = names.getBoundingClientRect().right;
  const frame = scroller.getBoundingClientRect();
  const right = frame.left + scroller.clientLeft + scroller.clientWidth;
  const isCut = (/** @type {DOMRect} */ box) =>
    [left, right].some((edge) => box.left < edge - 1 && edge + 1 < box.right);

  const cells = headings.flatMap((heading, at) =>
    isCut(heading.getBoundingClientRect())
      ? within(scroller, `td:nth-child(${at + 2})`)
      : [],
  );
  const text = new Range();
  const cut = cells.filter((cell) => {
    if (!/\d/.test(cell.textContent)) return false;
    text.selectNodeContents(cell.firstElementChild ?? cell);
    const box = text.getBoundingClientRect();
    // One that is wider than the room can only ever be read in parts.
    return isCut(box) && box.width < right - left;
  });
  for (const cell of within(scroller, ".cut")) cell.classList.remove("cut");
  for (const cell of cut) cell.classList.add("cut");
}
