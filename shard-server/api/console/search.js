// The console's search page. The URL holds the search, so Back and bookmarks work.

import { call, errorMessage, parse } from "./api.js";
import { byId, html, inputById, showMessage, update } from "./dom.js";
import { count, plural } from "./format.js";
import { drawHit, drawJson, MARK } from "./hits.js";
import { drawTimeline } from "./timeline.js";

/** @typedef {{index: string, q: string, page: number}} Search */

const PAGE_SIZE = 10;

let running = new AbortController();

export function listenToSearchForm() {
  const form = /** @type {HTMLFormElement} */ (byId("search-form"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const search = { index: inputById("index").value.trim(), q: inputById("query").value, page: 1 };
    if (location.hash === link(search)) run(search);
    else location.hash = link(search);
  });
  inputById("query").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
}

/** @param {URLSearchParams} parameters */
export function openSearch(parameters) {
  const page = Math.max(Number.parseInt(parameters.get("page") ?? "", 10) || 1, 1);
  const search = { index: parameters.get("index") ?? "", q: parameters.get("q") ?? "", page };
  suggestIndices();
  if (parameters.size === 0) return;
  inputById("index").value = search.index;
  inputById("query").value = search.q;
  run(search);
}

/** @param {Search} search */
function link({ index, q, page }) {
  return `#search?${new URLSearchParams({ index, q, page: `${page}` })}`;
}

async function suggestIndices() {
  // Without the right to list them, names can still be typed.
  const found = await call("/_resolve/index/*").catch(() => ({}));
  const all = [found.aliases, found.data_streams, found.indices].flatMap((list) => list ?? []);
  update(byId("index-names"), ...all.map(({ name }) => html("option", { value: name })));
}

/** @param {Search} search */
async function run(search) {
  running.abort();
  running = new AbortController();
  const { signal } = running;
  byId("results").classList.add("stale");
  try {
    const body = request(search);
    const path = search.index ? `/${encodeURIComponent(search.index)}/_search` : "/_search";
    draw(await call(path, { body, signal }), search, body);
  } catch (error) {
    if (signal.aborted) return;
    showMessage("search-error", errorMessage(error));
    byId("results").hidden = true;
  }
  byId("results").classList.remove("stale");
}

/** @param {Search} search */
function request({ q, page }) {
  const text = q.trim();
  const simple = text ? { query: { query_string: { query: text } } } : {};
  const given = text.startsWith("{") ? parse(text) : simple;
  const size = Number(given.size ?? PAGE_SIZE);
  const highlight = { fields: { "*": {} }, fragment_size: 300, number_of_fragments: 3 };
  return {
    ...given,
    size,
    from: Number(given.from ?? 0) + (page - 1) * size,
    highlight: { ...(given.highlight ?? highlight), pre_tags: [MARK], post_tags: [MARK] },
    profile: true,
  };
}

/**
 * @param {SearchResponse} found
 * @param {Search} search
 * @param {{from: number, size: number}} body
 */
function draw({ took, timed_out, _shards, hits, aggregations, profile }, search, { from, size }) {
  const { value, relation } = hits.total ?? { value: from + hits.hits.length, relation: "gte" };
  const end = from + hits.hits.length;
  const range =
    hits.hits.length > 0 && (from > 0 || end < value) ? `${count(from + 1)}–${count(end)} of ` : "";
  const total = `${relation === "gte" ? "at least " : ""}${plural(value, "hit")}`;
  update(byId("found"), `${range}${total} in ${took ? count(took) : "under 1"} ms`);
  const failed = _shards.failed > 0 && `${_shards.failed} of ${_shards.total} shards failed`;
  const why = failed || (timed_out && "The search timed out");
  showMessage("search-error", why ? `${why}, so hits may be missing.` : undefined);

  const summary = aggregations ? [drawJson("Aggregations", aggregations)] : [];
  summary[0]?.toggleAttribute("open", true);
  byId("hits").replaceChildren(...summary, ...hits.hits.map(drawHit));
  update(byId("timeline"), ...(profile ? drawTimeline(profile) : []));

  /** @type {(label: string, page: number) => HTMLElement} */
  const pageLink = (label, page) => html("a", { href: link({ ...search, page }) }, label);
  const hasMore = size > 0 && hits.hits.length === size && (end < value || relation === "gte");
  const previous = search.page > 1 && pageLink("Previous", search.page - 1);
  update(byId("pager"), previous, hasMore && pageLink("Next", search.page + 1));
  byId("results").hidden = false;
  if (search.page > 1) scrollTo(0, 0);
}
