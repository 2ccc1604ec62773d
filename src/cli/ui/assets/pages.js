// Which page a path means, and what it needs from the API.

import { auditPage } from "./audit.js";
import { bundlePage } from "./bundle.js";
import { clusterPage } from "./cluster.js";
import { commitsPage } from "./commits.js";
import { deploymentPage } from "./deployment.js";
import { failuresPage } from "./failures.js";
import { groupPage } from "./group.js";
import { LISTS, listPage } from "./lists.js";
import { mapPage } from "./map.js";
import { overviewPage } from "./overview.js";
import { repositoryPage } from "./repository.js";
import { href } from "./route.js";
import { worstFirst } from "./states.js";
import { empty, link } from "./widgets.js";
import { windowsPage } from "./windows.js";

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
  { path: "failures", title: "Failures", key: "f" },
  { path: "commits", title: "Commits", key: "i" },
  { path: "gitrepos", title: "Repositories", key: "r" },
  { path: "bundles", title: "Bundles", key: "b" },
  { path: "clusters", title: "Clusters", key: "c" },
  { path: "clustergroups", title: "Groups", key: "g" },
  { path: "windows", title: "Windows", key: "w" },
  { path: "audit", title: "Audit", key: "a" },
];

/** @type {Map<string, Page["view"]>} The pages that show the one answer of their own path. */
const FLEET_PAGES = new Map(Object.entries({ map: mapPage, failures: failuresPage, commits: commitsPage, windows: windowsPage, audit: auditPage }));
/** @type {Map<string, Page["view"]>} The same, for the paths that go on with a namespace and a name. */
const OBJECT_PAGES = new Map(Object.entries({
  gitrepos: repositoryPage, helmops: repositoryPage, bundles: bundlePage, clusters: clusterPage, clustergroups: groupPage,
}));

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
  const page = { title: TABS.find((tab) => tab.path === path)?.title ?? "", tab: path, needs: [path] };
  if (path === "") {
    const needs = [...SOURCES, "bundles", "clusters", "clustergroups", "commits"];
    return {
      ...page, needs,
      view: (gitrepos, helmops, bundles, clusters, groups, commits) => overviewPage(joined(gitrepos, helmops), bundles, clusters, groups, commits),
    };
  }
  if (path === "gitrepos") return { ...page, needs: SOURCES, view: (...sources) => listPage(path, joined(...sources)) };
  if (Object.hasOwn(LISTS, path)) return { ...page, view: (rows) => listPage(/** @type {keyof typeof LISTS} */ (path), rows) };
  const [, kind, name, cluster] = /^(\w+)\/[^/]+\/([^/]+)(?:\/clusters\/[^/]+\/([^/]+))?$/.exec(path) ?? [];
  const [ofFleet, ofObject] = [FLEET_PAGES.get(path), OBJECT_PAGES.get(kind)];
  if (ofFleet) return { ...page, view: ofFleet };
  if (ofObject && !cluster) return { ...page, title: name, tab: kind === "helmops" ? "gitrepos" : kind, view: ofObject };
  if (kind === "bundles") return { ...page, title: `${name} on ${cluster}`, tab: kind, view: deploymentPage };
  return { title: "Not found", needs: [], view: () => empty("There is no such page", link(href(""), "Go to the overview")) };
}
