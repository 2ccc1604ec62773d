// Who did what.

import { labeller } from "./api.js";
import { h } from "./dom.js";
import { noMatch, paged, search, searchField } from "./filters.js";
import { visible } from "./live.js";
import { prose } from "./message.js";
import { objectHref } from "./route.js";
import { ago } from "./time.js";
import { commit, empty, heading, link, section, someOf, table } from "./widgets.js";

/** @import { AuditEntry } from "./api.js" */
/** @import { Child } from "./dom.js" */

const ON_A_PAGE = 10;
const CHART_ACCOUNT = "system:serviceaccount:tidegate-system:tidegate-dashboard";
const KINDS = ["GitRepo", "HelmOp", "Bundle", "Cluster"];

/** @param {AuditEntry} entry */
export function userOf({ user, verified, via }) {
  const writer = via === CHART_ACCOUNT ? "the dashboard" : via;
  return user ? [user, h("span", { class: "muted" }, writer && ` via ${writer}`, !verified && " (unverified)")] : "unknown";
}

/** @param {AuditEntry} entry */
export function remarksOf({ detail, reason, refusal }) {
  return [
    reason && h("span", { class: "line" }, `“${reason}”`),
    detail && h("span", { class: "line muted" }, detail),
    refusal && h("span", { class: "line warning" }, h("strong", {}, "Refused "), prose(refusal)),
  ];
}

/** @param {AuditEntry[]} entries */
function auditTable(entries) {
  const label = labeller(entries.map(({ namespace }) => `${namespace}/`));
  const objects = (/** @type {AuditEntry} */ { kind, namespace, names = [] }) => someOf(names.map((name) => {
    const text = label(`${namespace}/${name}`);
    return KINDS.includes(kind) ? link(objectHref({ kind, namespace, name }), text) : text;
  }));
  return table([
    ["Who", userOf, "subject"],
    ["When", ({ time }) => ago(time), "short"],
    ["Action", ({ action }) => action, "short"],
    ["Object", (entry) => [h("span", { class: "muted" }, `${entry.kind} `), objects(entry)], "labels"],
    ["Stage", ({ stage }) => stage, "short"],
    ["Commit", (entry) => commit(entry.commit ?? ""), "short"],
    ["Reason", remarksOf, "wide"],
  ], entries, ({ namespace, sequence }) => `${namespace} ${sequence}`);
}

/** @param {AuditEntry[]} entries */
export function auditSection(entries) {
  return entries.length > 0 && section("Who did what", auditTable(entries.slice(0, ON_A_PAGE)));
}

/**
 * @param {{items: AuditEntry[]}} audit
 * @returns {Child}
 */
export function auditPage({ items }) {
  const found = search(items, (entry) => Object.values(entry).flat().map(String));
  return [
    h("div", { class: "split" }, heading({ title: "Audit trail" }), searchField("Search people and objects")),
    items.length === 0
      ? empty(`There is no ${visible("entry")}`, "Each approval, promotion, pause, pin, retry and rollback appears here.")
      : found.length > 0 ? paged(found, auditTable) : noMatch(),
  ];
}
