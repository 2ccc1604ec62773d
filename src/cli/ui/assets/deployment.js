// One bundle on one cluster: why it is as it is, and what would move it.

import { buttons, isAwaited } from "./actions.js";
import { nameOf } from "./api.js";
import { checksSection } from "./checks.js";
import { h } from "./dom.js";
import { driftSection } from "./drift.js";
import { prose } from "./message.js";
import { bundleHref, clusterHref, href } from "./route.js";
import { badge, lookOf, stateOf } from "./states.js";
import { ago, calendar, countdown } from "./time.js";
import { commands, commit, facts, heading, link, notice, section, table } from "./widgets.js";
import { yamlLines } from "./yaml.js";

/** @import { Deployment, ReadBack } from "./api.js" */

/** @param {ReadBack} entry */
function readBackCard({ kind, namespace, name, state, message, object }) {
  const title = `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
  return h("article", { key: title, class: "card object" },
    h("header", {}, h("h3", {}, title), h("span", { class: "muted" }, state, message && ` · ${message}`)),
    Boolean(object) && h("pre", {}, yamlLines(object).join("\n")));
}

/**
 * @param {Deployment} deployment
 * @returns {import("./dom.js").Child}
 */
export function deploymentPage(deployment) {
  const { bundle, cluster, chain, opensAt, since, unhealthy, readBack = [] } = deployment;
  const state = stateOf(deployment);
  return [
    heading({
      trail: [link(href("bundles"), "Bundles"), link(bundleHref(bundle), bundle)],
      title: [nameOf(bundle), h("span", { class: "muted" }, " on "), nameOf(cluster)],
      beside: [badge(state), deployment.offline && badge("Offline")],
      actions: deployment.hold && buttons(deployment.intents.filter((intent) => isAwaited(intent) && [deployment.stage, ""].includes(intent.stage))),
    }),
    // The diff shows drift better than the message does.
    !(state === "Modified" && deployment.drift.length > 0) && notice(lookOf(state).tone, "", prose(deployment.message)),
    deployment.offline && notice("grey", "The cluster is offline.", "The hub does not know what it runs now."),
    deployment.restricted && notice("grey", "", "You may not read this BundleDeployment, so its messages, drift and objects are left out."),
    facts([
      ["Bundle", link(bundleHref(bundle), nameOf(bundle))],
      ["Cluster", link(clusterHref(cluster), nameOf(cluster))],
      ["Stage", deployment.stage && [deployment.stage, " ", commit(deployment.stageCommit)]],
      ["Partition", deployment.partition],
      ["Commit", commit(deployment.commit)],
      ["Should run", deployment.desiredCommit !== deployment.commit && commit(deployment.desiredCommit)],
      ["Waits for", deployment.hold],
      ["Since", since && ago(since)],
      ["Next window", opensAt && [calendar(opensAt), ", ", countdown(opensAt)]],
    ]),
    chain.length > 0 && section("Why", h("ol", { class: `card chain ${lookOf(state).tone}` },
      chain.map(({ step, text }) => h("li", {}, h("strong", {}, step), h("span", {}, prose(text)))))),
    checksSection(deployment.checks),
    driftSection(deployment.drift),
    unhealthy.length > 0 && section("Not healthy", table([
      ["Object", ({ object }) => h("code", {}, object), "subject"],
      ["Health", ({ error, guess }) => `${error ? "Failed" : "Not ready"}${guess ? " (a guess)" : ""}`, "short"],
      ["Message", ({ message }) => message, "wide"],
    ], unhealthy, ({ object }) => object)),
    commands(deployment.actions),
    readBack.length > 0 && section("Read back", readBack.map(readBackCard)),
  ];
}
