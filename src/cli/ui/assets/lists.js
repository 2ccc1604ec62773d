// The lists of repositories, bundles, clusters and groups.

import { buttons } from "./actions.js";
import { idOf, labeller } from "./api.js";
import { h } from "./dom.js";
import { filtered } from "./filters.js";
import { visible } from "./live.js";
import { messageLines, prose } from "./message.js";
import { href, objectHref } from "./route.js";
import { badge, lookOf } from "./states.js";
import { command, commit, empty, heading, labelTexts, link, notice, progress, rowLink, table, tags } from "./widgets.js";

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

const HELMOP = "helmop.";

/**
 * A GitRepo or a HelmOp, as its bundles name it.
 * @param {Row} row
 */
export function sourceName({ kind, name }) {
  return kind === "HelmOp" ? HELMOP + name : name;
}

/**
 * The reverse, for a Bundle's source.
 * @param {Row} bundle
 */
export function sourceOf({ namespace, gitrepo }) {
  return gitrepo.startsWith(HELMOP) ? { kind: "HelmOp", namespace, name: gitrepo.slice(HELMOP.length) } : { kind: "GitRepo", namespace, name: gitrepo };
}

/** @param {Row} row */
export function rowLabels(row) {
  return row.labels ?? {};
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
  const list = row.kind === "HelmOp" ? "gitrepos" : `${row.kind.toLowerCase()}s`;
  return tags(labelTexts(row.labels).filter((label) => !/^(fleet\.cattle\.io|tidegate\.io)\//.test(label)), (q) => href(list, { q }));
}

/** @param {Row} row */
export function remarks(row) {
  return [
    row.message && h("div", { class: "message", title: row.message }, messageLines(row)),
    row.warning && h("div", { class: "message warning", title: row.warning }, h("strong", {}, "Warning "), prose(row.warning)),
  ];
}

/**
 * @param {Row[]} rows
 * @param {(id: string) => string} label
 * @param {[string, (row: Row) => Child, string]} [extra]
 */
export function rowTable(rows, label, extra) {
  return table([
    ["Name", (row) => [rowLink(objectHref(row), label(idOf(row))), row.kind === "HelmOp" && h("span", { class: "muted" }, " HelmOp")], "subject"],
    ["State", (row) => [badge(row.state), row.paused && badge("Paused")], "state"],
    ["Deployments Ready", (row) => progress(row.summary), "ready"],
    ...(extra ? [extra] : []),
    ["Message", remarks, "wide"],
  ], rows, (row) => `${row.kind} ${idOf(row)}`);
}

/**
 * With a search and filters.
 * @param {keyof typeof LISTS} kind
 * @param {Row[]} items
 * @returns {Child}
 */
export function rowList(kind, items) {
  const label = labeller(items.map(idOf));
  /** @type {Parameters<typeof rowTable>[2]} */
  const extra = kind.startsWith("cluster") ? ["Labels", ownLabels, "labels"] : ["Commit", (row) => row.version || commit(row.commit), "short"];
  return filtered(items, {
    label: "Search any text, or env=prod",
    texts: rowTexts,
    labels: rowLabels,
    states: (row) => [row.state],
    show: (rows) => rowTable(rows, label, kind === "clustergroups" ? undefined : extra),
  });
}

/**
 * @param {keyof typeof LISTS} kind
 * @param {Rows} rows
 * @returns {Child}
 */
export function listPage(kind, { items }) {
  const { title, first, command: text } = LISTS[kind];
  const none = empty(`There are no ${visible(title.toLowerCase())}`, first, text && command({ label: "", command: text }));
  return [heading({ title }), items.length > 0 ? rowList(kind, items) : none];
}

/**
 * The top of the page of one object.
 * @param {keyof typeof LISTS} kind
 * @param {Row} row
 */
export function rowHeading(kind, row) {
  return heading({
    trail: [link(href(kind), LISTS[kind].title), row.namespace],
    title: row.name,
    beside: [badge(row.state), row.paused && badge("Paused")],
    actions: buttons(row.intents),
  });
}

/**
 * What is wrong with it, if anything is.
 * @param {Row} row
 * @returns {Child}
 */
export function rowNotices(row) {
  return [notice(lookOf(row.state).tone, "", messageLines(row)), notice("amber", "Warning", prose(row.warning))];
}
