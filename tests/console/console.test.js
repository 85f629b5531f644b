// Browser tests of the web console. The tests share one cluster, and run in order.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, eventually, newPage, screenshot, url } from "./browser.js";

/** @import { Page } from "playwright-core" */

const MARKUP = [
  '<script>alert("script")</script>',
  "<img src=x onerror=alert(1)>",
  '<a href="javascript:alert(2)">payload</a>',
  "</dd></article><h1>payload</h1> <em>payload</em> <mark>forged</mark> &amp; &lt;b&gt;",
].join(" ");

/**
 * @param {Page} page
 * @param {string} colour
 */
function health(page, colour) {
  return page.getByRole("heading", { level: 1, name: colour }).waitFor();
}

/**
 * @param {Page} page
 * @param {string} index
 * @param {string} query
 */
async function search(page, index, query) {
  await page.getByRole("combobox", { name: "Index" }).fill(index);
  await page.getByRole("textbox", { name: "Query" }).fill(query);
  await page.getByRole("button", { name: "Search" }).click();
}

function waitForGreen() {
  return call("GET", "/_cluster/health?wait_for_status=green&wait_for_nodes=3&timeout=80s");
}

/** @param {string} name */
async function processOf(name) {
  return Number((await call("GET", `/_nodes/${name}`)).nodes[name].process.id);
}

test("the grid shows each copy on its pod, and can be filtered", async (t) => {
  await waitForGreen();
  const page = await newPage(t);
  await page.goto("/_ui");
  await health(page, "Green");
  await eventually(async () => {
    const drawn = await page
      .locator("#grid tbody td")
      .evaluateAll((cells) =>
        cells.flatMap((cell, pod) =>
          [...cell.querySelectorAll(".copy")].map((copy) => `sakuin-${pod} ${copy.ariaLabel}`),
        ),
      );
    /** @type {{node: string, shard: string, prirep: string}[]} */
    const rows = await call("GET", "/_cat/shards/books?format=json");
    const expected = rows.map(
      (it) => `${it.node} Shard ${it.shard}, ${it.prirep === "p" ? "primary" : "replica"}, serving`,
    );
    assert.deepEqual(drawn.sort(), expected.sort());
    assert.match(await page.locator("#totals").innerText(), /Documents\s+24\s/);
  });

  await page.getByLabel("Filter indices").fill("nothing");
  await page.getByText("No index has that in its name.").waitFor();
});

