// ==== Legend: which lines a chart names while it has no room for all ====

import { element, someOf } from "./elements.js";
import { penLabel } from "./inks.js";
import { compareKeys } from "./numbers.js";

/** @import {Series} from "./chart.js" */

/** @param {Series} series */
function legendItem({ name, pen, last }) {
  const item = penLabel(name, pen);
  item.append(element("b", {}, [last]));
  return item;
}

/**
 * A long legend goes by last value. It starts with both ends, as the best is at one or
 * the other, and with the line that leads the table.
 * @param {Series[]} series
 * @param {number} room For so many lines
 */
export function legendItems(series, room) {
  if (series.length <= room + 1) return series.map(legendItem);

  const ranked = [...series].sort((a, b) =>
    compareKeys(a.final ?? NaN, b.final ?? NaN, -1),
  );
  const finite = ranked.filter(({ final }) => Number.isFinite(final));
  const fromBothEnds = finite.flatMap((each, at) => [each, finite.at(-1 - at)]);
  const wanted = new Set([
    ...ranked.filter((s) => s.leads),
    ...fromBothEnds,
    ...ranked,
  ]);
  const chosen = [...wanted].slice(0, room);
  const few = ranked.filter((each) => chosen.includes(each));
  return someOf("legend", ranked, few, legendItem);
}
