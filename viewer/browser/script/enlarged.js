// ==== Enlarged: a second, larger card over the page ====

import { cardFrame, setInSight, topicsByPlace } from "./cards.js";
import { button, element } from "./elements.js";
import { setting, takeBack, watch } from "./view.js";

/** @import {Topic} from "./cards.js" */

function shrink() {
  takeBack("large");
}

/**
 * @param {Topic} topic
 * @returns {() => void} Takes the dialog away again
 */
function openDialog(topic) {
  const close = button("Close", shrink);
  const root = cardFrame(topic, true, close);
  const dialog = element("dialog", { "aria-label": topic.tag }, [root]);
  dialog.addEventListener("click", (event) => {
    if (event.target === dialog) shrink(); // on the backdrop
  });
  dialog.addEventListener("close", shrink); // by Escape
  document.body.append(dialog);
  dialog.showModal();
  close.focus({ preventScroll: true }); // a notebook's frame may not use autofocus
  setInSight(root, true);

  return () => {
    setInSight(root, false);
    dialog.removeEventListener("close", shrink);
    dialog.close(); // which gives the focus back
    dialog.remove();
  };
}

/** Show the card that the view names, from now on. */
export function followEnlarged() {
  /** @type {(() => void) | undefined} */
  let takeAway;
  watch(() => {
    const topic = topicsByPlace.get(setting("large"));
    takeAway?.();
    takeAway = topic && openDialog(topic);
  });
}
