// One ClusterGroup and its clusters.

import { h } from "./dom.js";
import { ownLabels, rowHeading, rowList, rowNotices } from "./lists.js";
import { visible } from "./live.js";
import { href } from "./route.js";
import { empty, facts, link, progress, section } from "./widgets.js";

/**
 * @param {import("./api.js").Group} group
 * @returns {import("./dom.js").Child}
 */
export function groupPage(group) {
  const { selector, maxDisrupted, clusters } = group;
  return [
    rowHeading("clustergroups", group),
    rowNotices(group),
    facts([
      ["Deployments Ready", progress(group.summary)],
      ["Selector", selector === "" ? "Every cluster" : selector && [h("code", {}, selector), " · ", link(href("map", { q: selector }), "On the map")]],
      ["Most disrupted at once", maxDisrupted],
      ["Labels", ownLabels(group)],
    ]),
    section("Clusters", clusters.length > 0 ? rowList("clusters", clusters) : empty(`It has no ${visible("cluster")}`)),
  ];
}
