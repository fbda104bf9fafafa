// ==== Fields: menus and text fields, each tied to a setting ====

import { element } from "./elements.js";
import { change, setting, watch } from "./view.js";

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
