// ==== Elements: how the script makes its part of the page ====
//
// A string becomes a text node or an attribute's value. Nothing is parsed as HTML.

/** @typedef {Node | string} Child */

const NAMES_IN_A_NOTE = 2;

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(name, attributes = {}, children = []) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  fill(made, children);
  return made;
}

/**
 * Replace what an element holds. A list that the visitor had opened stays open.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  const lists = () => (parent.firstChild ? within(parent, "[data-list]") : []);
  const opened = lists()
    .filter((more) => more.ariaExpanded === "true")
    .map((more) => more.dataset.list);
  parent.replaceChildren();
  for (const child of children) parent.append(child);

  for (const more of opened.length ? lists() : []) {
    if (opened.includes(more.dataset.list)) more.click();
  }
}

/**
 * An element that the page is known to have.
 * @param {string} selector
 */
export function required(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
export function within(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/**
 * @param {string} text
 * @param {() => void} action
 * @param {Record<string, string>} attributes
 */
export function button(text, action, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, [text]);
  made.addEventListener("click", action);
  return made;
}

/** @param {Child[]} children */
export function note(children) {
  return element("p", { class: "note" }, children);
}

/**
 * A name whose line may break after each separator.
 * @param {string} name
 */
export function breakable(name) {
  const words = name.split(/(?<=[/_.])(?=[^\d/_.])/);
  const children = words.flatMap((word) => [element("wbr"), word]);
  return element("span", {}, children.slice(1));
}

/**
 * A few of some items, and a button that shows them all.
 * @template Item
 * @param {string} name Tells the list from its neighbours, when they are drawn again
 * @param {Item[]} items
 * @param {Item[]} few
 * @param {(item: Item) => HTMLElement} show
 * @returns {HTMLElement[]}
 */
export function someOf(name, items, few, show) {
  if (items.length <= few.length + 1) return items.map(show);

  const closed = `+${items.length - few.length} more`;
  const attributes = { class: "link", "aria-expanded": "false", "data-list": name };
  const more = button(closed, toggle, attributes);
  let shown = few.map(show);
  function toggle() {
    const opens = shown.length === few.length;
    for (const item of shown) item.remove();
    shown = (opens ? items : few).map(show);
    more.before(...shown);
    more.textContent = opens ? "fewer" : closed;
    more.ariaExpanded = String(opens);
  }
  return [...shown, more];
}

/**
 * A note that ends with some names.
 * @param {string} text
 * @param {string[]} names
 */
export function noteOfNames(text, names) {
  const show = (/** @type {string} */ name) =>
    element("span", { class: "name" }, [name]);
  const kind = text.replace(/[\d,]/g, ""); // a count may change with the view
  return note([
    text,
    " ",
    ...someOf(kind, names, names.slice(0, NAMES_IN_A_NOTE), show),
  ]);
}
