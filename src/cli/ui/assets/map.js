// The map's page: which bundles and clusters pass the filters, and in what order.

import { h } from "./dom.js";
import { noMatch, searchField, stateChips, stateFilter } from "./filters.js";
import { grid } from "./grid.js";
import { param, setParams } from "./route.js";
import { parseSearch } from "./selector.js";
import { STATES } from "./states.js";
import { empty, heading, plural } from "./widgets.js";

/** @import { FleetMap } from "./api.js" */

/**
 * @typedef {object} Selection
 * @property {string[]} bundles
 * @property {string[]} clusters
 * @property {Set<string>} offline
 * @property {(row: number, column: number) => string} state Empty where the cluster is not targeted.
 * @property {[string, number][]} counts Of all that the search finds, whichever states are chosen.
 */

const BY_LETTER = new Map([...STATES].flatMap(([state, { letter }]) => (letter ? [[letter, state]] : [])));
const RANKS = new Map([...STATES.keys()].map((state, rank) => [state, rank]));

/**
 * A word narrows the side on which it finds names, so `web eu-` gives those bundles on those clusters. One that finds
 * names on both sides gives every cell with either. A label is the clusters', unless only bundles have its key.
 * @param {FleetMap} map
 * @returns {(bundle: number, cluster: number) => boolean}
 */
function matcher({ bundles, clusters, bundleLabels, clusterLabels }) {
  const { words, requirements } = parseSearch(param("q"));
  const hits = words.map((word) => [bundles, clusters].map((ids) => ids.map((id) => id.toLowerCase().includes(word))));
  for (const { key, holds } of requirements) {
    const [onBundles, onClusters] = [bundleLabels, clusterLabels].map((all) => all.some((labels) => Object.hasOwn(labels, key)));
    hits.push(onBundles && !onClusters ? [bundleLabels.map(holds), []] : [[], clusterLabels.map(holds)]);
  }
  return (bundle, cluster) => hits.every(([inBundles, inClusters]) => inBundles[bundle] || inClusters[cluster]);
}

/**
 * @param {FleetMap} map
 * @returns {Selection}
 */
function select(map) {
  const [matches, isChosen, offline] = [matcher(map), stateFilter(), new Set(map.offline)];
  const state = (/** @type {number} */ bundle, /** @type {number} */ cluster) => BY_LETTER.get(map.cells[bundle][cluster]) ?? "";
  /** @type {Map<string, number>} */
  const counts = new Map();
  const count = (/** @type {string} */ name) => counts.set(name, (counts.get(name) ?? 0) + 1);
  // For each bundle and cluster that has a cell to show, the rank of the worst.
  const [bundleRanks, clusterRanks] = [map.bundles, map.clusters].map((ids) => ids.map(() => Infinity));
  for (let cluster = 0; cluster < map.clusters.length; cluster++) {
    const away = offline.has(cluster);
    for (let bundle = 0; bundle < map.bundles.length; bundle++) {
      if (!matches(bundle, cluster)) continue;
      const found = state(bundle, cluster);
      if (found) count(found);
      if (found && away) count("Offline");
      if (isChosen && !(found && (isChosen(found) || (away && isChosen("Offline"))))) continue;
      const rank = RANKS.get(away && found === "Ready" ? "Offline" : found) ?? RANKS.size;
      bundleRanks[bundle] = Math.min(bundleRanks[bundle], rank);
      clusterRanks[cluster] = Math.min(clusterRanks[cluster], rank);
    }
  }
  const [columns, rows] = [bundleRanks, clusterRanks].map((ranks) => {
    const indexes = [...ranks.keys()].filter((index) => ranks[index] < Infinity);
    return param("sort") === "worst" ? indexes.sort((a, b) => ranks[a] - ranks[b]) : indexes;
  });
  return {
    bundles: columns.map((index) => map.bundles[index]),
    clusters: rows.map((index) => map.clusters[index]),
    offline: new Set(map.offline.map((index) => map.clusters[index])),
    state: (row, column) => state(columns[column], rows[row]),
    counts: [...counts],
  };
}

/** @type {{map: FleetMap, hash: string, selection: Selection} | undefined} Scrolling redraws, and must not visit every cell. */
let latest;

/**
 * @param {FleetMap} map
 * @returns {import("./dom.js").Child}
 */
export function mapPage(map) {
  if (map.bundles.length === 0 || map.clusters.length === 0) {
    return [heading({ title: "Map" }), empty("Nothing to map yet", "The map needs a bundle and a cluster.")];
  }
  if (latest?.map !== map || latest.hash !== location.hash) latest = { map, hash: location.hash, selection: select(map) };
  const { selection } = latest;
  const worst = param("sort") === "worst";
  return [
    h("div", { class: "split" },
      heading({
        title: "Map",
        beside: h("span", { class: "muted" },
          `${plural(selection.bundles.length, "bundle")} on ${plural(selection.clusters.length, "cluster")}`),
      }),
      h("button", {
        type: "button", class: "chip", "aria-pressed": String(worst), onclick: () => setParams({ sort: worst ? "" : "worst" }),
      }, "Worst first")),
    h("div", { class: "toolbar" }, searchField("Search names, or env=prod"), stateChips(selection.counts)),
    selection.clusters.length > 0 ? grid(selection) : noMatch(),
  ];
}
