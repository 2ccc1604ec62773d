// The dashboard as the chart runs it: with sign-in, under its own account, for people with different rights.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import puppeteer from "puppeteer-core";

import {
  FAILED_REQUEST, PAGES, becomes, browse, bundlePath, deploymentPath, fleet, hasFocus, isAt, press, region, rowOf, shows, touch,
  touches,
} from "./browser.js";
import { MARKUP, putBundle, release, serve, startStages } from "./fleet.js";
import { LAB, PATIENCE_MS, eventually, run } from "./processes.js";
import { startProvider } from "./provider.js";

const LISTS = ["gitrepos", "helmops", "bundles", "clusters", "clustergroups", "map", "failures", "commits", "windows", "audit"];
const OBJECTS = PAGES.filter((path) => path.includes("/"));
const AXE = readFileSync(new URL(import.meta.resolve("axe-core")), "utf8");
const SIGNS_IN = { tolerate: FAILED_REQUEST };

let url;
const started = [];

async function startTeam() {
  const kubectl = (line) => run("kubectl", line.split(" "));
  const values = "dashboard.enabled=true,dashboard.previewObjects=true,dashboard.oidc.issuer=https://unused,dashboard.oidc.clientID=a";
  const only = ["viewer", "dashboard-rbac"].map((name) => `--show-only=templates/${name}.yaml`);
  const chart = join(import.meta.dirname, "../../charts/tidegate");
  await run("kubectl", ["apply", "-f", "-"], await run("helm", ["template", "hub", chart, "-n", "tidegate-system", "--set", values, ...only]));
  for (const line of [
    "create clusterrolebinding admins --clusterrole=cluster-admin --group=admins",
    "create clusterrolebinding viewers --clusterrole=tidegate-viewer --group=viewers",
    "create namespace kiosks",
    "-n kiosks create rolebinding view --clusterrole=tidegate-viewer --group=tenants",
    "-n kiosks create role steer --verb=patch --resource=bundles.fleet.cattle.io",
    "-n kiosks create rolebinding steer --role=steer --group=tenants",
  ]) await kubectl(line);
  await putBundle("kiosks", "menu", "hello");
  const config = JSON.parse(await kubectl("config view --raw --minify --flatten -o json"));
  config.users[0].user = { token: (await kubectl("-n tidegate-system create token tidegate-dashboard")).trim() };
  const kubeconfig = join(LAB, "dashboard.kubeconfig");
  writeFileSync(kubeconfig, JSON.stringify(config));
  const provider = await startProvider();
  started.push(provider);
  const server = await serve(["--oidc-issuer", provider.issuer, "--oidc-client-id", "dashboard"], { KUBECONFIG: kubeconfig });
  started.push(server);
  // Another site than the provider's, as it would be.
  url = server.url.replace("127.0.0.1", "localhost");
  provider.admit(url);
}

async function enter(page, account, path = "") {
  await page.goto(`${url}/#/${path}`);
  await page.getByLabel("Account").fill(account);
  await page.keyboard.press("Enter");
}

/** Gives the routes, as that person. */
async function signIn(page, account, path = "") {
  await enter(page, account, path);
  await shows(page.locator(".user"), `${account}@example.com`);
  await isAt(page, path);
  const get = (route) => page.request.get(`${url}/api/v1/${route}`);
  const { csrfToken } = await (await get("session")).json();
  const post = (route, data, headers) => page.request.post(`${url}/api/v1/${route}`, { data, headers: { "X-CSRF-Token": csrfToken, ...headers } });
  return { get, post };
}

/** Clicks a button, checks its preview, and confirms. */
async function act(page, scope, name, ...preview) {
  await scope.getByRole("button", { name, exact: true }).click();
  await shows(page.getByRole("dialog"), ...preview);
  await confirm(page, "Done");
}

async function confirm(page, result) {
  await hasFocus(page.getByLabel("Reason"));
  await page.keyboard.type(MARKUP);
  await press(page, "Enter");
  await shows(page.getByRole("dialog").getByRole("alert"), result);
  await press(page, "Escape");
}

/** Each action that some page offers an administrator in fleet-default, as the route takes it. */
function intents() {
  const own = (kind, name, ...actions) => actions.map((action) => ({ action, kind, namespace: "fleet-default", name, stage: kind === "GitRepo" ? "stores" : "", cluster: "b" }));
  return [
    ...own("Bundle", "shop-markup", "Approve", "ApproveRemoval", "Retry", "Rollback", "Pause", "Resume"),
    ...own("GitRepo", "till", "Promote", "Retry", "Rollback", "Pin", "Unpin", "Pause", "Resume"),
    ...own("Cluster", "a", "Pause", "Resume"),
  ];
}

async function refusesAll(post, status) {
  for (const intent of intents()) {
    for (const route of ["actions/preview", "actions"]) assert.equal((await post(route, { intent })).status(), status, `${route} ${intent.action} ${intent.kind}`);
  }
}

