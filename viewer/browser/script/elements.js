// ==== Elements: how the script makes its part of the page ====
//
// A string becomes a text node or an attribute's value. Nothing is parsed as HTML.

/** @typedef {Node | string} Child */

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
 * Replace what an element holds.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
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
 * The first few of some items, and a button that shows the rest.
 * @template Item
 * @param {Item[]} items
 * @param {number} limit
 * @param {(item: Item) => HTMLElement} show
 * @returns {HTMLElement[]}
 */
export function firstFew(items, limit, show) {
  if (items.length <= limit + 1) return items.map(show);

  const closed = `+${items.length - limit} more`;
  /** @type {HTMLElement[]} */
  let rest = [];
  const more = button(closed, toggle, { class: "link", "aria-expanded": "false" });
  function toggle() {
    for (const item of rest) item.remove();
    rest = rest.length ? [] : items.slice(limit).map(show);
    more.before(...rest);
    more.textContent = rest.length ? "fewer" : closed;
    more.ariaExpanded = String(rest.length > 0);
  }
  return [...items.slice(0, limit).map(show), more];
}
