// The first page: what needs someone, then what is on its way. Its search covers every kind.

import { buttons, isAwaited } from "./actions.js";
import { idOf, labeller, nameOf } from "./api.js";
import { commitSections, foundCommits } from "./commits.js";
import { h } from "./dom.js";
import { noMatch, paged, search, searchField } from "./filters.js";
import { live } from "./live.js";
import { remarks, rowLabels, rowTable, rowTexts, sourceName } from "./lists.js";
import { deploymentHref, href, objectHref, param } from "./route.js";
import { hasStages, stageCards } from "./stages.js";
import { STATES, badge, lookOf, tally, worstFirst } from "./states.js";
import { bar, breakdown, command, empty, heading, number, plural, progress, rowLink, section } from "./widgets.js";

/** @import { Row, Rows } from "./api.js" */
/** @import { Child } from "./dom.js" */

const SHOWN = 20;
const EXAMPLES = 5;

/**
 * One failure shows on its bundle, its repository, its cluster and that cluster's groups. It is listed once, where it
 * can be fixed.
 * @param {Row} row
 * @param {Row[]} bundles
 */
function needsAttention(row, bundles) {
  const { errApplied, modified, drifted, notReady } = row.summary;
  switch (row.kind) {
    case "Bundle":
      return ["Stalled", "ErrApplied", "NoTargets"].includes(row.state)
        || Boolean(errApplied || modified || drifted || notReady || row.warning || (row.paused && !row.ready)) || row.awaitsApproval;
    case "GitRepo":
    case "HelmOp": {
      const own = bundles.filter((bundle) => bundle.namespace === row.namespace && bundle.gitrepo === sourceName(row));
      return hasOwnProblem(row, own) || hasOwnWarning(row, own) || row.awaitsApproval;
    }
    case "Cluster":
      return ["Stalled", "Offline", "WaitCheckIn"].includes(row.state) || hasOwnWarning(row, bundles);
    default:
      return row.state === "Stalled";
  }
}

/**
 * A row's state may name clusters that only wait, while others are broken.
 * @param {Row} row
 */
function worstOf({ state, summary }) {
  return summary.notReady && worstFirst("NotReady", state) < 0 ? "NotReady" : state;
}

/**
 * @param {Row} gitrepo
 * @param {Row[]} bundles
 */
function hasOwnProblem({ state, problemCauses }, bundles) {
  if (state === "NoTargets") return bundles.length === 0;
  return problemCauses.some((cause) => !bundles.some((bundle) => bundle.problemCauses.includes(cause)));
}

/**
 * @param {Row} row
 * @param {Row[]} bundles
 */
function hasOwnWarning({ warningCauses }, bundles) {
  return warningCauses.some((cause) => !bundles.some((bundle) => bundle.warningCauses.includes(cause)));
}

/**
 * @param {string} title
 * @param {string} path
 * @param {[string, number][]} counts
 */
function tile(title, path, counts) {
  const ready = counts.find(([state]) => state === "Ready")?.[1] ?? 0;
  const total = counts.reduce((sum, [state, count]) => (state === "Removing" ? sum : sum + count), 0);
  return h("a", { class: "tile card", href: href(path) },
    h("span", { class: "muted" }, title),
    h("span", { class: "figure" }, h("strong", {}, number(ready)), ` of ${number(total)} Ready`),
    bar(counts),
    breakdown(counts.filter(([state]) => state !== "Ready")));
}

/**
 * @param {Row[]} bundles
 * @returns {[string, number][]}
 */
function deploymentCounts(bundles) {
  return [...STATES].flatMap(([state, { counter }]) => {
    const count = counter ? bundles.reduce((sum, { summary }) => sum + (summary[counter] ?? 0), 0) : 0;
    return count > 0 ? [/** @type {[string, number]} */ ([state, count])] : [];
  });
}

