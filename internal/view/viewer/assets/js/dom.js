// Building elements. Every string becomes a text node or an attribute; nothing here parses markup.

/** @typedef {Node | string | false | null | undefined} Child */

// Control characters and direction overrides could hide or reorder part of a command.
const unseen = /[^\P{Cc}\t\n\r]|\r(?!\n|$)|[\u202a-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
function visible(text) {
  return text.replace(unseen, (character) => `‹${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}›`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | undefined>} attributes a string is the class
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = '', ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes || undefined } : attributes)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === 'string' ? visible(child) : child);
  }
  return element;
}

/**
 * @param {string | Record<string, string>} attributes
 * @param {() => void} act
 * @param {...Child} children
 */
export function button(attributes, act, ...children) {
  const element = h('button', attributes, ...children);
  element.type = 'button';
  element.addEventListener('click', act);
  return element;
}

/**
 * An element that the page's HTML is known to hold.
 * @param {string} selector
 */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @type {WeakMap<Element, {key: string, state: string}>} */
const drawn = new WeakMap();

/**
 * Makes a parent's children show the rows. The element of a row that has not changed is left
 * where it is, and so keeps its focus, selection and scroll position.
 * @template Row
 * @param {HTMLElement} parent
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {(row: Row) => HTMLElement} render
 */
export function reconcile(parent, rows, keyOf, render) {
  const wanted = new Map(rows.map((row) => [keyOf(row), { row, state: JSON.stringify(row) }]));
  /** @type {Map<string, Element>} */
  const kept = new Map();
  let focused;
  for (const child of [...parent.children]) {
    const was = drawn.get(child);
    if (was && was.state === wanted.get(was.key)?.state) {
      kept.set(was.key, child);
      continue;
    }
    if (child.contains(document.activeElement)) focused = was?.key;
    child.remove();
  }
  let next = parent.firstElementChild;
  for (const [key, { row, state }] of wanted) {
    const child = kept.get(key) ?? render(row);
    drawn.set(child, { key, state });
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
    if (key === focused) stopIn(child)?.focus({ preventScroll: true });
  }
}

/**
 * Draws a parent's content again only if its data has changed.
 * @template Data
 * @param {HTMLElement} parent
 * @param {Data} data
 * @param {(data: Data) => Child[]} render
 */
export function update(parent, data, render) {
  reconcile(parent, [data], () => '', () => h('div', 'contents', render(data)));
}

/**
 * The first place in an element at which the keyboard stops.
 * @param {Element} element
 */
export function stopIn(element) {
  return /** @type {HTMLElement | null} */ (element.matches('[data-stop]') ? element : element.querySelector('[data-stop]'));
}
