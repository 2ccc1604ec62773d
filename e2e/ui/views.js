// Each view, in Chromium, with no sign-in.

import assert from "node:assert/strict";

import {
  FAILED_REQUEST, PAGES, answer, becomes, browse, bundlePath, chip, deploymentPath, fleet, hasFocus, isAt, lists, nodes, press, region,
  rowOf, shows, touch, touches,
} from "./browser.js";
import { BUNDLES, MARKUP, greet, serve, startStages } from "./fleet.js";
import { largeAnswers } from "./large.js";
import { eventually, run } from "./processes.js";
import { relayToHub } from "./relay.js";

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
  await page.getByRole("searchbox").fill("ring=stor");
  await shows(page.locator("main"), "Nothing matches");
  await open("clusters/fleet-default/b");
  await page.getByRole("link", { name: "ring=store" }).click();
  await lists(page, ["b"]);
  await open("map?q=ring=store+drifted&state=!Ready");
  await becomes(() => page.getByRole("gridcell").allInnerTexts(), ["≠ Modified"]);
  await open("gitrepos");
  await shows(rowOf(page, "shop"), fleet.commit.slice(0, 7));
  await page.getByRole("link", { name: "shop", exact: true }).click();
  await becomes(async () => (await region(page, "Bundles").locator("[data-row]").allInnerTexts()).sort(), BUNDLES);
  await open("bundles");
  await page.getByRole("button", { name: "All but Ready" }).click();
  await lists(page, BUNDLES.filter((name) => name !== "shop-edited"));
  await page.getByRole("button", { name: "All but Ready" }).click();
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
  await shows(region(page, "Timeline"), fleet.commit.slice(0, 7), "Open the shop");
  await rollout.getByRole("button", { name: "stores" }).click();
  await lists(page, ["b"]);
  await shows(region(page, "Deployments").locator("tbody"), "Pending", "Soak");
  await open(bundlePath("nightly"));
  await shows(region(page, "Next windows"), /in 1[0-2]h \d+m/, "a, b");
});

browse("failures come by their cause, windows by their time, and a group opens", async (page, open) => {
  await open("failures");
  await shows(page.locator("main"), "1 cause");
  await shows(rowOf(page, "shop-broken"), "web:missing", "2 clusters");
  await open("windows");
  await shows(rowOf(page, "shop-nightly"), /in 1[0-2]h \d+m/, "2 deployments", "a, b");
  await open("clustergroups");
  await page.getByRole("link", { name: "stores" }).click();
  await shows(page.locator(".facts"), "ring=store");
  await lists(page, ["b"]);
});

browse("with no sign-in, actions are off unless a flag turns them on", async (page, open, t) => {
  const intent = { action: "Pause", kind: "Cluster", namespace: "fleet-default", name: "spare" };
  const headers = { "X-CSRF-Token": (await fleet.api("session")).csrfToken };
  assert.equal((await page.request.post(`${fleet.url}/api/v1/actions/preview`, { headers, data: { intent } })).status(), 403);
  assert.deepEqual((await fleet.api("clusters/fleet-default/spare")).intents, []);
  const server = await serve(["--allow-actions"]);
  t.after(server.stop);
  await open("clusters/fleet-default/spare", server.url);
  await page.getByRole("button", { name: "Pause" }).click();
  await shows(page.getByRole("dialog"), "Nothing more is applied");
  await page.getByRole("button", { name: "Cancel" }).click();
  assert.equal((await fleet.api("clusters/fleet-default/spare")).paused, false);
});

browse("a controller that is frozen shows as soon as its summaries are wrong", async (page, open, t) => {
  await open("");
  fleet.controller.signal("SIGSTOP");
  t.after(() => fleet.controller.signal("SIGCONT"));
  await greet("a", "edited", "howdy");
  await shows(page.locator(".banner"), "The controller has stopped reporting");
  await greet("a", "edited", "hello");
  fleet.controller.signal("SIGCONT");
  await shows(page.getByRole("status"), /^Live$/);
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
  ].map((more, index) => ({ object: `object-${index}`, change: "modified", manager: "", note: "", patch: "", fields: [], added: [], changes: [], ...more }));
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
  await open(`${bundlePath("markup")}?${new URLSearchParams({ q: MARKUP, state: MARKUP, partition: MARKUP })}`);
  await shows(page.locator(".toolbar"), `Partition: ${MARKUP}`);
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
  await shows(page.locator(".banner").getByRole("alert"), "could not be refreshed", "it broke");
}, { tolerate: FAILED_REQUEST });

browse("a banner marks the data as old while the hub or the server is gone", async (page, open, t) => {
  const relay = await relayToHub();
  let server = await serve([], { KUBECONFIG: relay.kubeconfig });
  t.after(() => Promise.all([server.stop(), relay.close()]));
  const isLive = async () => {
    await shows(page.getByRole("status"), /^Live$/);
    assert.equal(await page.locator(".banner, main.stale").count(), 0);
  };
  const isStale = async (why) => {
    await shows(page.locator(".banner").getByRole("alert"), why, "the last that was known");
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
  server = await serve([], {}, new URL(server.url).host);
  await shows(rowOf(page, "spare"), `touched=${touches}`);
  await isLive();
}, { tolerate: FAILED_REQUEST });

browse("a map of 50 by 2,000 draws only what is in sight, and keeps its place through updates", async (page, open) => {
  let answers = largeAnswers();
  await answer(page, () => answers);
  await open("map");
  await shows(page.locator("main"), "50 bundles on 2,000 clusters", "Ready 99,999");
  const grid = page.getByRole("grid");
  const cursor = async () => page.locator(`#${await grid.getAttribute("aria-activedescendant")}`).getAttribute("aria-label");
  const position = () => grid.evaluate(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  assert.ok(await nodes(page) < 2_000);
  await grid.press("Control+End");
  await shows(page.locator(".caption"), "app-0049 on fleet-default/store-1999");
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

browse("lists of 2,000 come a page at a time, and search finds the rest", async (page, open) => {
  const answers = largeAnswers();
  await answer(page, () => answers);
  for (const [path, shown] of [["", 20], ["clusters", 100], ["bundles/fleet-default/app-0000", 100]]) {
    await open(path);
    await shows(page.locator(".more").first(), `${shown} of 2,00`);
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
  await open("gitrepos/fleet-default/till");
  await shows(region(page, "Stages"), `b is pinned at ${first}`);
  await open("bundles/fleet-default/till-till");
  await shows(rowOf(region(page, "Deployments"), "canary"), second);
  await shows(region(page, "Timeline"), "canary", "stores");
  await run("tidegate", ["unpin", "till", "--cluster", "b"]);
  await open("commits?q=till");
  await shows(rowOf(region(page, "Commits of till"), second), "howdy", "Passed now", "1 cluster: a");
  await shows(rowOf(region(page, "Commits of till"), first), "hello", "1 cluster: b");
  await open(`?q=${first}`);
  await shows(region(page, "Commits of till"), "hello");
});
