// The console's cluster page: polls for health, shard copies, recoveries and advice, and draws
// them.

import { call, errorMessage, HttpError } from "./api.js";
import { byId, html, inputById, showMessage, update } from "./dom.js";
import { bytes, count, plural } from "./format.js";
import { drawGrid } from "./grid.js";
import { Plots } from "./plots.js";

const REFRESH_MS = 2000;
/** Advice changes slowly, and is more expensive to compute. */
const ADVICE_MS = 10_000;

const HEADLINES = {
  green: ["Green", "Every copy of every shard serves."],
  yellow: ["Yellow", "Every shard serves, but some lack a copy."],
  red: ["Red", "Some shards have no primary."],
};

const plots = new Plots();

export function pollCluster() {
  const refreshSoon = poll(refresh, REFRESH_MS);
  poll(refreshAdvice, ADVICE_MS);
  inputById("filter").addEventListener("input", refreshSoon);
}

/**
 * Calls `work` repeatedly, with a pause after each call, except while the tab is hidden.
 * @param {() => Promise<void>} work
 * @param {number} pause
 * @returns {() => void} Cuts the next pause short.
 */
function poll(work, pause) {
  let wake = () => {};
  document.addEventListener("visibilitychange", () => wake());
  (async () => {
    for (;;) {
      const woken = new Promise((resolve) => {
        wake = () => resolve(null);
      });
      if (!document.hidden) await work();
      await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pause))]);
    }
  })();
  return () => wake();
}

async function refresh() {
  const filter = inputById("filter").value.trim().toLowerCase();
  try {
    const [overview, reshards] = await Promise.all([
      call(`/_ui/overview?${new URLSearchParams({ filter })}`),
      call("/_cat/reshard?format=json"),
    ]);
    draw(overview, reshards, filter !== "");
    showMessage("cluster-error");
  } catch (error) {
    const isDenied = error instanceof HttpError && [401, 403].includes(error.status);
    const what = isDenied ? "You may not see this page" : "The cluster does not answer";
    showMessage("cluster-error", `${what}: ${errorMessage(error)}`);
    document.title = "sakuin";
  }
  byId("live").classList.toggle("stale", !byId("cluster-error").hidden);
}

/**
 * @param {Overview} overview
 * @param {Reshard[]} reshards
 * @param {boolean} isFiltered
 */
function draw(overview, reshards, isFiltered) {
  document.title = `${overview.cluster}: ${overview.status}`;
  update(byId("identity"), html("b", {}, overview.cluster), ` ${overview.release}`);
  update(byId("health"), ...drawHealth(overview));
  update(byId("totals"), ...drawTotals(overview));
  plots.record(overview);
  update(byId("plots"), ...plots.draw());
  update(byId("grid"), ...drawGrid(overview, isFiltered));
  const progress = [...reshards.map(drawReshard), ...overview.recoveries.map(drawRecovery)];
  update(byId("progress"), ...progress);
  byId("progress-card").hidden = progress.length === 0;
  byId("live").hidden = false;
}

/** @param {Overview} overview */
function drawHealth({ status, reasons }) {
  const [colour, meaning] = HEADLINES[status];
  const items = reasons.map(({ cause, status, shards, indices, more_indices }) => {
    const names = indices.join(", ") + (more_indices ? ` and ${count(more_indices)} more` : "");
    const effect = status === "red" ? "without a primary" : "short of a copy";
    const detail = `${plural(shards, "shard")} of ${names} ${effect}`;
    return html("li", { class: status }, html("b", {}, cause), html("small", {}, detail));
  });
  return [
    html("h1", {}, html("span", { class: `dot ${status}` }), colour),
    html("p", { class: "muted" }, meaning),
    items.length > 0 && html("ul", { class: "reasons" }, ...items),
  ];
}

/** @param {Overview} overview */
function drawTotals({ totals, pods }) {
  /** @type {(part: number, whole: number) => string} */
  const share = (part, whole) => count(part) + (part === whole ? "" : ` of ${count(whole)}`);
  const figures = {
    Pods: share(pods.filter((pod) => pod.answers).length, pods.length),
    Indices: count(totals.indices),
    Copies: share(totals.serving, totals.copies),
    Documents: count(totals.documents),
    "On disk": bytes(totals.bytes),
  };
  return Object.entries(figures).map(([name, figure]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, figure)),
  );
}

/** @param {Reshard} reshard */
function drawReshard({ index, from, to, phase, percent, reason }) {
  const done = Number.parseFloat(percent) || 0;
  const title = `${index}: from ${from} to ${plural(Number(to), "shard")}`;
  const detail = `${phase.replace("_", " ")}, ${reason ?? `${Math.round(done)}%`}`;
  return progressRow(title, detail, done);
}

/** @param {Recovery} recovery */
function drawRecovery({ index, shard, from, to, stage, bytes: all, bytes_done }) {
  const title = `${index}: shard ${shard} ${from ? `from ${from} to` : "on"} ${to}`;
  if (stage === "index") {
    const detail = `copying, ${bytes(bytes_done)} of ${bytes(all)}`;
    return progressRow(title, detail, (100 * bytes_done) / Math.max(all, 1));
  }
  return progressRow(title, stage === "init" ? "starting" : "catching up with the log");
}

/**
 * @param {string} title
 * @param {string} detail
 * @param {number} [percent]
 */
function progressRow(title, detail, percent) {
  const bar = html("progress", { max: 100, "aria-label": title });
  if (percent !== undefined) bar.setAttribute("value", `${percent}`);
  return html("li", {}, html("b", {}, title), bar, html("small", {}, detail));
}

async function refreshAdvice() {
  try {
    /** @type {{advice: Advice[]}} */
    const { advice } = await call("/_advice");
    const items = advice.map(({ index, reason, edit }) =>
      html(
        "li",
        {},
        html("p", {}, index && html("b", {}, `${index}: `), reason),
        html("code", {}, edit),
      ),
    );
    const none = html("p", { class: "muted" }, "Nothing needs changing.");
    update(byId("advice"), items.length ? html("ul", { class: "advice" }, ...items) : none);
  } catch (error) {
    update(byId("advice"), html("p", { class: "muted" }, `Not available: ${errorMessage(error)}`));
  }
}
