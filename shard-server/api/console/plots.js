// Plots the request rates and latencies that were sampled since the console was opened.

import { html, svg } from "./dom.js";
import { duration, rate } from "./format.js";
import { compare } from "./rates.js";

/** @import { Sample } from "./rates.js" */
/** @typedef {{title: string, format: (value: number) => string, lines: [keyof Sample, string, string][]}} Plot */

const SHORTEST_SPAN_MS = 60_000;
const LONGEST_SPAN_MS = 600_000;
/** A line is broken where samples are further apart than this. */
const GAP_MS = 10_000;

/** Each line is a key of `Sample`, a label and a colour class. @type {Plot[]} */
const PLOTS = [
  {
    title: "Requests a second",
    format: rate,
    lines: [
      ["searches", "searches", "first"],
      ["gets", "gets", "second"],
      ["errors", "errors", "bad"],
    ],
  },
  {
    title: "Search latency",
    format: duration,
    lines: [
      ["searchMedian", "median", "first"],
      ["searchTail", "p99", "second"],
    ],
  },
  { title: "Writes a second", format: rate, lines: [["documents", "documents", "first"]] },
  {
    title: "Write latency",
    format: duration,
    lines: [
      ["writeMedian", "median", "first"],
      ["writeTail", "p99", "second"],
    ],
  },
];

export class Plots {
  /** @type {{at: number, sample: Sample}[]} */
  #history = [];
  /** @type {Overview["activity"] | undefined} */
  #last;

  /** @param {Overview} overview */
  record({ activity, bounds_micros }) {
    const at = performance.now();
    this.#history = this.#history.filter((point) => at - point.at < LONGEST_SPAN_MS);
    if (this.#last)
      this.#history.push({ at, sample: compare(this.#last, activity, bounds_micros) });
    this.#last = activity;
  }

  draw() {
    return PLOTS.map((plot) => this.#figure(plot));
  }

  /** @param {Plot} plot */
  #figure({ title, format, lines: all }) {
    const hasErrors = this.#history.some(({ sample }) => sample.errors > 0);
    const lines = all.filter(([key]) => key !== "errors" || hasErrors);
    const [first, last] = [this.#history[0], this.#history.at(-1)];
    const end = last?.at ?? 0;
    const minutes = Math.ceil(Math.max(end - (first?.at ?? 0), SHORTEST_SPAN_MS) / 60_000);
    const values = lines.flatMap(([key]) => this.#history.map(({ sample }) => sample[key] ?? 0));
    const highest = Math.max(0, ...values);
    const top = roundUp(highest);
    /** @type {(at: number, value: number) => [number, number]} */
    const toPoint = (at, value) => [100 - (end - at) / (minutes * 600), 100 - (100 * value) / top];

    const legend = lines.map(([key, label, colour]) => {
      const value = last?.sample[key] ?? null;
      const amount = html("b", {}, value === null ? "–" : format(value));
      return html("span", { class: `reading ${colour}` }, amount, ` ${label}`);
    });
    const shapes = lines.toReversed().flatMap(([key, , colour]) =>
      this.#runs(key).map((run) => {
        const points = run.map(({ at, value }) => toPoint(at, value));
        const line = `M${points.join("L")}h0`;
        const area = `${line}V100H${points[0]?.[0]}Z`;
        const paths = [svg("path", { class: "area", d: area }), svg("path", { d: line })];
        return svg("g", { class: colour }, ...paths);
      }),
    );
    const rules = svg("path", { class: "rule", d: "M0,0H100M0,50H100M0,100H100" });
    const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" };
    const scale = highest > 0 ? `0 to ${format(top)}` : last && "idle";
    return html(
      "figure",
      { class: "card plot" },
      html("figcaption", {}, html("h2", {}, title), html("p", {}, ...legend)),
      svg("svg", frame, rules, ...shapes),
      html(
        "p",
        { class: "axis" },
        html("span", {}, minutes > 1 ? `last ${minutes} minutes` : "last minute"),
        html("span", {}, scale),
      ),
    );
  }

  /**
   * Splits a series into unbroken runs of samples, and drops the runs that are all zero.
   * @param {keyof Sample} key
   */
  #runs(key) {
    /** @type {{at: number, value: number}[][]} */
    const runs = [];
    let previous = -Infinity;
    for (const { at, sample } of this.#history) {
      const value = sample[key];
      if (value !== null && at - previous > GAP_MS) runs.push([]);
      if (value !== null) runs.at(-1)?.push({ at, value });
      previous = value === null ? -Infinity : at;
    }
    return runs.filter((run) => run.some(({ value }) => value > 0));
  }
}

/**
 * The next of 1, 2, 5, 10, 20 and so on.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}
