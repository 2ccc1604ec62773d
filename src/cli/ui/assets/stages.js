// Which commit each stage of a GitRepo has, and which clusters are pinned.

import { nameOf } from "./api.js";
import { checkLines } from "./checks.js";
import { h } from "./dom.js";
import { prose } from "./message.js";
import { clusterHref } from "./route.js";
import { outcomeLook } from "./states.js";
import { countdown } from "./time.js";
import { commit, link, number, plural } from "./widgets.js";

/** @import { Row, Stage } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @type {Record<string, string>} */
const WAITS = {
  PreviousStage: "waits for the stage before",
  Approval: "waits to be promoted",
  PresentCommit: "follows this commit",
};

/** @param {Row} gitrepo */
export function hasStages({ stages, pins }) {
  return stages.length + pins.length > 0;
}

/**
 * @param {Stage} stage
 * @param {number} index
 */
function stageCard(stage, index) {
  const { name, state, message, soakUntil, held, nextCommit, waitsFor = "" } = stage;
  const [tone, sign] = outcomeLook(state);
  return h("li", { key: name, class: "card" },
    h("div", { class: "body" },
      h("strong", {}, h("span", { class: "ordinal", "aria-hidden": "true" }, index + 1), name),
      h("span", {}, stage.commit ? commit(stage.commit) : "No commit yet", held && " · held after a rollback"),
      h("span", { class: "muted" }, `${number(stage.readyClusters)} of ${plural(stage.desiredReadyClusters, "cluster")} Ready`),
      nextCommit && h("span", { class: "muted" }, commit(nextCommit), " ", WAITS[waitsFor] ?? "is next")),
    h("div", { class: `gate ${tone}` },
      h("strong", { "data-sign": sign }, state, soakUntil && !message && [", ends ", countdown(soakUntil)]),
      message && state !== "Passed" && h("span", {}, prose(message)),
      checkLines(stage.checks ?? [])));
}

/**
 * @param {Row} gitrepo
 * @returns {Child}
 */
export function stageCards({ stages, pins }) {
  return [
    stages.length > 0 && h("ol", { class: "partitions stages" }, stages.map(stageCard)),
    pins.map((pin) => h("p", { key: pin.cluster, class: "muted" },
      link(clusterHref(pin.cluster), nameOf(pin.cluster)), " is pinned at ", commit(pin.commit))),
  ];
}

/**
 * A table's column, if any of its items is in a stage.
 * @template {{stage: string}} T
 * @param {T[]} items
 * @returns {[string, (item: T) => Child, string][]}
 */
export function stageColumn(items) {
  return items.some(({ stage }) => stage) ? [["Stage", ({ stage }) => stage, "short"]] : [];
}
