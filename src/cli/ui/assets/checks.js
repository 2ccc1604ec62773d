// The results of a gate's checks.

import { nameOf } from "./api.js";
import { h } from "./dom.js";
import { ago } from "./time.js";
import { section, table } from "./widgets.js";

/** @import { CheckResult } from "./api.js" */

/** @type {Record<string, string>} */
const OUTCOMES = { NoData: "No data" };
const SHOWN_ON_CARD = 3;

/** @param {CheckResult} result */
function outcomeOf({ outcome }) {
  return OUTCOMES[outcome] ?? outcome;
}

/**
 * The worst few, one to a line.
 * @param {CheckResult[]} results
 */
export function checkLines(results, most = SHOWN_ON_CARD) {
  return results.slice(0, most).map((result) => h("span", { class: "check" },
    `${result.name} on ${nameOf(result.cluster)}: ${outcomeOf(result)}`, result.message && `, ${result.message}`));
}

/** @param {CheckResult[]} results */
export function checksSection(results) {
  return results.length > 0 && section("Checks", table([
    ["Check", ({ name }) => name, "subject"],
    ["Cluster", ({ cluster }) => nameOf(cluster), "short"],
    ["Result", outcomeOf, "short"],
    ["Measured", ({ time }) => time && ago(time), "short"],
    ["Message", ({ message, query }) => [message, query && h("div", {}, h("code", {}, query))], "wide"],
  ], results, ({ run, cluster }) => `${run} ${cluster}`));
}