test("the plots count what any node is asked", async (t) => {
  const page = await newPage(t);
  await page.goto("/_ui/");
  await health(page, "Green");
  const other = (await call("GET", "/_nodes/sakuin-2")).nodes["sakuin-2"].http.publish_address;
  let isBusy = true;
  const searching = (async () => {
    while (isBusy) {
      await (await fetch(`http://${other}/books/_search`)).text();
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  })();
  try {
    await page.locator(".reading", { hasText: /[1-9].* searches/ }).waitFor();
    const latency = page.locator("figure", { hasText: "Search latency" });
    await latency.locator(".reading", { hasText: /\d (µs|ms|s) median/ }).waitFor();
    await latency.locator("g.first").first().waitFor({ state: "attached" });
  } finally {
    isBusy = false;
    await searching;
  }
});

test("a search marks its matches, draws its phases, and turns pages", async (t) => {
  const page = await newPage(t);
  await page.goto("/_ui#search");
  await search(page, "books", "summary:island");
  const { count } = await call("GET", "/books/_count?q=summary:island");
  await page.getByText(new RegExp(`^${count} hits in`)).waitFor();
  assert.equal(await page.locator(".hit").count(), count);
  assert.deepEqual(new Set(await page.locator("mark").allInnerTexts()), new Set(["island"]));
  const rows = page.locator(".timeline li");
  assert.equal(await rows.count(), 4);
  assert.match(await rows.first().innerText(), /Coordinator[\s\S]*prepare \d[\s\S]*query \d/);
  assert.ok((await page.locator(".timeline rect.fetch").count()) > 0);
  await screenshot(page, "search");

  await search(page, "books", '{"sort": "year", "aggs": {"last": {"max": {"field": "year"}}}}');
  await page.getByText("1–10 of 24 hits").waitFor();
  assert.match(await page.locator("#hits pre").first().innerText(), /"last": \{\s+"value": \d{4}/);
  await page.getByRole("link", { name: "Next" }).click();
  await page.getByText("11–20 of 24 hits").waitFor();
  await page.goBack();
  await page.getByText("1–10 of 24 hits").waitFor();

  await search(page, "absent", "");
  await page.getByRole("alert").getByText("no such index [absent]").waitFor();
  assert.ok(await page.locator("#results").isHidden());
});

test("a document full of markup stays text", async (t) => {
  const [id, name] = ['"><img src=x onerror=alert(3)>', "<b onclick=alert(4)>name</b>"];
  const fields = JSON.stringify({ text: MARKUP, [name]: MARKUP, untouched: "<i>plain</i>" });
  const source = fields.replace("{", '{"large":9007199254740993,');
  await call("PUT", `/markup/_doc/${encodeURIComponent(id)}?refresh=true`, source);
  t.after(() => call("DELETE", "/markup"));
  const page = await newPage(t);
  await page.goto("/_ui#search?index=markup&q=payload");
  await page.getByText("1 hit in").waitFor();
  await page.getByText("Source").click();

  const hit = page.locator(".hit");
  assert.ok((await hit.locator("h3").innerText()).includes(id));
  assert.deepEqual(await hit.locator("dt").allInnerTexts(), ["large", "text", name, "untouched"]);
  const values = ["9007199254740993", MARKUP, MARKUP, "<i>plain</i>"];
  assert.deepEqual(await hit.locator("dd").allInnerTexts(), values);
  assert.deepEqual(await hit.locator("dd *").allInnerTexts(), Array(6).fill("payload"));
  assert.equal(await page.locator("#hits :is(script, img, a, h1, em, i)").count(), 0);
  await screenshot(page, "markup");

  await search(page, "no<img src=x onerror=alert(5)>", "");
  await page.getByRole("alert").getByText("no<img src=x onerror=alert(5)>").waitFor();
  const write = () => {
    document.body.innerHTML = "<p>";
  };
  // On a page of its own, since the browser reports the attempt as an error.
  const other = await page.context().newPage();
  await other.goto("/_ui");
  await assert.rejects(other.evaluate(write), /TrustedHTML/);
});

test("everything works by keyboard, and a refresh keeps the focus", async (t) => {
  await waitForGreen();
  const page = await newPage(t);
  await page.goto("/_ui");
  await health(page, "Green");
  const focused = page.locator(":focus");
  for (const _ of ["Cluster", "Search", "the filter", "the grid", "books"]) {
    await page.keyboard.press("Tab");
  }
  await call("PUT", "/books/_doc/extra?refresh=true", { title: "Extra" });
  await page.getByText("25 docs").waitFor();
  await call("DELETE", "/books/_doc/extra?refresh=true");
  assert.equal(await focused.innerText(), "books");

  await page.keyboard.press("Enter");
  await page.getByText("1–10 of 24 hits").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("/");
  await page.keyboard.type("title:treasure");
  await page.keyboard.press("Enter");
  await page.locator("mark", { hasText: "Treasure" }).waitFor();
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.locator("pre", { hasText: '"year": 1883' }).waitFor();
});

test("no page is wider than a narrow window, light or dark", async (t) => {
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    const page = await newPage(t, { viewport: { width: 340, height: 700 }, colorScheme });
    const pages = { cluster: "#grid table", "search?index=books&q=island": ".timeline" };
    for (const [route, landmark] of Object.entries(pages)) {
      await page.goto(`/_ui#${route}`);
      await page.locator(landmark).waitFor();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340);
      await screenshot(page, `narrow-${colorScheme}-${route.split("?")[0]}`);
    }
    await page.close();
  }
});

test("copies with no pod show with their reason, and with advice", async (t) => {
  await call("PUT", "/crowded", { settings: { number_of_replicas: 5 } });
  t.after(() => call("DELETE", "/crowded"));
  const page = await newPage(t);
  await page.goto("/_ui");
  await page.getByText("too few usable pods to keep 6 copies apart").first().waitFor();
  await page.getByRole("img", { name: "Shard 0, replica, without a pod" }).waitFor();
  const advice = page.locator(".advice li", { hasText: "crowded: " });
  assert.match(await advice.locator("code").innerText(), /replicas/);
  await screenshot(page, "advice");
});

