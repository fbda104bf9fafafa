// ==== View: what the visitor has chosen, and who depends on it ====
//
// All choices are named strings, kept in the URL's fragment. A watcher is a function
// that draws something. It runs again when a setting that it read has changed, but only
// while it is awake. So nothing has to know what else its change affects.

const SAVE_DELAY = 150; // in ms; browsers limit how often a page may set its URL

let settings = new URLSearchParams();
let saveTimer = 0;

/** @type {Map<string, string>} */
let defaults = new Map();

/** @type {Set<Watcher>} */
const watchers = new Set();

/** What the running watcher has read. @type {Map<string, string> | null} */
let reading = null;

export class Watcher {
  /** @param {() => void} draw */
  constructor(draw) {
    this.draw = draw;
    /** @type {Map<string, string> | null} */
    this.read = null;
  }

  wake() {
    watchers.add(this);
    this.update();
  }

  sleep() {
    watchers.delete(this);
  }

  /** Draw again at the next chance, whatever the settings are. */
  forget() {
    this.read = null;
    if (watchers.has(this)) this.update();
  }

  update() {
    const read = this.read;
    if (read && [...read].every(([name, value]) => current(name) === value)) return;

    const outer = reading;
    reading = this.read = new Map();
    try {
      this.draw();
    } finally {
      reading = outer;
    }
  }
}

/**
 * Draw now and at every change that matters.
 * @param {() => void} draw
 */
export function watch(draw) {
  new Watcher(draw).wake();
}

/** @param {string} name */
function current(name) {
  return settings.get(name) ?? defaults.get(name) ?? "";
}

/**
 * A choice; "" if there is none.
 * @param {string} name
 */
export function setting(name) {
  reading?.set(name, current(name));
  return current(name);
}

/**
 * A choice of several names, none of which has a line break.
 * @param {string} name
 */
export function settingList(name) {
  return setting(name).split("\n").filter(Boolean);
}

/**
 * @param {string} name
 * @param {boolean} usual What holds until it is chosen
 */
export function isOn(name, usual = false) {
  return setting(name) ? setting(name) === "on" : usual;
}

/**
 * @param {string} name
 * @param {string} value
 */
export function change(name, value) {
  if (value === (defaults.get(name) ?? "")) settings.delete(name);
  else settings.set(name, value);
  afterChange();
}

/**
 * @param {string} name
 * @param {boolean} on
 * @param {boolean} usual
 */
export function turn(name, on, usual = false) {
  const word = on ? "on" : "off";
  change(name, on === usual ? "" : word);
}

/**
 * @param {string} name
 * @param {string[]} items
 * @param {boolean} included
 */
export function changeList(name, items, included) {
  const others = settingList(name).filter((item) => !items.includes(item));
  change(name, [...others, ...(included ? items : [])].join("\n"));
}

/**
 * Make a choice that the browser's Back takes back, and no other with it.
 * @param {string} name
 * @param {string} value
 */
export function changeUntilBack(name, value) {
  // A frame shares its history with the notebook around it.
  if (window === top) {
    history.replaceState({ without: name }, "");
    history.pushState({ with: name }, "");
  }
  change(name, value);
}

/**
 * Take such a choice back, and its entry in the history too.
 * @param {string} name
 */
export function takeBack(name) {
  if (history.state?.with !== name) return change(name, "");
  history.replaceState(null, ""); // or a double click would go back twice
  history.back();
}

export function resetView() {
  settings = new URLSearchParams();
  afterChange();
}

function afterChange() {
  for (const watcher of watchers) watcher.update();
  if (location.protocol === "about:") return; // in a notebook's frame, which has no URL
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveView, SAVE_DELAY);
}

function saveView() {
  history.replaceState(history.state, "", `#${settings}`);
}

/**
 * Take the view from the URL, from now on.
 * @param {Record<string, string>} usual
 */
export function followFragment(usual) {
  defaults = new Map(Object.entries(usual));
  settings = new URLSearchParams(location.hash.slice(1));
  addEventListener("popstate", ({ state }) => {
    if (!state?.without || !settings.has(state.without)) return;
    change(state.without, "");
    saveView(); // before "hashchange" would bring back the older view
  });
  addEventListener("hashchange", () => {
    settings = new URLSearchParams(location.hash.slice(1));
    afterChange();
  });
}
