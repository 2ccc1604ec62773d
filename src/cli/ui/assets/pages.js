// Which page a path means, and what it needs from the API.

import { bundlePage } from "./bundle.js";
import { clusterPage } from "./cluster.js";
import { deploymentPage } from "./deployment.js";
import { LISTS, listPage } from "./lists.js";
import { mapPage } from "./map.js";
import { overviewPage } from "./overview.js";
import { href } from "./route.js";
import { worstFirst } from "./states.js";
import { empty, link } from "./widgets.js";

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {string} [tab] The path of the tab that it is under.
 * @property {string[]} needs Paths of the API.
 * @property {(...answers: any[]) => import("./dom.js").Child} view Takes one answer for each of `needs`.
 */

/** Each with the key that follows `g`. */
export const TABS = [
  { path: "", title: "Overview", key: "o" },
  { path: "map", title: "Map", key: "m" },
  { path: "gitrepos", title: "Repositories", key: "r" },
  { path: "bundles", title: "Bundles", key: "b" },
  { path: "clusters", title: "Clusters", key: "c" },
  { path: "clustergroups", title: "Groups", key: "g" },
];

/** The kinds that are listed together as repositories. */
const SOURCES = ["gitrepos", "helmops"];

/** @param {import("./api.js").Rows[]} lists */
function joined(...lists) {
  return { items: lists.flatMap(({ items }) => items).sort((a, b) => worstFirst(a.state, b.state)) };
}

/**
 * @param {string} path
 * @returns {Page}
 */
export function pageAt(path) {
  if (path === "") {
    const needs = [...SOURCES, "bundles", "clusters", "clustergroups"];
    return {
      title: "Overview", tab: path, needs,
      view: (gitrepos, helmops, bundles, clusters, groups) => overviewPage(joined(gitrepos, helmops), bundles, clusters, groups),
    };
  }
  if (path === "map") return { title: "Map", tab: path, needs: [path], view: mapPage };
  if (Object.hasOwn(LISTS, path)) {
    const kind = /** @type {keyof typeof LISTS} */ (path);
    const page = { title: LISTS[kind].title, tab: path };
    if (kind === "gitrepos") return { ...page, needs: SOURCES, view: (...sources) => listPage(kind, joined(...sources)) };
    const needs = kind === "bundles" ? [path, ...SOURCES] : [path];
    return { ...page, needs, view: (rows, ...sources) => listPage(kind, rows, joined(...sources)) };
  }
  const [, tab, name, cluster] = /^(bundles|clusters)\/[^/]+\/([^/]+)(?:\/clusters\/[^/]+\/([^/]+))?$/.exec(path) ?? [];
  if (tab && !cluster) return { title: name, tab, needs: [path], view: tab === "bundles" ? bundlePage : clusterPage };
  if (tab === "bundles") return { title: `${name} on ${cluster}`, tab, needs: [path], view: deploymentPage };
  return { title: "Not found", needs: [], view: () => empty("There is no such page", link(href(""), "Go to the overview")) };
}