// A local cluster has no zones, and its recoveries are over too soon to be watched.
test("zones, recoveries and reshards are drawn from what the cluster reports", async (t) => {
  const page = await newPage(t, { colorScheme: "dark" });
  /** @type {Overview} */
  const overview = await call("GET", "/_ui/overview");
  for (const [number, pod] of overview.pods.entries())
    pod.zone = ["west", "east"][number % 2] ?? null;
  const progress = { stage: "index", bytes: 4 << 20, bytes_done: 1 << 20 };
  overview.recoveries = [
    { index: "books", shard: 1, from: "sakuin-0", to: "sakuin-2", ...progress },
  ];
  const reshards = [{ index: "books", from: "3", to: "7", phase: "building", percent: "40" }];
  await page.route("**/_ui/overview*", (route) => route.fulfill({ json: overview }));
  await page.route("**/_cat/reshard*", (route) => route.fulfill({ json: reshards }));
  await page.goto("/_ui");

  /** @param {string} name */
  const percent = (name) => page.getByRole("progressbar", { name }).getAttribute("value");
  assert.equal(await percent("books: from 3 to 7 shards"), "40");
  assert.equal(await percent("books: shard 1 from sakuin-0 to sakuin-2"), "25");
  const headings = await page.locator("#grid thead th").allInnerTexts();
  const names = headings.map((text) => text.split("\n")[0]);
  assert.deepEqual(names, ["east", "west", "Index", "sakuin-1", "sakuin-0", "sakuin-2"]);
  assert.equal(await page.locator(".zones th").last().getAttribute("colspan"), "2");
  await screenshot(page, "progress");
});

test("a real reshard shows while it waits, and the grid follows it", async (t) => {
  await call("PUT", "/growing/_doc/1", { n: 1 });
  t.after(() => call("DELETE", "/growing"));
  await waitForGreen();
  const page = await newPage(t);
  await page.goto("/_ui");
  await health(page, "Green");
  // Some of the new shards belong on this node, so they cannot be finished while it is frozen.
  const frozen = await processOf("sakuin-2");
  process.kill(frozen, "SIGSTOP");
  try {
    await call("PUT", "/growing/_settings", { number_of_shards: 4 });
    await page.getByRole("progressbar", { name: "growing: from 1 to 4 shards" }).waitFor();
    await screenshot(page, "reshard");
  } finally {
    process.kill(frozen, "SIGCONT");
  }
  await page.locator("tr", { hasText: "growing" }).locator(".copy.serving").nth(7).waitFor();
  await page.locator("#progress-card").waitFor({ state: "hidden" });
});

test("the loss of a node shows with its reason, and so does its return", async (t) => {
  await waitForGreen();
  const page = await newPage(t);
  await page.goto("/_ui");
  await health(page, "Green");
  // A node that is killed outright is back before the page next looks.
  const victim = await processOf("sakuin-1");
  process.kill(victim, "SIGSTOP");
  try {
    await health(page, "Yellow");
    await page.locator(".reasons").getByText("sakuin-1 does not answer").first().waitFor();
    await page.getByRole("columnheader", { name: "sakuin-1 does not answer" }).waitFor();
    assert.ok((await page.locator("#grid td:nth-of-type(2) .copy.lost").count()) > 0);
    assert.equal(await page.locator("#grid td:nth-of-type(2) .copy.serving").count(), 0);
    await screenshot(page, "node-lost");
  } finally {
    process.kill(victim, "SIGKILL");
  }
  await health(page, "Green");
  assert.equal(await page.locator("#grid .copy.lost").count(), 0);
});

test("a page that loses its own connection says so, and carries on by itself", async (t) => {
  const page = await newPage(t);
  await page.goto(`${url}/_ui`);
  await health(page, "Green");
  await page.context().setOffline(true);
  await page.getByRole("alert").getByText("The cluster does not answer").waitFor();
  await screenshot(page, "offline");
  await page.context().setOffline(false);
  await page.getByRole("alert").waitFor({ state: "hidden" });
});
