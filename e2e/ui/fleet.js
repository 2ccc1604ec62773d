// A small fleet with one bundle in each kind of state. A test that changes a bundle has one to itself.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { LAB, daemon, eventually, run } from "./processes.js";

export const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";

const API_VERSION = "fleet.cattle.io/v1alpha1";
const ring = (name) => ({ matchLabels: { ring: name } });
const configMap = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { greeting: "hello" } });
const gated = (gate, name = "canary") => ({
  rolloutStrategy: {
    partitions: [{ name, clusterSelector: ring("canary"), gate }, { name: "stores", clusterSelector: ring("store") }],
  },
});

/** For each folder: its states on `a` and `b`, as the map spells them, its fleet.yaml, and its object. */
const FOLDERS = {
  approved: ["RP", gated({ approval: true })],
  broken: ["NN", {}, {
    apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "broken" },
    spec: {
      selector: { matchLabels: { app: "broken" } },
      template: { metadata: { labels: { app: "broken" } }, spec: { containers: [{ name: "web", image: "web:missing" }] } },
    },
  }],
  drifted: ["RM", { readBack: [{ apiVersion: "v1", kind: "ConfigMap", name: "drifted", jsonPointers: ["/data"] }] }],
  edited: ["RR", {}],
  markup: ["MP", gated({ approval: true }, MARKUP), { ...configMap("markup"), data: { greeting: MARKUP } }],
  // Half a day away, so that the window is closed whenever the tests run.
  nightly: ["PP", { schedule: `0 ${(new Date().getUTCHours() + 12) % 24} * * *` }],
  soaking: ["RP", gated({ soak: "1h" })],
};

export const BUNDLES = Object.keys(FOLDERS).map((folder) => `shop-${folder}`);

export function hub(...args) {
  return run("kubectl", ["-n", "fleet-default", ...args]);
}

export function greet(member, name, greeting, manager = "kubectl") {
  return run("kubectl", [
    "--kubeconfig", join(LAB, `${member}.kubeconfig`), "-n", "shop", "patch", "configmap", name,
    `--field-manager=${manager}`, "--patch", JSON.stringify({ data: { greeting } }),
  ]);
}

/** Starts a `tidegate ui`. */
export async function serve(flags = [], env = {}, listen = "127.0.0.1:0") {
  const server = daemon("ui", "tidegate", ["ui", "--listen", listen, ...flags], env);
  const [url] = /http:\/\/[^\s/]+/.exec(await server.firstLine());
  return { url, stop: server.stop };
}

/** Commits all that is in the working copy. */
async function pushAll(message) {
  const work = process.env.GIT_WORK;
  for (const args of [["add", "."], ["commit", "-m", message], ["push", "-u", "origin", "HEAD"]]) {
    await run("git", ["-C", work, ...args]);
  }
  return (await run("git", ["-C", work, "rev-parse", "HEAD"])).trim();
}

/** Pushes a commit for the GitRepo `till`. */
export function release(greeting) {
  const folder = join(process.env.GIT_WORK, "till");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "map.yaml"), JSON.stringify({ ...configMap("till"), data: { greeting } }));
  return pushAll(greeting);
}

let staged;

/** Adds the GitRepo `till` on a branch of its own, once. Its second commit waits for a promotion to `stores`. */
export function startStages() {
  return (staged ??= addStages());
}

/** Writes a Bundle by hand: one that waits for an approval, or with `isBroken` one that halts. */
export function putBundle(namespace, name, greeting, isBroken = false) {
  const object = isBroken ? { ...FOLDERS.broken[2], metadata: { name } } : { ...configMap(name), data: { greeting } };
  const rules = isBroken ? { rolloutStrategy: { onFailure: "Halt", progressDeadline: "1s" } } : gated({ approval: true });
  const resources = [{ name: "object.yaml", content: JSON.stringify(object) }];
  const spec = { ...rules, resources, defaultNamespace: name, targets: [{ clusterName: "a" }, { clusterName: "b" }] };
  return run("kubectl", ["apply", "-f", "-"], JSON.stringify({ apiVersion: API_VERSION, kind: "Bundle", metadata: { name, namespace }, spec }));
}

async function addStages() {
  await run("git", ["-C", process.env.GIT_WORK, "checkout", "-b", "till"]);
  const first = await release("hello");
  const stages = [{ name: "canary", clusterName: "a" }, { name: "stores", clusterName: "b", requireApproval: true }];
  const spec = { repo: process.env.GIT_URL, branch: "till", paths: ["till"], pollingInterval: "1s", stages, targets: [{ clusterName: "a" }, { clusterName: "b" }] };
  await run("kubectl", ["apply", "-f", "-"], JSON.stringify({ apiVersion: API_VERSION, kind: "GitRepo", metadata: { name: "till", namespace: "fleet-default" }, spec }));
  await run("tidegate", ["wait", "till", "--commit", first, "--stage", "canary"]);
  await run("tidegate", ["promote", "till", "--to", "stores"]);
  await run("tidegate", ["wait", "till", "--commit", first, "--stage", "stores"]);
  return [first, await release("howdy")];
}

async function push() {
  const work = process.env.GIT_WORK;
  for (const [folder, [, options, object = configMap(folder)]] of Object.entries(FOLDERS)) {
    for (const [name, content] of [["fleet.yaml", { defaultNamespace: "shop", ...options }], ["object.yaml", object]]) {
      const file = join(work, folder, name);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, JSON.stringify(content));
    }
  }
  return pushAll("Open the shop");
}

export async function startFleet() {
  const daemons = [daemon("controller", "tidegate-controller", ["--cache-dir", LAB])];
  const ui = await serve();
  const api = async (path) => (await fetch(`${ui.url}/api/v1/${path}`)).json();
  await eventually(() => hub("get", "namespace", "fleet-default"));
  for (const [member, name] of [["a", "canary"], ["b", "store"]]) {
    const bootstrap = join(LAB, `${member}.bootstrap`);
    writeFileSync(bootstrap, await run("tidegate", ["cluster", "add", member, "--label", `ring=${name}`]));
    const env = { KUBECONFIG: join(LAB, `${member}.kubeconfig`) };
    daemons.push(daemon(`agent-${member}`, "tidegate-agent", ["--bootstrap-kubeconfig", bootstrap], env));
  }
  await run("tidegate", ["cluster", "add", "spare"]);
  const commit = await push();
  await hub("wait", "--for=condition=Ready", "cluster/a", "cluster/b", "--timeout=60s");
  const items = [
    ["GitRepo", "shop", { repo: process.env.GIT_URL, targets: ["canary", "store"].map((name) => ({ clusterSelector: ring(name) })) }],
    ["ClusterGroup", "stores", { selector: ring("store") }],
  ].map(([kind, name, spec]) => ({ apiVersion: API_VERSION, kind, metadata: { name, namespace: "fleet-default" }, spec }));
  await run("kubectl", ["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

  const cells = Object.values(FOLDERS).map(([states]) => `${states}-`);
  const reach = (wanted) => eventually(async () => assert.deepEqual((await api("map")).cells, wanted));
  await reach(cells.map((states) => states.replace("M", "R")));
  await Promise.all([greet("b", "drifted", "howdy", "night-shift"), greet("a", "markup", "plain", MARKUP)]);
  await reach(cells);
  return { url: ui.url, commit, api, controller: daemons[0], stop: () => Promise.all([ui, ...daemons].map(({ stop }) => stop())) };
}
