// One cluster: its agent and what it runs.

import { buttons } from "./actions.js";
import { idOf, labeller } from "./api.js";
import { auditSection } from "./audit.js";
import { h } from "./dom.js";
import { entryTable, nextWindows } from "./entries.js";
import { ownLabels, rowHeading, rowNotices } from "./lists.js";
import { visible } from "./live.js";
import { objectHref } from "./route.js";
import { stageColumn } from "./stages.js";
import { ago } from "./time.js";
import { commands, commit, empty, facts, link, progress, section, table, tags } from "./widgets.js";

/** @import { SourceOnCluster } from "./api.js" */

/** @param {SourceOnCluster[]} sources */
function sourceTable(sources) {
  const label = labeller(sources.map(idOf));
  /** @type {[string, (source: SourceOnCluster) => import("./dom.js").Child, string][]} */
  const pin = sources.some(({ intents }) => buttons(intents)) ? [["Pin", ({ intents }) => buttons(intents), "short"]] : [];
  return table([
    ["Repository", (source) => link(objectHref(source), label(idOf(source))), "subject"],
    ...stageColumn(sources),
    ["Runs", (source) => source.version || commit(source.commit) || "Nothing yet", "short"],
    ["Message", ({ subject, desiredCommit }) =>
      [subject, desiredCommit && h("span", { class: "line muted" }, "A part of ", commit(desiredCommit), " has yet to arrive")], "wide"],
    ...pin,
  ], sources, (source) => `${source.kind} ${idOf(source)}`);
}

/**
 * @param {import("./api.js").Cluster} cluster
 * @returns {import("./dom.js").Child}
 */
export function clusterPage(cluster) {
  const { agent, deployments } = cluster;
  return [
    rowHeading("clusters", cluster),
    rowNotices(cluster),
    facts([
      ["Deployments Ready", progress(cluster.summary)],
      ["Agent", agent.lastSeen ? [agent.offline ? "Offline, seen " : "Online, seen ", ago(agent.lastSeen)] : "Never seen"],
      ["Agent version", agent.version],
      ["Kubernetes", agent.kubernetesVersion],
      ["Groups", tags(cluster.groups, (name) => objectHref({ kind: "ClusterGroup", namespace: cluster.namespace, name }))],
      ["Labels", ownLabels(cluster)],
      ["Orphans", tags(cluster.orphans)],
    ]),
    cluster.sources.length > 0 && section("Repositories", sourceTable(cluster.sources)),
    nextWindows(deployments, "bundle"),
    section("Deployments", deployments.length > 0 ? entryTable(deployments, "bundle") : empty(`No ${visible("bundle")} targets this cluster`)),
    commands(cluster.actions),
    auditSection(cluster.audit),
  ];
}