/** @param {Row} bundle */
function examples(bundle) {
  const { nonReadyResources = [], desiredReady = 0, ready = 0 } = bundle.summary;
  const shown = nonReadyResources.slice(0, EXAMPLES);
  const rest = desiredReady - ready - shown.length;
  return shown.length > 0 && h("div", { class: "examples" },
    shown.map(({ name, bundleState }) => h("a", {
      key: name, href: deploymentHref(idOf(bundle), name), class: lookOf(bundleState).tone,
      "data-sign": lookOf(bundleState).sign, title: `Why is it ${bundleState}?`, "aria-label": `${nameOf(name)}: ${bundleState}`,
    }, nameOf(name))),
    rest > 0 && h("span", { class: "muted" }, `and ${number(rest)} more`));
}

/**
 * @param {Row} row
 * @param {(id: string) => string} label
 */
function concern(row, label) {
  return h("li", { key: `${row.kind} ${idOf(row)}` },
    h("div", {}, badge(row.state), row.paused && badge("Paused")),
    h("div", { class: "body" },
      h("div", {}, rowLink(objectHref(row), label(idOf(row))), h("span", { class: "kind" }, row.kind)),
      remarks(row),
      row.kind === "Bundle" && examples(row),
      buttons(row.intents.filter(isAwaited)) || row.actions.slice(0, 1).map(command)),
    progress(row.summary));
}

/**
 * @param {Rows} gitrepos
 * @param {Rows} bundles
 * @param {Rows} clusters
 * @param {Rows} groups
 * @param {{items: import("./api.js").Commits[]}} commits
 * @returns {Child}
 */
export function overviewPage(gitrepos, bundles, clusters, groups, commits) {
  const all = [gitrepos, bundles, clusters, groups].flatMap(({ items }) => items);
  const user = live.session?.user;
  if (all.length === 0 && user) {
    return [
      heading({ title: "Overview" }),
      empty("There is nothing that you may see", `You are signed in as ${user}.`,
        "If this hub is not empty, ask its operator to bind the role tidegate-viewer to you or your group."),
    ];
  }
  if (all.length === 0) {
    return [
      heading({ title: "Overview" }),
      empty("This hub has nothing yet", "Add a member cluster, and then apply a GitRepo.",
        command({ label: "", command: "tidegate cluster add NAME" })),
    ];
  }
  const label = labeller(all.map(idOf));
  const concerns = all.filter((row) => needsAttention(row, bundles.items)).sort((a, b) => worstFirst(worstOf(a), worstOf(b)));
  const moving = bundles.items.filter((row) => !row.ready && row.state !== "Offline" && !concerns.includes(row));
  const top = h("div", { class: "split" },
    heading({
      title: "Overview",
      below: `${plural(bundles.items.length, "bundle")} on ${plural(clusters.items.length, "cluster")}`
        + (concerns.length > 0 ? ` · ${plural(concerns.length, "thing needs", "things need")} attention` : ""),
    }),
    searchField("Search everything"));

  if (param("q").trim()) {
    const [found, sources] = [search(all, rowTexts, rowLabels), foundCommits(commits.items)];
    return [
      top,
      found.length > 0 && section("Results", paged(found, (rows) => rowTable(rows, label, ["Kind", (row) => row.kind, "short"]))),
      commitSections(sources),
      found.length + sources.length === 0 && noMatch(),
    ];
  }
  const states = (/** @type {Rows} */ { items }) => tally(items.map((row) => row.state));
  return [
    top,
    h("div", { class: "tiles" },
      tile("Deployments", "map", deploymentCounts(bundles.items)),
      tile("Bundles", "bundles", states(bundles)),
      tile("Clusters", "clusters", states(clusters)),
      tile("Repositories", "gitrepos", states(gitrepos))),
    section("Needs attention", concerns.length > 0
      ? paged(concerns, (rows) => h("ul", { class: "card concerns" }, rows.map((row) => concern(row, label))), SHOWN)
      : empty("Nothing needs attention", "No failure, drift, offline cluster or approval is waiting for you.")),
    gitrepos.items.filter(hasStages).slice(0, SHOWN).map((row) => section(`Stages of ${label(idOf(row))}`, stageCards(row))),
    moving.length > 0 && section("On its way", paged(moving, (rows) => rowTable(rows, label), SHOWN)),
  ];
}
