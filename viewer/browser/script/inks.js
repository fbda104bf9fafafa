// ==== Inks: the pens of a chart that holds several tags ====
//
// The twin of charts/inks.py and of the inks of charts/chart.py.

import { logs } from "./logs.js";
import { penNumber, STROKES } from "./runs.js";

/** @import {Pen} from "./runs.js" */

const MOST_UNORDERED_TAGS = 3; // more are taken to have an order, as layers do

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
