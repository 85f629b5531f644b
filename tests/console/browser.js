// Test helpers: opens the console's pages in Chromium, and calls the cluster's REST API directly.

import assert from "node:assert/strict";
import { after } from "node:test";
import { chromium } from "playwright-core";

/** @import { BrowserContextOptions, Page } from "playwright-core" */
/** @import { TestContext } from "node:test" */

/** Generous, because the machine may be saturated. Only a failing test waits this long. */
const TIMEOUT_MS = 90_000;

export const url = process.env.SAKUIN_URL ?? "";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

/**
 * A blank page. The test fails if it throws, violates its CSP, opens a dialog or leaves its origin.
 * @param {TestContext} test
 * @param {BrowserContextOptions} [options]
 */
export async function newPage(test, options = {}) {
  const context = await browser.newContext({
    baseURL: url,
    viewport: { width: 1280, height: 800 },
    ...options,
  });
  context.setDefaultTimeout(TIMEOUT_MS);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on("console", (message) => {
    const isRefusal = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isRefusal) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!request.url().startsWith(options.baseURL ?? url)) faults.push(request.url());
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/**
 * Repeats assertions until they hold, for a page that is a moment behind its cluster.
 * @param {() => Promise<void>} check
 */
export async function eventually(check) {
  const deadline = performance.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
  }
}

/**
 * @param {Page} page
 * @param {string} name
 */
export async function screenshot(page, name) {
  const directory = process.env.SCREENSHOTS;
  if (directory) await page.screenshot({ path: `${directory}/${name}.png`, fullPage: true });
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object | string} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const response = await fetch(url + path, {
    method,
    headers: { "content-type": "application/json" },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  const reply = await response.json();
  assert.ok(response.ok, JSON.stringify(reply));
  return reply;
}
