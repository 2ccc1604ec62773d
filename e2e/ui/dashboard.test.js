// The dashboard in Chromium. One file, so that all tests share one fleet and one browser.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

import { BUNDLES, MARKUP, greet, hub, serve, startFleet, startStages } from "./fleet.js";
import { largeAnswers } from "./large.js";
import { PATIENCE_MS, eventually, run } from "./processes.js";
import { relayToHub } from "./relay.js";

const bundlePath = (name) => `bundles/fleet-default/shop-${name}`;
const deploymentPath = (name, cluster) => `${bundlePath(name)}/clusters/fleet-default/${cluster}`;
const PAGES = [
  "", "map", "gitrepos", "bundles", "clusters", "clustergroups", bundlePath("markup"), "clusters/fleet-default/a",
  deploymentPath("markup", "a"), deploymentPath("markup", "b"),
];
// The browser logs a request that fails, whatever the page makes of it.
const FAILED_REQUEST = /^Failed to load resource/;

let fleet, browser;

before(async () => {
  fleet = await startFleet();
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
});

after(() => Promise.all([browser?.close(), fleet?.stop()]));

/**
 * A test with a page of its own. It fails on an error in the console, an alert, a request to another origin and a
 * request that is no GET.
 */
function browse(name, body, { tolerate, ...options } = {}) {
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
      if (new URL(request.url()).origin !== origin || request.method() !== "GET") faults.push(`${request.method()} ${request.url()}`);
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
function shows(locator, ...wanted) {
  return eventually(async () => {
    const text = (await locator.innerText()).replace(/\s+/g, " ");
    for (const part of wanted) assert.ok(part instanceof RegExp ? part.test(text) : text.includes(part), `no ${part} in: ${text}`);
  });
}

const becomes = (read, wanted) => eventually(async () => assert.deepEqual(await read(), wanted));
const lists = (page, names) => becomes(async () => (await page.locator("[data-row]").allInnerTexts()).sort(), names);
const isAt = (page, path) => becomes(() => new URL(page.url()).hash, `#/${path}`);
const hasFocus = (locator) => becomes(() => locator.evaluate((element) => element === document.activeElement), true);
const region = (page, name) => page.getByRole("region", { name, exact: true });
const rowOf = (scope, name) => scope.locator("tr, li").filter({ hasText: name });
const chip = (page, state) => page.getByRole("button", { name: new RegExp(`^${state} \\d`) });
const nodes = (page) => page.locator("*").count();

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Answers some routes in the server's place. `answers` is asked at each request. */
function answer(page, answers) {
  return page.route(/\/api\/v1\/(?!events)/, (route) => {
    const json = answers()[new URL(route.request().url()).pathname.replace("/api/v1/", "")];
    return json ? route.fulfill({ json, status: json.error ? 503 : 200 }) : route.continue();
  });
}

let touches = 0;

/** Has the real server send an event. */
function touch() {
  return hub("label", "--overwrite", "cluster", "spare", `touched=${++touches}`);
}

browse("the overview lists each problem once, and what merely waits apart", async (page, open) => {
  await open("");
  await shows(page.locator("main"), "7 bundles on 3 clusters", /Deployments \d+ of 14 Ready/);
  const attention = region(page, "Needs attention");
  await becomes(async () => (await attention.locator("[data-row]").allInnerTexts()).sort(),
    ["shop-approved", "shop-broken", "shop-drifted", "shop-markup", "spare"]);
  await shows(rowOf(attention, "shop-broken"), "a and 1 more are NotReady", "web:missing");
  await shows(region(page, "On its way"), "shop-nightly", "shop-soaking");
  await rowOf(attention, "shop-drifted").getByRole("link", { name: "b: Modified" }).click();
  await isAt(page, deploymentPath("drifted", "b"));
});

browse("a repository or cluster needs attention only for what no bundle reports", async (page, open) => {
  const [base] = largeAnswers().bundles.items;
  const rows = (kind, ...all) => ({ items: all.map(([name, state, message, more]) => ({ ...base, kind, name, state, message, ...more })) });
  const answers = {
    bundles: rows("Bundle",
      ["one-web", "Stalled", "halted", { gitrepo: "one", warning: "suspended", problemCauses: ["Halted"], warningCauses: ["Deployment"] }],
      ["two-web", "ErrApplied", "ErrApplied(1) [Cluster fleet-default/a: bad]", { gitrepo: "two" }]),
    gitrepos: rows("GitRepo",
      ["one", "Stalled", "worded otherwise", { warning: "suspended", problemCauses: ["Halted"], warningCauses: ["Deployment"] }],
      ["two", "ErrApplied", "cannot fetch; ErrApplied(1) [Bundle two-web: bad]", { problemCauses: ["Fetch"] }]),
    clusters: rows("Cluster",
      ["a", "ErrApplied", "ErrApplied(1) [Bundle two-web: bad]", { warning: "suspended (and 1 more)", warningCauses: ["Deployment"] }],
      ["b", "Ready", "", { warning: "suspended; it has orphans", warningCauses: ["Deployment", "Orphans"] }]),
  };
  await answer(page, () => answers);
  await open("");
  await lists(page, ["b", "one-web", "two", "two-web"]);
});

browse("the lists show every kind, and search and states narrow them", async (page, open) => {
  await open("clustergroups");
  await lists(page, ["stores"]);
  await open("clusters");
  await lists(page, ["a", "b", "spare"]);
  await page.getByRole("searchbox").fill("RING=store");
  await lists(page, ["b"]);
  await open("gitrepos");
  await shows(rowOf(page, "shop"), fleet.commit.slice(0, 7));
  await page.getByRole("link", { name: "shop", exact: true }).click();
  await lists(page, BUNDLES);
  await chip(page, "NotReady").click();
  await lists(page, ["shop-broken"]);
  await page.getByRole("searchbox").fill("nightly");
  await shows(page.locator("main"), "Nothing matches");
  await page.getByRole("button", { name: "Clear the filters" }).click();
  await lists(page, BUNDLES);
});

browse("the map names each state in words and signs, and a cell leads to its deployment", async (page, open) => {
  await open("map?q=drifted");
  const cells = page.getByRole("gridcell");
  await becomes(() => cells.evaluateAll((all) => all.map((cell) => `${cell.innerText} (${cell.ariaLabel})`)),
    ["✓ Ready (Ready)", "≠ Modified (Modified)", "· (Not targeted, offline)"]);
  await cells.last().click();
  await isAt(page, deploymentPath("drifted", "spare"));
  await shows(page.locator("main"), "shop-drifted on spare", "Not targeted");
  assert.ok(await region(page, "Why").getByRole("listitem").count());
});

browse("a bundle shows partitions, a running soak timer, windows and history", async (page, open) => {
  await open(bundlePath("soaking"));
  const rollout = region(page, "Rollout");
  await shows(rowOf(rollout, "canary"), "1 Ready", /Soaking, ends in 5\dm \d+s/, "soak 1h");
  const first = await rollout.locator("time").innerText();
  await eventually(async () => assert.notEqual(await rollout.locator("time").innerText(), first));
  await shows(region(page, "History"), fleet.commit.slice(0, 7));
  await rollout.getByRole("button", { name: "stores" }).click();
  await lists(page, ["b"]);
  await shows(region(page, "Deployments").locator("tbody"), "Pending", "Soak");
  await open(bundlePath("nightly"));
  await shows(region(page, "Next windows"), /in 1[0-2]h \d+m/, "a, b");
});

browse("a cluster shows its agent, groups and deployments", async (page, open) => {
  await open("clusters/fleet-default/b");
  await shows(page.locator(".facts"), "Online", /Kubernetes v1\.\d+/, "Groups stores", "ring=store");
  await lists(page, BUNDLES);
  await open("clusters/fleet-default/spare");
  await shows(page.locator("main"), "WaitCheckIn", "Never seen", "No bundle targets this cluster");
});

browse("a deployment shows why, its drift as a diff, and what is not healthy", async (page, open) => {
  await open(deploymentPath("drifted", "b"));
  const { chain } = await fleet.api(deploymentPath("drifted", "b"));
  await shows(region(page, "Why"), chain[0].text);
  await shows(region(page, "Drift"), "shop/drifted", "modified by night-shift", "/data/greeting");
  assert.deepEqual(await region(page, "Drift").locator("ins").allInnerTexts(), ["hello"]);
  await shows(region(page, "Read back"), "Present", "greeting: howdy");
  await open(deploymentPath("broken", "a"));
  await shows(region(page, "Not healthy"), "shop/broken", "web:missing");
});

browse("the diff has added fields, structured values, missing objects and a patch that was cut", async (page, open) => {
  const path = deploymentPath("drifted", "b");
  const drift = [
    { added: ["/spec/a", "/spec/b"], fields: [{ path: "/spec/ports", value: [{ name: "80", port: 80 }] }] },
    { change: "missing" },
    { patch: '{"data":{"lo' },
  ].map((more, index) => ({ object: `object-${index}`, change: "modified", manager: "", note: "", patch: "", fields: [], added: [], ...more }));
  const answers = { [path]: { ...await fleet.api(path), drift } };
  await answer(page, () => answers);
  await open(path);
  await shows(region(page, "Drift"), '- name: "80" port: 80', "/spec/b added on the cluster", "the cluster does not", '{"data":{"lo');
});

browse("the copied command passes the gate, and the page follows without a reload", async (page, open) => {
  await open(bundlePath("approved"));
  await page.evaluate(() => (window.loadedOnce = true));
  await shows(region(page, "Rollout"), "Waits for approval");
  const button = page.locator(".command", { hasText: "tidegate approve" }).first().getByRole("button");
  await button.click();
  await shows(button, "Copied");
  const [program, ...args] = (await page.evaluate(() => navigator.clipboard.readText())).split(" ");
  assert.equal(program, "tidegate");
  await run(program, args);
  await shows(page.locator("main"), "Gate passed", "2/2");
  assert.ok(await page.evaluate(() => window.loadedOnce));
}, { permissions: ["clipboard-read", "clipboard-write"] });

browse("a live update keeps typed text, the caret, the focus and the scroll position", async (page, open) => {
  await open("bundles");
  await press(page, "/", ..."shop", "ArrowLeft");
  await page.evaluate(() => scrollTo(0, 40));
  await greet("a", "edited", "howdy");
  await shows(rowOf(page, "shop-edited"), "Modified");
  assert.deepEqual(await page.evaluate(() => [document.activeElement.value, document.activeElement.selectionStart, scrollY]),
    ["shop", 3, 40]);
  // The list is worst first, so this row moves.
  const link = page.getByRole("link", { name: "shop-edited" });
  await link.focus();
  await greet("a", "edited", "hello");
  await shows(rowOf(page, "shop-edited"), "Ready 2/2");
  await hasFocus(link);
}, { viewport: { width: 1280, height: 400 } });

browse("markup in a partition's name, a field manager, a value and a message stays text", async (page, open) => {
  for (const [path, name] of [
    ["", "Needs attention"], [bundlePath("markup"), "Rollout"], [deploymentPath("markup", "a"), "Drift"],
    [deploymentPath("markup", "b"), "Why"],
  ]) {
    await open(path);
    await shows(region(page, name), MARKUP);
    assert.equal(await page.locator("main img, main b").count(), 0);
  }
  await open(`bundles?${new URLSearchParams({ q: MARKUP, state: MARKUP, gitrepo: MARKUP })}`);
  await shows(page.locator(".toolbar"), `Repository: ${MARKUP}`);
  assert.equal(await page.locator("main img, main b").count(), 0);
});

// Kubernetes allows no markup in names and labels, so it is added on the way.
browse("markup in every text of every answer stays text", async (page, open) => {
  await page.route(/\/api\/v1\/(?!events)/, async (route) => {
    const real = await fleet.api(new URL(route.request().url()).pathname.replace("/api/v1/", ""));
    const body = JSON.stringify(real, (key, value) => (typeof value === "string" && key !== "kind" ? value + MARKUP : value));
    await route.fulfill({ body, contentType: "application/json" });
  });
  for (const path of PAGES) {
    await open(path === "" ? "?q=bold" : path);
    await shows(page.locator("main"), MARKUP);
    assert.equal(await page.locator("main img, main b, main a[href]:not([href^='#/'])").count(), 0);
  }
});

browse("the keyboard reaches pages, rows, the search and the help", async (page, open) => {
  await open("");
  await press(page, "Tab", "Enter");
  await hasFocus(page.locator("main"));
  await press(page, "g", "c");
  await lists(page, ["a", "b", "spare"]);
  await press(page, "j", "j", "j", "k");
  await hasFocus(page.locator("[data-row]").nth(1));
  await press(page, "/", ..."spare", "Enter");
  await hasFocus(page.getByRole("link", { name: "spare" }));
  await press(page, "Enter");
  await shows(page.getByRole("heading", { level: 1 }), "spare");
  await press(page, "/");
  await hasFocus(page.getByRole("searchbox", { name: "Search everything" }));
  await press(page, ..."stores");
  await shows(region(page, "Results"), "ClusterGroup");
  await press(page, "Escape", "?");
  await shows(page.getByRole("dialog"), "Go to Map");
  await press(page, "Escape", "g", "m");
  await hasFocus(page.getByRole("grid"));
  await press(page, "ArrowRight", "ArrowRight", "ArrowDown");
  await shows(page.locator(".caption"), "Modified", "shop-drifted on fleet-default/b");
  await press(page, "Enter");
  await isAt(page, deploymentPath("drifted", "b"));
});

browse("a shared link opens the same page with the same filters", async (page, open) => {
  await open("clusters/fleet-default/b");
  await chip(page, "Modified").click();
  await chip(page, "NotReady").click();
  await page.getByRole("searchbox").fill("shop- by");
  await isAt(page, "clusters/fleet-default/b?state=Modified,NotReady&q=shop-+by");
  const link = page.url();
  await page.goto("about:blank");
  await page.goto(link);
  await lists(page, ["shop-drifted"]);
  assert.equal(await page.getByRole("searchbox").inputValue(), "shop- by");
  assert.equal(await chip(page, "Modified").getAttribute("aria-pressed"), "true");
});

browse("every page fits a phone, and follows the system's theme", async (page, open) => {
  for (const path of PAGES) {
    await open(path);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, `#/${path} is too wide`);
  }
  const brightness = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  assert.ok(await brightness() > 200);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.ok(await brightness() < 50);
}, { viewport: { width: 375, height: 700 }, colorScheme: "light" });

