// The lists of repositories, bundles, clusters and groups.

import { idOf, labeller } from "./api.js";
import { h } from "./dom.js";
import { filtered, scopeChip } from "./filters.js";
import { messageLines } from "./message.js";
import { bundleHref, clusterHref, gitrepoHref, param } from "./route.js";
import { hasStages, stageCards } from "./stages.js";
import { badge } from "./states.js";
import { command, commit, empty, heading, labelTexts, progress, rowLink, section, table, tags } from "./widgets.js";

/** @import { Row, Rows } from "./api.js" */
/** @import { Child } from "./dom.js" */

export const LISTS = {
  gitrepos: { title: "Repositories", first: "Apply a GitRepo or a HelmOp to the hub, and it appears here.", command: "" },
  bundles: {
    title: "Bundles",
    first: "Each folder of a GitRepo becomes a bundle. To make one from a folder of your own:",
    command: "tidegate apply NAME PATH",
  },
  clusters: { title: "Clusters", first: "Add a member cluster with:", command: "tidegate cluster add NAME" },
  clustergroups: { title: "Groups", first: "A ClusterGroup names the clusters that match a selector.", command: "" },
};

const HREFS = new Map([["Bundle", bundleHref], ["Cluster", clusterHref]]);

/**
 * A GitRepo or a HelmOp, as its bundles name it.
 * @param {Row} row
 */
export function sourceName({ kind, name }) {
  return kind === "HelmOp" ? `helmop.${name}` : name;
}

/** @param {Row} row */
export function rowHref(row) {
  if (["GitRepo", "HelmOp"].includes(row.kind)) return gitrepoHref(`${row.namespace}/${sourceName(row)}`);
  return HREFS.get(row.kind)?.(idOf(row));
}

/** @param {Row} row */
export function rowTexts(row) {
  return [idOf(row), row.state, row.message, row.warning, row.commit, row.version, row.gitrepo, ...labelTexts(row.labels)];
}

/**
 * The labels that Tidegate sets repeat what is shown elsewhere.
 * @param {Row} row
 */
export function ownLabels(row) {
  return tags(labelTexts(row.labels).filter((label) => !/^(fleet\.cattle\.io|tidegate\.io)\//.test(label)));
}

/** @param {Row} row */
export function remarks(row) {
  return [
    row.message && h("div", { class: "message", title: row.message }, messageLines(row)),
    row.warning && h("div", { class: "message warning", title: row.warning }, h("strong", {}, "Warning "), row.warning),
  ];
}

/**
 * @param {Row[]} rows
 * @param {(id: string) => string} label
 * @param {[string, (row: Row) => Child, string]} [extra]
 */
export function rowTable(rows, label, extra) {
  return table([
    ["Name", (row) => [rowLink(rowHref(row), label(idOf(row))), row.kind === "HelmOp" && h("span", { class: "muted" }, " HelmOp")], "subject"],
    ["State", (row) => [badge(row.state), row.paused && badge("Paused")], "state"],
    ["Deployments Ready", (row) => progress(row.summary), "ready"],
    ...(extra ? [extra] : []),
    ["Message", remarks, "wide"],
  ], rows, (row) => `${row.kind} ${idOf(row)}`);
}

/**
 * @param {keyof typeof LISTS} kind
 * @param {Rows} rows
 * @param {Rows} [gitrepos] For the stages of the repository whose bundles are listed.
 * @returns {Child}
 */
export function listPage(kind, { items }, gitrepos) {
  const { title, first, command: text } = LISTS[kind];
  if (items.length === 0) {
    return [heading({ title }), empty(`No ${title.toLowerCase()} yet`, first, text && command({ label: "", command: text }))];
  }
  const gitrepo = kind === "bundles" && param("gitrepo");
  const label = labeller(items.map(idOf));
  /** @type {Parameters<typeof rowTable>[2]} */
  const extra = kind.startsWith("cluster") ? ["Labels", ownLabels, "labels"] : ["Commit", (row) => row.version || commit(row.commit), "short"];
  const own = gitrepos?.items.find((row) => `${row.namespace}/${sourceName(row)}` === gitrepo);
  return [
    heading({ title }),
    own && hasStages(own) && section("Stages", stageCards(own)),
    filtered(gitrepo ? items.filter((row) => `${row.namespace}/${row.gitrepo}` === gitrepo) : items, {
      label: "Search names, labels and messages",
      texts: rowTexts,
      states: (row) => [row.state],
      scope: gitrepo && scopeChip("gitrepo", "Repository"),
      show: (rows) => rowTable(rows, label, kind === "clustergroups" ? undefined : extra),
    }),
  ];
}
