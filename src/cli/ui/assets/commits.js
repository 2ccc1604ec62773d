// What runs where: each commit of a repository, with its stages and its clusters.

import { buttons } from "./actions.js";
import { idOf, labeller, nameOf } from "./api.js";
import { h } from "./dom.js";
import { noMatch, paged, search, searchField } from "./filters.js";
import { visible } from "./live.js";
import { prose } from "./message.js";
import { clusterHref, objectHref, param } from "./route.js";
import { outcomeBadge } from "./states.js";
import { ago } from "./time.js";
import { commit, empty, heading, link, plural, someOf, table } from "./widgets.js";

/** @import { Commit, Commits } from "./api.js" */
/** @import { Child } from "./dom.js" */

const REPOSITORIES = 20;

/** @param {Commit} one */
function describe({ subject, author, readAt, hotfix, error }) {
  return [
    (subject || hotfix) && h("span", { class: "line" }, subject, hotfix && h("span", { class: "tag" }, "hotfix")),
    readAt && h("span", { class: "line muted" }, author && `${author}, `, "read ", ago(readAt)),
    error && h("span", { class: "line warning" }, h("strong", {}, "Error "), prose(error)),
  ];
}

/** @param {Commit} one */
function runsOn({ clusterCount, clusters, arriving }) {
  return [
    clusterCount > 0 && h("span", { class: "line" }, h("strong", {}, plural(clusterCount, "cluster")), ": ",
      someOf(clusters.map((id) => link(clusterHref(id), nameOf(id))), clusterCount)),
    arriving > 0 && h("span", { class: "line muted" }, `${plural(arriving, "cluster has", "clusters have")} yet to get all of it`),
  ];
}

/**
 * @param {string} name
 * @returns {[string, (one: Commit) => Child, string]}
 */
function stageColumn(name) {
  return [name, ({ stages }) => stages.filter((stage) => stage.name === name).map(({ outcome, cause, current }) =>
    h("span", { class: "line", title: cause }, outcomeBadge(outcome), current && h("span", { class: "muted" }, " now"))), "short"];
}

/**
 * @param {Commits} source
 * @param {boolean} hasActions
 */
export function commitTable({ stageNames, commits }, hasActions = false) {
  /** @type {[string, (one: Commit) => Child, string][]} */
  const actions = hasActions && commits.some(({ intents }) => buttons(intents)) ? [["Go back", ({ intents }) => buttons(intents), "short"]] : [];
  return h("div", { class: "commits" }, table([
    ["Commit", (one) => one.version || commit(one.commit), "short"],
    ["Message", describe, "wide"],
    ...stageNames.map(stageColumn),
    ["Runs on", runsOn, "labels"],
    ...actions,
  ], commits, (one) => one.commit));
}

/**
 * Each repository, with those of its commits that the search finds. With no search, those that matter now.
 * @param {Commits[]} sources
 * @returns {Commits[]}
 */
export function foundCommits(sources) {
  const chosen = (/** @type {Commits} */ source) => (param("q").trim()
    ? search(source.commits, (one) => [idOf(source), one.commit, one.version, one.subject, one.author])
    : source.commits.filter((one, index) => index === 0 || one.clusterCount + one.arriving > 0));
  return sources.map((source) => ({ ...source, commits: chosen(source) })).filter(({ commits }) => commits.length > 0);
}

/** @param {Commits[]} sources */
export function commitSections(sources) {
  const label = labeller(sources.map(idOf));
  return paged(sources, (shown) => shown.map((source) => {
    const title = `Commits of ${label(idOf(source))}`;
    return h("section", { key: `${source.kind} ${title}`, "aria-label": title },
      h("h2", {}, "Commits of ", h("a", { href: objectHref(source), "data-row": true }, label(idOf(source)))), commitTable(source));
  }), REPOSITORIES);
}

/**
 * @param {{items: Commits[]}} sources
 * @returns {Child}
 */
export function commitsPage({ items }) {
  const found = foundCommits(items);
  return [
    h("div", { class: "split" },
      heading({ title: "What runs where", below: "The newest commit of each repository, and those that clusters run" }),
      searchField("Search commits and authors")),
    found.length > 0 ? commitSections(found) : param("q") ? noMatch() : empty(`There is no ${visible("commit")}`),
  ];
}
