// One GitRepo or HelmOp: its stages, its commits and its bundles.

import { auditSection } from "./audit.js";
import { commitTable } from "./commits.js";
import { h } from "./dom.js";
import { paged } from "./filters.js";
import { ownLabels, rowHeading, rowList, rowNotices } from "./lists.js";
import { visible } from "./live.js";
import { hasStages, stageCards } from "./stages.js";
import { commands, commit, empty, facts, progress, section } from "./widgets.js";

const COMMITS = 6;

/**
 * @param {import("./api.js").Repository} repository
 * @returns {import("./dom.js").Child}
 */
export function repositoryPage(repository) {
  const { kind, address, follows, commits, bundles } = repository;
  return [
    rowHeading("gitrepos", repository),
    rowNotices(repository),
    facts([
      ["Deployments Ready", progress(repository.summary)],
      [kind, h("code", {}, address)],
      ["Follows", follows],
      ["Newest", repository.version || commit(repository.commit)],
      ["Labels", ownLabels(repository)],
    ]),
    hasStages(repository) && section("Stages", stageCards(repository)),
    commits.length > 0 && section("Commits", paged(commits, (shown) => commitTable({ ...repository, commits: shown }, true), COMMITS)),
    section("Bundles", bundles.length > 0 ? rowList("bundles", bundles) : empty(`It has no ${visible("bundle")}`)),
    commands(repository.actions),
    auditSection(repository.audit),
  ];
}
