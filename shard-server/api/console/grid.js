// The console's shard allocation table: a row for each index, and a column for each pod, by zone.

import { html } from "./dom.js";
import { bytes, plural } from "./format.js";

const STATES = {
  serving: "serving",
  recovering: "recovering",
  leaving: "moving away",
  failed: "failed",
  lost: "on a pod that does not answer",
  unplaced: "without a pod",
};

const inOrder = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @param {Overview} overview
 * @param {boolean} isFiltered
 */
export function drawGrid({ pods: unsorted, indices, left_out }, isFiltered) {
  const pods = unsorted.toSorted(
    (a, b) => inOrder(a.zone ?? "", b.zone ?? "") || inOrder(a.name, b.name),
  );
  const hasUnplaced = indices.some((index) => index.copies.some((copy) => copy.pod === null));
  const columns = [...pods.map((pod) => pod.name), ...(hasUnplaced ? [null] : [])];
  const headings = html(
    "tr",
    {},
    html("th", { scope: "col" }, "Index"),
    ...pods.map(podHeading),
    hasUnplaced && html("th", { scope: "col" }, "No pod"),
  );
  const head = html("thead", {}, pods.some((pod) => pod.zone) && zoneRow(pods), headings);
  const body = html("tbody", {}, ...indices.map((index) => indexRow(index, columns)));
  const empty = isFiltered
    ? ["No index has that in its name."]
    : ["There is no index yet. ", html("code", {}, "sakuin load INDEX FILE"), " makes one."];
  const more = `Not shown: ${plural(left_out, "more index", "more indices")}. Use the filter.`;
  return [
    html("table", { class: "grid" }, head, body),
    indices.length === 0 && html("p", { class: "muted" }, ...empty),
    left_out > 0 && html("p", { class: "muted" }, more),
  ];
}

/** @param {Pod[]} pods */
function zoneRow(pods) {
  const zones = [...Map.groupBy(pods, (pod) => pod.zone)].map(([zone, { length }]) =>
    html("th", { scope: "colgroup", colspan: length }, html("span", {}, zone ?? "no zone")),
  );
  return html("tr", { class: "zones" }, html("td"), ...zones);
}

/** @param {Pod} pod */
function podHeading({ name, answers, memory_bytes, disk }) {
  const used = disk?.total_bytes && 1 - disk.available_bytes / disk.total_bytes;
  const facts = [
    memory_bytes !== null && bytes(memory_bytes),
    typeof used === "number" && `disk ${Math.round(100 * used)}%`,
  ];
  const note = answers ? facts.filter(Boolean).join(" · ") : "does not answer";
  return html("th", { scope: "col", class: answers ? "" : "down" }, name, html("small", {}, note));
}

/**
 * @param {Index} index
 * @param {(string | null)[]} columns
 */
function indexRow({ name, status, closed, documents, bytes: size, copies }, columns) {
  const byPod = Map.groupBy(copies, (copy) => copy.pod);
  const facts = closed ? "closed" : `${plural(documents, "doc")} · ${bytes(size)}`;
  const heading = html(
    "th",
    { scope: "row" },
    html("span", { class: `dot ${status}`, role: "img", "aria-label": status, title: status }),
    html("a", { href: `#search?${new URLSearchParams({ index: name })}` }, name),
    html("small", {}, facts),
  );
  const cells = columns.map((pod) =>
    html("td", {}, html("div", { class: "copies" }, ...(byPod.get(pod) ?? []).map(chip))),
  );
  return html("tr", {}, heading, ...cells);
}

/** @param {Copy} copy */
function chip({ shard, primary, state }) {
  const label = `Shard ${shard}, ${primary ? "primary" : "replica"}, ${STATES[state]}`;
  const classes = `copy ${state}${primary ? " primary" : ""}`;
  return html(
    "span",
    { class: classes, role: "img", "aria-label": label, title: label },
    `${shard}`,
  );
}