browse("what is absent, empty or not yet read says so", async (page, open) => {
  await open(bundlePath("absent"));
  await shows(page.locator("main"), "Not found", "shop-absent");
  await open("no/such/page");
  await shows(page.locator("main"), "There is no such page");
  const none = { items: [] };
  let answers = { map: { error: "the hub has not been read yet" }, gitrepos: none, bundles: none, clusters: none, clustergroups: none };
  await answer(page, () => answers);
  await open("");
  await shows(page.locator("main"), "This hub has nothing yet", "tidegate cluster add");
  await open("map");
  await shows(page.locator("main"), "Waiting for the hub", "the hub has not been read yet");
  answers = {};
  await page.getByRole("grid").waitFor();
  answers = { map: { error: "it broke" } };
  await touch();
  await shows(page.getByRole("alert"), "could not be refreshed", "it broke");
}, { tolerate: FAILED_REQUEST });

browse("a banner marks the data as old while the hub or the server is gone", async (page, open, t) => {
  const relay = await relayToHub();
  let server = await serve(undefined, { KUBECONFIG: relay.kubeconfig });
  t.after(() => Promise.all([server.stop(), relay.close()]));
  const isLive = async () => {
    await shows(page.getByRole("status"), /^Live$/);
    assert.equal(await page.locator("[role=alert], main.stale").count(), 0);
  };
  const isStale = async (why) => {
    await shows(page.getByRole("alert"), why, "the last that was known");
    await shows(page.locator("main.stale"), "spare");
    assert.match(await page.title(), /^Not live/);
  };
  await open("clusters", server.url);
  await lists(page, ["a", "b", "spare"]);
  await isLive();
  relay.cut();
  await isStale("The hub is out of reach");
  relay.restore();
  await isLive();
  await server.stop();
  await isStale("server is gone");
  await touch();
  server = await serve(new URL(server.url).host);
  await shows(rowOf(page, "spare"), `touched=${touches}`);
  await isLive();
}, { tolerate: FAILED_REQUEST });