async function seriousFaults(page) {
  await page.evaluate(AXE);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id} at ${target}`));
}

describe("with sign-in", () => {
  let first, second;
  before(async () => {
    [[first, second]] = await Promise.all([startStages(), startTeam()]);
  });
  after(() => Promise.all(started.map(({ stop }) => stop())));

  browse("no route answers without a session, and empty claims get nothing", async (page) => {
    for (const route of [...LISTS, ...OBJECTS, "events", "session", "rights/clusters/fleet-default/a"]) {
      assert.equal((await page.request.get(`${url}/api/v1/${route}`)).status(), 401, route);
    }
    await refusesAll((route, data) => page.request.post(`${url}/api/v1/${route}`, { data }), 401);
    await enter(page, "nameless");
    await shows(page.locator("body"), "You are not signed in");
    assert.equal((await page.request.get(`${url}/api/v1/bundles`)).status(), 401);

    await page.context().clearCookies();
    const { get, post } = await signIn(page, "stranger");
    await shows(page.locator("main"), "There is nothing that you may see");
    for (const route of LISTS) assert.deepEqual(Object.values(await (await get(route)).json()).flat().filter(Boolean), [], route);
    await refusesAll(post, 404);
  }, SIGNS_IN);

  browse("a viewer sees all, does nothing, and is gone after signing out", async (page) => {
    const { get, post } = await signIn(page, "viewer", "gitrepos/fleet-default/till");
    await shows(region(page, "Commands"), "tidegate promote");
    for (const route of [...LISTS, ...OBJECTS]) assert.equal((await get(route)).status(), 200, route);
    await refusesAll(post, 403);
    assert.equal(await page.locator("main .actions").count(), 0);

    const cookies = await page.context().cookies(url);
    assert.deepEqual(cookies.map(({ httpOnly, sameSite }) => [httpOnly, sameSite]), [[true, "Lax"]]);
    await page.getByRole("button", { name: "Sign out" }).click();
    await shows(page.locator("main"), "You have signed out");
    assert.equal((await get("bundles")).status(), 401);
  }, SIGNS_IN);

  browse("a tenant sees no trace of another namespace, and acts only in their own", async (page, open) => {
    const { get, post } = await signIn(page, "tenant");
    await shows(page.locator("main"), "1 bundle on 0 clusters");
    for (const route of LISTS) assert.doesNotMatch(await (await get(route)).text(), /fleet-default|shop|till|spare/, route);
    for (const route of OBJECTS) {
      const absent = route.replaceAll("fleet-default", "fleet-absent");
      const [hidden, missing] = await Promise.all([get(route), get(absent)]);
      assert.deepEqual([hidden.status(), (await hidden.text()).replaceAll("fleet-default", "fleet-absent")], [404, await missing.text()]);
    }
    await refusesAll(post, 404);

    await page.evaluate(() => {
      window.events = [];
      new EventSource("api/v1/events").onmessage = ({ data }) => window.events.push(data);
    });
    const events = () => page.evaluate(() => window.events.length);
    await becomes(events, 1);
    for (let round = 0; round < 3; round++) {
      await touch();
      await eventually(async () => assert.equal((await fleet.api("map")).clusterLabels.at(-1).touched, String(touches)));
      await page.waitForTimeout(500);
    }
    assert.equal(await events(), 1);
    await open("bundles/kiosks/menu", url);
    await act(page, page, "Pause", "menu");
    await shows(region(page, "Timeline"), "Pause by tenant@example.com via the dashboard");
    assert.ok(await events() > 1);

    await run("kubectl", ["-n", "kiosks", "delete", "rolebinding", "view"]);
    await shows(page.locator("main"), "Not found");
  }, SIGNS_IN);

  browse("a request from another site, or with no token, does nothing", async (page) => {
    const { post } = await signIn(page, "admin");
    const intent = intents().at(-2);
    const { hash } = await (await post("actions/preview", { intent })).json();
    for (const headers of [{ "X-CSRF-Token": "" }, { "X-CSRF-Token": "other" }, { "Sec-Fetch-Site": "cross-site" }, { "Sec-Fetch-Site": "same-site" }]) {
      assert.equal((await post("actions", { intent, hash }, headers)).status(), 403);
    }
    assert.equal((await post("actions", { intent })).status(), 409);
    assert.equal((await fleet.api("clusters/fleet-default/a")).paused, false);
  }, SIGNS_IN);

  browse("an approval is for the revision that was shown, and a halt is tried again or rolled back", async (page, open) => {
    await Promise.all([putBundle("fleet-default", "sign", "first"), putBundle("fleet-default", "lamp", "", true)]);
    await signIn(page, "admin", "bundles/fleet-default/sign");
    await page.getByRole("button", { name: "Approve", exact: true }).click();
    await shows(page.getByRole("dialog"), "ConfigMap sign/sign", "greeting: first");
    const revision = async () => (await fleet.api("bundles/fleet-default/sign")).revision;
    const shown = await revision();
    await putBundle("fleet-default", "sign", "second");
    await becomes(() => region(page, "Timeline").locator("li").count(), 2);
    assert.notEqual(await revision(), shown);
    await confirm(page, "has changed");
    await act(page, page, "Approve", "greeting: second");
    await shows(page.locator(".facts"), "2/2");
    await putBundle("fleet-default", "sign", "third");
    await shows(region(page, "Rollout"), "Waits for approval");
    await act(page, page, "Roll back", "sign");
    await shows(page.locator("main"), "The revision is rolled back");

    await act(page, page, "Pause", "sign");
    await putBundle("fleet-default", "sign", "fourth");
    await becomes(() => region(page, "Timeline").getByText(/revision \w+/).count(), 4);
    await page.getByRole("button", { name: "Resume" }).click();
    await hasFocus(page.getByLabel("Reason"));
    await putBundle("fleet-default", "sign", "unseen");
    await becomes(() => region(page, "Timeline").getByText(/revision \w+/).count(), 5);
    await confirm(page, "has changed");

    await open("bundles/fleet-default/lamp", url);
    await act(page, page, "Retry", "lamp");
    await shows(region(page, "Timeline"), "Retry by admin@example.com");
  }, SIGNS_IN);

  browse("an administrator promotes, rolls back, pins and pauses, under their own name", async (page, open) => {
    await signIn(page, "admin", "gitrepos/fleet-default/till");
    const stores = rowOf(region(page, "Stages"), "stores");
    await page.getByRole("button", { name: "Promote to stores" }).click();
    await shows(page.getByRole("dialog"), second.slice(0, 12), "hello", "howdy");
    const third = await release("later");
    await run("tidegate", ["wait", "till", "--commit", third, "--stage", "canary"]);
    await confirm(page, "Done");
    await shows(stores, new RegExp(`stores ${second.slice(0, 7)}.*Passed`));
    await act(page, rowOf(region(page, "Commits"), "hello"), `Roll stores back to ${first.slice(0, 7)}`, first.slice(0, 12));
    await shows(stores, `${first.slice(0, 7)} · held after a rollback`);
    await act(page, page, "Pause", "till");
    await act(page, page, "Resume", "till");
    await open("clusters/fleet-default/b", url);
    for (const name of ["Pin", "Unpin"]) await act(page, rowOf(region(page, "Repositories"), "till"), name, first.slice(0, 12));

    await eventually(async () => {
      const { items } = JSON.parse(await run("tidegate", ["audit", "till", "-o", "json"]));
      const own = items.filter(({ user, verified, reason }) => user === "admin@example.com" && verified && reason === MARKUP);
      assert.deepEqual(own.map(({ action }) => action).sort(), ["Pause", "Pin", "Promote", "Resume", "Rollback", "Unpin"]);
    });
    await open("audit?q=admin@+promote", url);
    await shows(page.locator("tbody"), "admin@example.com", MARKUP);
    assert.equal(await page.locator("main img, main b").count(), 0);
  }, SIGNS_IN);

  for (const [colorScheme, width] of [["light", 1280], ["dark", 1280], ["light", 375]]) {
    browse(`axe-core finds nothing serious in ${colorScheme} mode at ${width} pixels`, async (page, open) => {
      await signIn(page, "admin", "audit");
      const faults = [];
      const check = async (name) => {
        faults.push(...(await seriousFaults(page)).map((fault) => `${name}: ${fault}`));
        if (await page.evaluate(() => document.documentElement.scrollWidth) > width) faults.push(`${name} is too wide`);
        const path = process.env.SCREENSHOTS && join(process.env.SCREENSHOTS, `${colorScheme}-${width}-${name.replace(/\W+/g, "-")}.png`);
        if (path) await page.screenshot({ path, fullPage: name !== "dialog" });
      };
      for (const path of [...PAGES, "audit", "bundles/fleet-default/sign", deploymentPath("broken", "a"), "gitrepos/fleet-default/till"]) {
        await open(path, url);
        await check(path || "overview");
      }
      await page.getByRole("button", { name: "Promote to stores" }).click();
      await hasFocus(page.getByLabel("Reason"));
      await check("dialog");
      assert.deepEqual(faults, []);
    }, { ...SIGNS_IN, colorScheme, viewport: { width, height: 720 } });
  }

  // Playwright drives only a Firefox of its own making.
  test("Firefox signs in, shows every page, acts and follows the change", async (t) => {
    const browser = await puppeteer.launch({ browser: "firefox", executablePath: process.env.FIREFOX, timeout: PATIENCE_MS });
    t.after(() => browser.close());
    const page = await browser.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    const has = (selector, text) => eventually(async () => assert.match(await page.$eval(selector, (element) => element.innerText), text));
    await page.goto(`${url}/auth/login?page=/clusters`);
    await page.type("input", "admin\n");
    await has("main", /spare/);
    for (const path of [...PAGES, bundlePath("edited")]) {
      await page.evaluate((hash) => {
        document.querySelector("main").dataset.left = "";
        location.hash = hash;
      }, `/${path}`);
      await has("main:not([data-left]) h1", /\w/);
    }
    await has(".title .actions", /Pause/);
    await page.click(".title .actions button:last-child");
    await has("#reason:focus", /^$/);
    await page.keyboard.press("Enter");
    await has(".title", /Paused/);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, "firefox.png") });
    assert.deepEqual(faults, []);
  });
});
