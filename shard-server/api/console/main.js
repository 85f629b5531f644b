// The console's entry point: routes the URL's fragment to the cluster page or the search page.

import { pollCluster } from "./cluster.js";
import { byId, inputById } from "./dom.js";
import { listenToSearchForm, openSearch } from "./search.js";

function route() {
  const [, name, query] = location.hash.match(/^#([^?]*)\??(.*)$/) ?? [];
  const current = name === "search" ? "search" : "cluster";
  for (const page of ["cluster", "search"]) {
    byId(page).hidden = page !== current;
    byId(`to-${page}`).ariaCurrent = page === current ? "page" : null;
  }
  if (current !== "search") return;
  openSearch(new URLSearchParams(query));
  if (!byId("search").contains(document.activeElement)) inputById("query").focus();
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (byId("search").hidden) location.hash = "#search";
  else inputById("query").focus();
});
listenToSearchForm();
route();
pollCluster();
