// The deployments that fail, grouped by their cause.

import { labeller, nameOf } from "./api.js";
import { h } from "./dom.js";
import { noMatch, paged, search, searchField } from "./filters.js";
import { visible } from "./live.js";
import { prose } from "./message.js";
import { bundleHref, deploymentHref } from "./route.js";
import { badge } from "./states.js";
import { empty, heading, number, plural, rowLink, someOf } from "./widgets.js";

/**
 * @typedef {{state: string, message: string, count: number, clusterCount: number, bundles: string[],
 *   deployments: {bundle: string, cluster: string}[]}} Cause
 */

const SHOWN = 30;
const EXAMPLES = 12;

/**
 * @param {Cause} cause
 * @param {(id: string) => string} label
 */
function card({ state, message, count, clusterCount, bundles, deployments }, label) {
  const shown = deployments.slice(0, EXAMPLES);
  return h("li", { key: `${state} ${message || bundles}` },
    h("div", {}, badge(state)),
    h("div", { class: "body" },
      h("div", {}, someOf(bundles.map((id) => rowLink(bundleHref(id), label(id))))),
      h("div", { class: "cause" }, prose(message) || h("span", { class: "muted" }, "No cause is reported that you may read.")),
      h("div", { class: "examples" },
        shown.map(({ bundle, cluster }) => h("a", { href: deploymentHref(bundle, cluster) }, bundles.length > 1 && `${nameOf(bundle)} on `, nameOf(cluster))),
        count > shown.length && h("span", { class: "muted" }, `and ${number(count - shown.length)} more`))),
    h("strong", {}, plural(clusterCount, "cluster")));
}

/**
 * @param {{items: Cause[], causes: number}} failures
 * @returns {import("./dom.js").Child}
 */
export function failuresPage({ items, causes }) {
  const label = labeller(items.flatMap(({ bundles }) => bundles));
  const found = search(items, (cause) => [cause.state, cause.message, ...cause.bundles, ...cause.deployments.map(({ cluster }) => cluster)]);
  const listed = causes > items.length ? `; the ${number(items.length)} most frequent are listed` : ", the most frequent first";
  return [
    h("div", { class: "split" }, heading({ title: "Failures", below: causes > 0 && plural(causes, "cause") + listed }), searchField("Search causes and bundles")),
    items.length === 0
      ? empty(`No ${visible("deployment")} is failing`, "The overview has what else needs attention, such as a repository that cannot be read.")
      : found.length > 0 ? paged(found, (shown) => h("ul", { class: "card concerns" }, shown.map((cause) => card(cause, label))), SHOWN) : noMatch(),
  ];
}
