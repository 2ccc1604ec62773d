// The deployments of one bundle or one cluster, and their next windows.

import { labeller } from "./api.js";
import { h } from "./dom.js";
import { filtered } from "./filters.js";
import { prose } from "./message.js";
import { deploymentHref } from "./route.js";
import { stageColumn } from "./stages.js";
import { badge, stateOf } from "./states.js";
import { calendar, countdown } from "./time.js";
import { commit, rowLink, section, someOf, table } from "./widgets.js";

/** @import { Entry } from "./api.js" */
/** @import { Child } from "./dom.js" */

const WINDOWS = 5;

/**
 * @param {Entry[]} entries
 * @param {"bundle" | "cluster"} side What tells the entries apart.
 * @param {Child} [scope]
 */
export function entryTable(entries, side, scope) {
  const label = labeller(entries.map((entry) => entry[side]));
  /** @type {[string, (entry: Entry) => Child, string][]} */
  const columns = [
    [side === "bundle" ? "Bundle" : "Cluster",
      (entry) => rowLink(deploymentHref(entry.bundle, entry.cluster), label(entry[side])), "subject"],
    ["State", (entry) => [badge(stateOf(entry)), entry.offline && badge("Offline")], "state"],
    ...stageColumn(entries),
    ["Partition", (entry) => entry.partition, "word"],
    ["Commit", (entry) => commit(entry.commit), "short"],
    ["Waits for", (entry) => [entry.hold, entry.hold === "Window" && entry.opensAt && [" ", countdown(entry.opensAt)]], "short"],
    ["Message", (entry) => entry.message && h("div", { class: "message", title: entry.message }, prose(entry.message)), "wide"],
  ];
  return filtered(entries, {
    label: `Search ${side}s and messages`,
    texts: (entry) => [entry[side], stateOf(entry), entry.stage, entry.partition, entry.hold, entry.commit, entry.message],
    states: (entry) => (entry.offline ? [stateOf(entry), "Offline"] : [stateOf(entry)]),
    scope,
    show: (shown) => table(columns, shown, (entry) => entry[side]),
  });
}

/**
 * @param {Entry[]} entries
 * @param {"bundle" | "cluster"} side
 */
export function nextWindows(entries, side) {
  const label = labeller(entries.map((entry) => entry[side]));
  /** @type {Map<string, string[]>} */
  const windows = new Map();
  for (const entry of entries.filter(({ opensAt }) => opensAt)) {
    const names = windows.get(entry.opensAt) ?? [];
    names.push(label(entry[side]));
    windows.set(entry.opensAt, names);
  }
  const soonest = [...windows].sort(([a], [b]) => Date.parse(a) - Date.parse(b)).slice(0, WINDOWS);
  return soonest.length > 0 && section("Next windows", table([
    ["Opens", ([time]) => h("strong", {}, countdown(time)), "short"],
    ["At", ([time]) => calendar(time), "short"],
    ["For", ([, names]) => someOf(names), "wide"],
  ], soonest, ([time]) => time));
}
