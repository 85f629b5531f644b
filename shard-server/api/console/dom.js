// DOM helpers that build and patch elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Patches the children of `parent`, so that a refresh keeps focus, selection and tooltips.
 * @param {Node} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const wanted = [...html("div", {}, ...children).childNodes];
  for (const extra of [...parent.childNodes].slice(wanted.length)) extra.remove();
  const present = [...parent.childNodes];
  for (const [position, node] of wanted.entries()) {
    const old = present[position];
    if (!old) parent.appendChild(node);
    else if (old.isEqualNode(node)) continue;
    else if (old.cloneNode().isEqualNode(node.cloneNode())) update(old, ...node.childNodes);
    else old.replaceWith(node);
  }
}

/**
 * Shows a message, or hides the element if there is none.
 * @param {string} id
 * @param {string} [message]
 */
export function showMessage(id, message) {
  byId(id).hidden = !message;
  update(byId(id), message);
}
