// ==== Inks: the colours and dashes that tell lines apart ====
//
// The twin of charts/inks.py and of the inks of charts/chart.py.

import { breakable, element } from "./elements.js";
import { logs } from "./logs.js";

/**
 * @typedef {object} Pen
 * @property {number} id
 * @property {string} colour
 * @property {number[]} dashes For a canvas
 * @property {string} border The same for CSS
 */

const STROKES = [
  { dashes: [], border: "solid" },
  { dashes: [7, 4], border: "dashed" },
  { dashes: [2, 3], border: "dotted" },
];

const MOST_UNORDERED_TAGS = 3; // more are taken to have an order, as layers do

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

/**
 * The colour of one among so many that have an order.
 * @param {number} place
 * @param {number} count
 */
export function rampColour(place, count) {
  const along = ((logs.ramp.length - 1) * place) / Math.max(count - 1, 1);
  const at = Math.min(Math.floor(along), logs.ramp.length - 2);
  const parts = [1, 3, 5].map((start) => {
    const [a, b] = [at, at + 1].map((stop) =>
      parseInt(logs.ramp[stop].slice(start, start + 2), 16),
    );
    return Math.floor(a + (b - a) * (along - at));
  });
  return `#${parts.map((part) => part.toString(16).padStart(2, "0")).join("")}`;
}

/**
 * Where the tag gives the colour, the pen's id is the tag's, below those of the runs.
 * @param {Pen} own The run's or group's
 * @param {number[]} owners The ids of all such pens in the chart
 * @param {number} place Of the tag
 * @param {number} tags
 * @returns {Pen}
 */
export function overlayPen(own, owners, place, tags) {
  const id = -1 - place;
  if (tags > MOST_UNORDERED_TAGS) {
    const stroke = STROKES[owners.indexOf(own.id) % STROKES.length];
    return { id, colour: rampColour(place, tags), ...stroke };
  }
  return owners.length > 1
    ? { ...own, ...STROKES[place] }
    : { ...penNumber(place), id };
}
