// Draws a search's profile as a timeline of its phases, on the coordinator and on each shard.

import { html, svg } from "./dom.js";
import { duration, plural } from "./format.js";

/** @typedef {{name: string, start: number, nanos: number}} Span */

const MAX_SHARDS = 24;

/** @param {Profile} profile */
export function drawTimeline({ coordinator, shards }) {
  let end = 0;
  const phases = coordinator.phases.map(({ name, time_in_nanos: nanos }) => {
    end += nanos;
    return { name, start: end - nanos, nanos };
  });
  const slowest = shards.toSorted((a, b) => work(b) - work(a)).slice(0, MAX_SHARDS);
  const shown = shards.filter((shard) => slowest.includes(shard));
  const spans = shown.map((shard) => shardSpans(shard, phases));
  const whole = Math.max(1, end, ...spans.flat().map(({ start, nanos }) => start + nanos));

  const rows = shown.map(({ index, shard_id, node_id, answer }, number) => {
    const how = answer.toLowerCase() === "searched" ? "" : `, ${answer.toLowerCase()}`;
    return row(`${index} ${shard_id}`, `${node_id}${how}`, spans[number] ?? [], whole);
  });
  const leftOut = shards.length - shown.length;
  return [
    html("p", { class: "axis" }, html("span", {}, "0"), html("span", {}, duration(whole / 1e3))),
    html("ol", { class: "timeline" }, row("Coordinator", "", phases, whole), ...rows),
    html(
      "p",
      { class: "muted" },
      leftOut > 0 && `Not shown: ${plural(leftOut, "faster shard")}. `,
      "A shard's bar has its measured length, and is drawn from the start of its phase. ",
      "The last pod to answer a query fetches its hits in the same call.",
    ),
  ];
}

/** @param {ShardProfile} shard */
function work({ query, fetch }) {
  return query.time_in_nanos + (fetch?.time_in_nanos ?? 0);
}

/**
 * @param {ShardProfile} shard
 * @param {Span[]} phases
 * @returns {Span[]}
 */
function shardSpans({ query, fetch }, phases) {
  /** @param {string} name */
  const startOf = (name) => phases.find((phase) => phase.name === name)?.start;
  const first = { name: "query", start: startOf("query") ?? 0, nanos: query.time_in_nanos };
  if (!fetch) return [first];
  const start = startOf("fetch") ?? first.start + first.nanos;
  return [first, { name: "fetch", start, nanos: fetch.time_in_nanos }];
}

/**
 * @param {string} title
 * @param {string} note
 * @param {Span[]} spans
 * @param {number} whole
 */
function row(title, note, spans, whole) {
  const bars = spans.map(({ name, start, nanos }) => {
    const [x, width] = [(100 * start) / whole, Math.max((100 * nanos) / whole, 0.5)];
    return svg("rect", { class: name, x: `${x}%`, width: `${width}%`, height: "100%" });
  });
  const times = spans.map(({ name, nanos }) =>
    html("span", { class: `reading ${name}` }, `${name} ${duration(nanos / 1e3)}`),
  );
  return html(
    "li",
    {},
    html("p", {}, html("b", {}, title), html("small", {}, note)),
    svg("svg", { "aria-hidden": "true" }, ...bars),
    html("p", { class: "times" }, ...times),
  );
}
