// The windows that open next, and the Schedules.

import { idOf, labeller, nameOf } from "./api.js";
import { h } from "./dom.js";
import { paged } from "./filters.js";
import { visible } from "./live.js";
import { bundleHref, clusterHref } from "./route.js";
import { calendar, countdown } from "./time.js";
import { empty, heading, link, number, plural, section, someOf, table } from "./widgets.js";

/**
 * @typedef {{opensAt: string, waiting: number, bundles: string[], bundleCount: number, clusters: string[],
 *   clusterCount: number}} Opening
 * @typedef {{namespace: string, name: string, schedule: string, duration: string, location: string, deny: boolean,
 *   active: boolean, nextStartTime: string, clusterCount: number}} Schedule
 */

/** @param {Opening[]} openings */
function openingTable(openings) {
  const label = labeller(openings.flatMap(({ bundles }) => bundles));
  return table([
    ["Opens", ({ opensAt }) => h("strong", {}, countdown(opensAt)), "short"],
    ["At", ({ opensAt }) => calendar(opensAt), "short"],
    ["Waiting", ({ waiting }) => (waiting > 0 ? plural(waiting, "deployment") : "Nothing"), "short"],
    ["Bundles", ({ bundles, bundleCount }) => someOf(bundles.map((id) => link(bundleHref(id), label(id))), bundleCount), "wide"],
    ["Clusters", ({ clusters, clusterCount }) => someOf(clusters.map((id) => link(clusterHref(id), nameOf(id))), clusterCount), "wide"],
  ], openings, ({ opensAt }) => opensAt);
}

/**
 * @param {{items: Opening[], schedules: Schedule[]}} windows
 * @returns {import("./dom.js").Child}
 */
export function windowsPage({ items, schedules }) {
  const label = labeller(schedules.map(idOf));
  return [
    heading({ title: "Coming windows" }),
    items.length > 0 ? paged(items, openingTable) : empty(`No ${visible("deployment")} is outside its window`),
    schedules.length > 0 && section("Schedules", table([
      ["Name", (one) => label(idOf(one)), "subject"],
      ["Kind", ({ deny }) => (deny ? "Freeze" : "Window"), "short"],
      ["Next start", ({ active, nextStartTime }) => (active ? h("strong", {}, "In force now") : nextStartTime && countdown(nextStartTime)), "short"],
      ["Clusters", ({ clusterCount }) => number(clusterCount), "short"],
      ["When", ({ schedule, duration, location }) => [h("code", {}, schedule), ` for ${duration}`, location && ` in ${location}`], "wide"],
    ], schedules, idOf)),
  ];
}