browse("a map of 50 by 1,000 draws only what is in sight, and keeps its place through updates", async (page, open) => {
  let answers = largeAnswers();
  await answer(page, () => answers);
  await open("map");
  await shows(page.locator("main"), "50 bundles on 1,000 clusters", "Ready 49,999");
  const grid = page.getByRole("grid");
  const cursor = async () => page.locator(`#${await grid.getAttribute("aria-activedescendant")}`).getAttribute("aria-label");
  const position = () => grid.evaluate(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  assert.ok(await nodes(page) < 2_000);
  await grid.press("Control+End");
  await shows(page.locator(".caption"), "app-0049 on fleet-default/store-0999");
  const end = await position();
  assert.ok(end.every((offset) => offset > 0));
  await page.locator(".cursor").evaluate((cell) => (window.kept = cell));

  answers = largeAnswers("W");
  await touch();
  await becomes(cursor, "WaitApplied");
  assert.deepEqual(await position(), end);
  assert.ok(await page.evaluate(() => window.kept.isConnected));
  assert.ok(await nodes(page) < 2_000);
  await hasFocus(grid);

  await page.getByRole("link", { name: "Groups" }).click();
  await lists(page, ["stores"]);
  await page.goBack();
  await becomes(position, end);

  await page.getByRole("button", { name: "Worst first" }).click();
  await shows(grid.getByRole("row").first(), /^Cluster .*app-0049/);
  await grid.press("Control+Home");
  await shows(page.locator(".caption"), "ErrApplied", "app-0007 on fleet-default/store-0777");
  await chip(page, "ErrApplied").click();
  await becomes(() => page.getByRole("gridcell").allInnerTexts(), ["✕ ErrApplied"]);
});

browse("lists of 1,000 come a page at a time, and search finds the rest", async (page, open) => {
  const answers = largeAnswers();
  await answer(page, () => answers);
  for (const [path, shown] of [["", 20], ["clusters", 100], ["bundles/fleet-default/app-0000", 100]]) {
    await open(path);
    await shows(page.locator(".more").first(), `${shown} of 1,00`);
    assert.ok(await nodes(page) < 2_000);
  }
  await page.getByRole("button", { name: "Show more" }).click();
  await becomes(() => page.locator("[data-row]").count(), 200);
  await page.getByRole("searchbox").fill("0987");
  await lists(page, ["store-0987"]);
});

// Last, because it adds a bundle to the fleet.
browse("stages show their commits, and a promotion that waits needs attention", async (page, open) => {
  const [first, second] = (await startStages()).map((commit) => commit.slice(0, 7));
  await open("");
  const stages = region(page, "Stages of till");
  await shows(rowOf(stages, "canary"), second, "1 of 1 cluster Ready", "Passed");
  await shows(rowOf(stages, "stores"), first, new RegExp(`${second}\\w* waits to be promoted`));
  await shows(region(page, "Needs attention"), "tidegate promote --to stores till");
  await run("tidegate", ["pin", "till", "--cluster", "b"]);
  await open("bundles?gitrepo=fleet-default/till");
  await shows(region(page, "Stages"), `b is pinned at ${first}`);
  await open("bundles/fleet-default/till-till");
  await shows(rowOf(region(page, "Deployments"), "canary"), second);
  await shows(region(page, "History"), "canary", "stores");
});
