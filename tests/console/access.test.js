// The console under the API's access rules. Each user in `users/` has their name as their password.

import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage, screenshot, url } from "./browser.js";

/** @param {string} name */
function loggedIn(name) {
  return { httpCredentials: { username: name, password: name } };
}

test("without credentials, the browser is told to ask for them", async () => {
  for (const path of ["/_ui", "/_ui/main.js", "/_ui/overview"]) {
    const response = await fetch(url + path);
    assert.equal(response.status, 401);
    assert.match(response.headers.get("www-authenticate") ?? "", /^Basic /);
  }
});

test("someone who may read one index can search it, and sees nothing else", async (t) => {
  const authorization = `Basic ${btoa("admin:admin")}`;
  assert.ok((await fetch(`${url}/salaries`, { method: "PUT", headers: { authorization } })).ok);
  const page = await newPage(t, loggedIn("reader"));
  await page.goto("/_ui");
  await page.getByRole("alert").getByText("You may not see this page").waitFor();
  assert.ok(await page.locator("#live").isHidden());
  await screenshot(page, "denied");

  await page.goto("/_ui#search?q=summary:island");
  await page.getByText("5 hits in").waitFor();
  await page.locator("#index-names option[value=books]").waitFor({ state: "attached" });
  assert.ok(!(await page.content()).includes("salaries"));
});

test("someone who may only monitor sees the cluster, and no document", async (t) => {
  const page = await newPage(t, loggedIn("watcher"));
  await page.goto("/_ui");
  await page.getByRole("link", { name: "books" }).click();
  await page.locator("#search-error").getByText("watcher").waitFor();
  assert.equal(await page.locator(".hit").count(), 0);
});
