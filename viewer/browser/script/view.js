// ==== View: what the visitor has chosen, and who depends on it ====
//
// All choices are named strings, kept in the URL's fragment. A watcher is a function
// that draws something. It runs again when a setting that it read has changed, but only
// while it is awake. So nothing has to know what else its change affects.

import { element } from "./elements.js";
import { columnsOf } from "./logs.js";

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

/**
 * Tie a field to a setting, both ways.
 * @template {HTMLInputElement | HTMLSelectElement} Field
 * @param {Field} field
 * @param {string} name
 */
export function bound(field, name) {
  field.addEventListener("input", () => change(name, field.value));
  watch(() => {
    if (field.value !== setting(name)) field.value = setting(name);
  });
  return field;
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string[][]} options Value, text
 */
export function menu(name, label, options) {
  const children = options.map(([value, text]) => element("option", { value }, [text]));
  return bound(element("select", { "aria-label": label }, children), name);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string} placeholder
 */
export function searchField(name, label, placeholder) {
  const attributes = { type: "search", "aria-label": label, placeholder };
  const plain = { autocapitalize: "off", autocomplete: "off", spellcheck: "false" };
  return bound(element("input", { ...attributes, ...plain }), name);
}

/**
 * The words of a filter, in lower case. A comma or "and" may stand between them.
 * @param {string} name
 */
export function filterWords(name) {
  const tight = setting(name)
    .replace(/\s+/g, " ")
    .replace(/ ?(!=|[<>=]=?|\|) ?/g, "$1");
  const words = tight
    .replaceAll("==", "=")
    .toLowerCase()
    .split(/,?\s+(?:and\s+)?/);
  return words.filter(Boolean);
}

/**
 * A word's alternatives. One without a test has that before it: "seed=1|2".
 * @param {string} word
 */
export function choicesOf(word) {
  let test = "";
  return word
    .replace(/^-/, "")
    .split("|")
    .filter(Boolean)
    .map((choice) => {
      const own = choice.match(/^.+?(!=|[<>]=?|=)/)?.[0];
      test = own ?? test;
      return own ? choice : test + choice;
    });
}

/**
 * Whether all words hold: "a|b" if either does, and "-a" if "a" does not.
 * @param {string[]} words
 * @param {(word: string) => boolean} holds
 */
export function passes(words, holds) {
  return words.every((word) => {
    // "seed!=1|2" is "-seed=1|2"
    const opposite = word.replace(/^([^|]+)!=([^=<>]+)$/, "$1=$2");
    const isNegated = word.startsWith("-") !== (opposite !== word);
    const choices = choicesOf(opposite);
    return !choices.length || choices.some(holds) !== isNegated;
  });
}

/**
 * Whether a word is part of a text. With * or ? it must match all of it, as in a shell.
 * @param {string} text
 * @param {string} word
 */
export function hasWord(text, word) {
  const lower = text.toLowerCase();
  if (!/[*?]/.test(word)) return lower.includes(word);
  return matchesWhole([...lower], [...word]);
}

/**
 * Match a shell pattern. Only the last star is ever tried again, which is enough; a
 * regular expression would try all of them, and freeze the tab.
 * @param {string[]} text
 * @param {string[]} pattern
 */
function matchesWhole(text, pattern) {
  let [at, next] = [0, 0]; // in the text, and in the pattern
  let retry = null;
  while (at < text.length) {
    if (pattern[next] === "*") {
      retry = { at, next: ++next };
    } else if (pattern[next] === "?" || pattern[next] === text[at]) {
      at++;
      next++;
    } else if (retry) {
      at = ++retry.at;
      next = retry.next;
    } else {
      return false;
    }
  }
  return pattern.slice(next).every((letter) => letter === "*");
}

/**
 * A test for tags, by the tag filter. A sub-run's tag may pass by its column's name.
 * @returns {(tag: string) => boolean}
 */
export function tagFilter() {
  const words = filterWords("tags");
  const isFound = (/** @type {string} */ name) =>
    passes(words, (word) => hasWord(name, word));
  return (tag) => isFound(tag) || columnsOf(tag).some(isFound);
}
