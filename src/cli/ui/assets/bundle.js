// One bundle: its rollout, its deployments and its history.

import { checkLines } from "./checks.js";
import { h } from "./dom.js";
import { entryTable, nextWindows } from "./entries.js";
import { scopeChip } from "./filters.js";
import { ownLabels } from "./lists.js";
import { messageLines } from "./message.js";
import { gitrepoHref, href, param, setParams } from "./route.js";
import { stageColumn } from "./stages.js";
import { badge, countsOf, lookOf } from "./states.js";
import { ago, countdown } from "./time.js";
import {
  bar, breakdown, commands, commit, empty, facts, heading, link, notice, plural, progress, section, table,
} from "./widgets.js";

/** @import { Bundle, Gate, Partition, Revision } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @type {Record<string, [tone: string, sign: string, text: string]>} */
const GATES = {
  Closed: ["grey", "■", "Gate closed"],
  Soaking: ["blue", "◔", "Soaking"],
  Checking: ["blue", "◔", "Waits for its checks"],
  Approval: ["amber", "!", "Waits for approval"],
  Passed: ["green", "✓", "Gate passed"],
};

const HALTS = ["Halted", "RolledBack", "RollbackWaits"];

/** @param {Gate} gate */
function gateLine({ state, soak, soakUntil, approval, checks, results }) {
  const [tone, sign, text] = GATES[state] ?? ["grey", "·", state];
  const toPass = checks.length > 0 && `checks ${checks.join(" and ")}`;
  const needs = ["Ready", soak && `soak ${soak}`, toPass, approval && "approval"].filter(Boolean).join(", then ");
  return h("div", { class: `gate ${tone}` },
    h("strong", { "data-sign": sign }, text, state === "Soaking" && soakUntil && [", ends ", countdown(soakUntil)]),
    h("span", {}, `Needs: ${needs}`),
    checkLines(results));
}

/**
 * @param {Partition} partition
 * @param {number} index
 */
function partitionCard({ name, count, maxUnavailable, summary, gate }, index) {
  const chosen = Boolean(name) && param("partition") === name;
  return h("li", { key: name, class: chosen ? "card chosen" : "card" },
    h("div", { class: "body" },
      h("button", {
        type: "button", title: "List only its clusters", "aria-pressed": String(chosen),
        onclick: () => setParams({ partition: chosen ? "" : name, limit: "" }),
      }, h("span", { class: "ordinal", "aria-hidden": "true" }, index + 1), name || "All clusters"),
      h("span", { class: "muted" }, `${plural(count, "cluster")}, ${maxUnavailable} at a time`),
      bar(countsOf(summary)),
      breakdown(countsOf(summary))),
    gate && gateLine(gate));
}

/** @param {Revision[]} history */
function historyTable(history) {
  return history.length > 0 && section("History", table([
    ...stageColumn(history),
    ["Revision", ({ revision }) => h("code", {}, revision), "short"],
    ["Commit", (revision) => (revision.clusters.length > 0 ? `Change to ${revision.clusters.join(", ")}` : commit(revision.commit)), "short"],
    ["Ready", ({ ready, desiredReady }) => desiredReady > 0 && `${ready} of ${desiredReady}`, "short"],
    ["Started", ({ startedAt }) => ago(startedAt), "short"],
    ["Outcome", ({ outcome, cause, checks }) => [cause ? `${outcome}: ${cause}` : outcome, checkLines(checks)], "wide"],
  ], history, ({ stage, revision }) => `${stage} ${revision}`));
}

/**
 * @param {Bundle} bundle
 * @returns {Child}
 */
export function bundlePage(bundle) {
  const { namespace, deployments, partitions, halted } = bundle;
  // The notice of a halt, and the message of a held removal, need not be repeated.
  const showsHalt = bundle.state === "Stalled" && bundle.problemCauses.some((cause) => HALTS.includes(cause));
  const showsWarning = bundle.problemCauses.includes("HeldRemoval") && bundle.warningCauses.every((cause) => cause === "Removal");
  const partition = param("partition");
  const listed = partition ? deployments.filter((entry) => entry.partition === partition) : deployments;
  return [
    heading({
      trail: [link(href("bundles"), "Bundles"), namespace],
      title: bundle.name,
      beside: [badge(bundle.state), bundle.paused && badge("Paused")],
    }),
    notice("red", bundle.rolledBack ? "The revision is rolled back." : "The rollout has stopped.", halted),
    !showsHalt && notice(lookOf(bundle.state).tone, "", messageLines(bundle)),
    !showsWarning && notice("amber", "Warning", bundle.warning),
    facts([
      ["Deployments Ready", progress(bundle.summary)],
      ["Revision", bundle.revision && h("code", {}, bundle.revision)],
      ["Commit", commit(bundle.commit)],
      ["Repository", bundle.gitrepo && link(gitrepoHref(`${namespace}/${bundle.gitrepo}`), bundle.gitrepo)],
      ["Labels", ownLabels(bundle)],
    ]),
    partitions.some(({ count }) => count > 0) && section("Rollout", h("ol", { class: "partitions" }, partitions.map(partitionCard))),
    commands(bundle.actions),
    nextWindows(deployments, "cluster"),
    section("Deployments", deployments.length > 0
      ? entryTable(listed, "cluster", scopeChip("partition", "Partition"))
      : empty("No cluster gets this bundle")),
    historyTable(bundle.history),
  ];
}
