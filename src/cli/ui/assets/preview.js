// What an action will change: which clusters go to which commit and, for someone who may read them, the objects.

import { nameOf } from "./api.js";
import { h } from "./dom.js";
import { line } from "./drift.js";
import { prose } from "./message.js";
import { commit, notice, plural, someOf, table } from "./widgets.js";
import { yamlLines } from "./yaml.js";

/**
 * @typedef {{kind: string, namespace?: string, name: string, action: string, note: string, manifest: unknown,
 *   fields: {path: string, before: unknown, after: unknown}[]}} ObjectChange
 * @typedef {{bundle: string, clusters: string[], objects: ObjectChange[], note?: string}} ChangeGroup
 * @typedef {{summary: string, hash: string, bundles?: {name: string, action: string}[], groups?: ChangeGroup[],
 *   uncertain?: string[], caption?: string, moves?: Move[], hasHidden?: boolean}} Preview
 * @typedef {{bundle: string, partition: string, change: "deploy" | "remove" | "none", from: string, to: string, count: number,
 *   clusters: string[]}} Move
 */

/**
 * @param {"del" | "ins"} tag
 * @param {unknown} value Null if there is none.
 */
function lines(tag, value) {
  return value !== null && yamlLines(value).map((text) => line(tag, text));
}

/** @param {Move} move */
function describe({ change, from, to }) {
  if (change === "remove") return "Removed";
  if (change === "none") return "None: nothing to go back to";
  return to ? [from && [commit(from), " → "], commit(to)] : "Another revision";
}

/** @param {ObjectChange} change */
function objectCard({ kind, namespace, name, action, note, fields, manifest }) {
  return h("article", { class: "card object" },
    h("header", {}, h("h4", {}, `${kind} ${namespace ? `${namespace}/` : ""}${name}`), h("span", { class: "muted" }, action, note && ` · ${note}`)),
    h("div", { class: "diff" },
      lines("ins", manifest),
      fields.map(({ path, before, after }) => [h("div", { class: "path" }, path), lines("del", before), lines("ins", after)])));
}

/**
 * @param {Preview} preview
 * @returns {import("./dom.js").Child}
 */
export function previewOf({ summary, caption, hasHidden, moves = [], bundles = [], groups = [], uncertain = [] }) {
  return [
    h("p", {}, prose(summary)),
    moves.length > 0 && h("h3", {}, caption),
    moves.length > 0 && table([
      ["Bundle", ({ bundle }) => nameOf(bundle), "subject"],
      ["Partition", ({ partition }) => partition, "word"],
      ["Change", describe, "short"],
      ["Clusters", ({ clusters, count }) => someOf(clusters.map(nameOf), count), "wide"],
    ], moves, ({ bundle, partition, change, from, to }) => `${bundle} ${partition} ${change} ${from} ${to}`),
    hasHidden && notice("amber", "", "It also concerns deployments that you may not see."),
    groups.length === 0 && bundles.length > 0 && table([
      ["Bundle", ({ name }) => name, "subject"],
      ["Change", ({ action }) => action, "wide"],
    ], bundles, ({ name, action }) => `${name} ${action}`),
    groups.map(({ bundle, clusters, objects, note }) => [
      h("h3", {}, bundle, h("span", { class: "muted" }, ` on ${plural(clusters.length, "cluster")}: `, someOf(clusters))),
      notice("grey", "", note && prose(note)),
      objects.map(objectCard),
    ]),
    uncertain.map((text) => notice("grey", "", prose(text))),
  ];
}
