// One bundle: its rollout, its deployments and its history.

import { checkLines } from "./checks.js";
import { h } from "./dom.js";
import { entryTable, nextWindows } from "./entries.js";
import { scopeChip } from "./filters.js";
import { ownLabels, rowHeading, sourceOf } from "./lists.js";
import { visible } from "./live.js";
import { messageLines, prose } from "./message.js";
import { objectHref, param, setParams } from "./route.js";
import { countsOf, lookOf } from "./states.js";
import { countdown } from "./time.js";
import { timeline } from "./timeline.js";
import { bar, breakdown, commands, commit, empty, facts, link, notice, plural, progress, section } from "./widgets.js";

/** @import { Bundle, Gate, Partition } from "./api.js" */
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

/**
 * @param {Bundle} bundle
 * @returns {Child}
 */
export function bundlePage(bundle) {
  const { deployments, partitions, halted } = bundle;
  // The notice of a halt, and the message of a held removal, need not be repeated.
  const showsHalt = bundle.state === "Stalled" && bundle.problemCauses.some((cause) => HALTS.includes(cause));
  const showsWarning = bundle.problemCauses.includes("HeldRemoval") && bundle.warningCauses.every((cause) => cause === "Removal");
  const partition = param("partition");
  const listed = partition ? deployments.filter((entry) => entry.partition === partition) : deployments;
  return [
    rowHeading("bundles", bundle),
    notice("red", bundle.rolledBack ? "The revision is rolled back." : "The rollout has stopped.", prose(halted)),
    !showsHalt && notice(lookOf(bundle.state).tone, "", messageLines(bundle)),
    !showsWarning && notice("amber", "Warning", prose(bundle.warning)),
    facts([
      ["Deployments Ready", progress(bundle.summary)],
      ["Revision", bundle.revision && h("code", {}, bundle.revision)],
      ["Commit", commit(bundle.commit)],
      ["Repository", bundle.gitrepo && link(objectHref(sourceOf(bundle)), sourceOf(bundle).name)],
      ["Labels", ownLabels(bundle)],
    ]),
    partitions.some(({ count }) => count > 0) && section("Rollout", h("ol", { class: "partitions" }, partitions.map(partitionCard))),
    nextWindows(deployments, "cluster"),
    section("Deployments", deployments.length > 0
      ? entryTable(listed, "cluster", scopeChip("partition", "Partition"))
      : empty(`No ${visible("cluster")} gets this bundle`)),
    timeline(bundle),
    commands(bundle.actions),
  ];
}
