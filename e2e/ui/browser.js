// The fleet and the browser that all tests share, and their ways to look at a page.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

import { hub, startFleet } from "./fleet.js";
import { PATIENCE_MS, eventually } from "./processes.js";

export const bundlePath = (name) => `bundles/fleet-default/shop-${name}`;
export const deploymentPath = (name, cluster) => `${bundlePath(name)}/clusters/fleet-default/${cluster}`;
export const PAGES = [
  "", "map", "gitrepos", "bundles", "clusters", "clustergroups", "failures", "commits", "windows",
  "gitrepos/fleet-default/shop", "clustergroups/fleet-default/stores", bundlePath("markup"), "clusters/fleet-default/a",
  deploymentPath("markup", "a"), deploymentPath("markup", "b"),
];
// The browser logs a request that fails, whatever the page makes of it.
export const FAILED_REQUEST = /^Failed to load resource/;

export let fleet, browser;

before(async () => {
  fleet = await startFleet();
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
});

after(() => Promise.all([browser?.close(), fleet?.stop()]));

/**
 * A test with a page of its own. It fails on an error in the console, an alert and a request that leaves this machine.
 */
export function browse(name, body, { tolerate, ...options } = {}) {
  test(name, async (t) => {
    const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, ...options });
    t.after(() => context.close());
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults = [];
    let origin = fleet.url;
    page.on("console", (message) => {
      if (["error", "warning"].includes(message.type()) && !tolerate?.test(message.text())) faults.push(message.text());
    });
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(`alert ${dialog.message()}`) && dialog.dismiss());
    page.on("request", (request) => {
      if (!["127.0.0.1", "localhost"].includes(new URL(request.url()).hostname)) faults.push(request.url());
    });
    const open = async (path, url = origin) => {
      origin = url;
      // A change of the hash takes effect in a later task, and until then the last page would pass for this one.
      await page.evaluate(() => document.querySelector("main")?.setAttribute("data-left", ""));
      await page.goto(`${url}/#/${path}`);
      await page.locator("main:not([data-left]) > :not(.loading)").first().waitFor();
    };
    await body(page, open, t);
    assert.deepEqual(faults, []);
  });
}

/** Waits until the element has every one of these texts or patterns. */
export function shows(locator, ...wanted) {
  return eventually(async () => {
    const text = (await locator.innerText()).replace(/\s+/g, " ");
    for (const part of wanted) assert.ok(part instanceof RegExp ? part.test(text) : text.includes(part), `no ${part} in: ${text}`);
  });
}

export const becomes = (read, wanted) => eventually(async () => assert.deepEqual(await read(), wanted));
export const lists = (page, names) => becomes(async () => (await page.locator("[data-row]").allInnerTexts()).sort(), names);
export const isAt = (page, path) => becomes(() => new URL(page.url()).hash, `#/${path}`);
export const hasFocus = (locator) => becomes(() => locator.evaluate((element) => element === document.activeElement), true);
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const rowOf = (scope, name) => scope.locator("tr, li").filter({ hasText: name });
export const chip = (page, state) => page.getByRole("button", { name: new RegExp(`^${state} \\d`) });
export const nodes = (page) => page.locator("*").count();

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Answers some routes in the server's place. `answers` is asked at each request. */
export function answer(page, answers) {
  return page.route(/\/api\/v1\/(?!events)/, (route) => {
    const json = answers()[new URL(route.request().url()).pathname.replace("/api/v1/", "")];
    return json ? route.fulfill({ json, status: json.error ? 503 : 200 }) : route.continue();
  });
}

export let touches = 0;

/** Has the real server send an event. */
export function touch() {
  return hub("label", "--overwrite", "cluster", "spare", `touched=${++touches}`);
}
