// One cluster: its agent and what it runs.

import { entryTable, nextWindows } from "./entries.js";
import { ownLabels } from "./lists.js";
import { messageLines } from "./message.js";
import { href } from "./route.js";
import { badge, lookOf } from "./states.js";
import { ago } from "./time.js";
import { commands, empty, facts, heading, link, notice, progress, section, tags } from "./widgets.js";

/**
 * @param {import("./api.js").Cluster} cluster
 * @returns {import("./dom.js").Child}
 */
export function clusterPage(cluster) {
  const { agent, deployments } = cluster;
  return [
    heading({
      trail: [link(href("clusters"), "Clusters"), cluster.namespace],
      title: cluster.name,
      beside: [badge(cluster.state), cluster.paused && badge("Paused")],
    }),
    notice(lookOf(cluster.state).tone, "", messageLines(cluster)),
    notice("amber", "Warning", cluster.warning),
    facts([
      ["Deployments Ready", progress(cluster.summary)],
      ["Agent", agent.lastSeen ? [agent.offline ? "Offline, seen " : "Online, seen ", ago(agent.lastSeen)] : "Never seen"],
      ["Agent version", agent.version],
      ["Kubernetes", agent.kubernetesVersion],
      ["Groups", tags(cluster.groups)],
      ["Labels", ownLabels(cluster)],
      ["Orphans", tags(cluster.orphans)],
    ]),
    commands(cluster.actions),
    nextWindows(deployments, "bundle"),
    section("Deployments", deployments.length > 0 ? entryTable(deployments, "bundle") : empty("No bundle targets this cluster")),
  ];
}
