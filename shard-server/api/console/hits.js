// Draws the hits of a search, with the matching words highlighted.

import { html } from "./dom.js";

const MAX_FIELDS = 8;
const MAX_VALUE_LENGTH = 300;

/** The highlight tag on both sides of a match. It is random, so that no document can forge it. */
export const MARK = `\uE000${crypto.getRandomValues(new BigUint64Array(1))[0]}\uE001`;

/** @param {Hit} hit */
export function drawHit({ _index, _id, _score, _source = {}, highlight = {} }) {
  const values = new Map(leaves(_source));
  // A multi-field, such as `author.keyword`, only repeats its parent.
  const matched = new Map(
    Object.entries(highlight).filter(
      ([name]) => values.has(name) || !Object.hasOwn(highlight, name.replace(/\.[^.]*$/, "")),
    ),
  );
  const others = [...values.keys()].filter((name) => !matched.has(name));
  const hidden = new Set(others.slice(Math.max(MAX_FIELDS - matched.size, 0)));
  const names = [...new Set([...values.keys(), ...matched.keys()])];
  const rows = names
    .filter((name) => !hidden.has(name))
    .flatMap((name) => {
      const content = matched.get(name)?.flatMap(marked) ?? [shorten(values.get(name) ?? "")];
      return [html("dt", {}, name), html("dd", {}, ...content)];
    });
  const score = typeof _score === "number" && html("span", {}, `score ${_score.toPrecision(3)}`);
  const more = hidden.size ? `Source, with ${hidden.size} more fields` : "Source";
  return html(
    "article",
    { class: "hit" },
    html("h3", {}, html("span", {}, `${_index} / `, html("b", {}, _id)), score),
    html("dl", {}, ...rows),
    drawJson(more, _source),
  );
}

/**
 * @param {string} title
 * @param {object} value
 */
export function drawJson(title, value) {
  const text = html("pre", {}, JSON.stringify(value, null, 2));
  return html("details", {}, html("summary", {}, title), text);
}

/**
 * Each value by its dotted path.
 * @param {object} object
 * @returns {[string, string][]}
 */
function leaves(object, prefix = "") {
  return Object.entries(object).flatMap(([key, value]) => {
    const isObject = value && Object.getPrototypeOf(value) === Object.prototype;
    if (isObject) return leaves(value, `${prefix}${key}.`);
    return [[prefix + key, typeof value === "string" ? value : JSON.stringify(value)]];
  });
}

/**
 * @param {string} fragment
 * @param {number} number
 */
function marked(fragment, number) {
  const parts = fragment.split(MARK).map((text, at) => (at % 2 ? html("mark", {}, text) : text));
  return number > 0 ? [" … ", ...parts] : parts;
}

/** @param {string} text */
function shorten(text) {
  return text.length > MAX_VALUE_LENGTH
    ? `${text.slice(0, MAX_VALUE_LENGTH).toWellFormed()}…`
    : text;
}
