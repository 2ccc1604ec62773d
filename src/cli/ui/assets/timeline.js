// A bundle's revisions with their checks, and what people did between them. Newest first.

import { remarksOf, userOf } from "./audit.js";
import { checkLines } from "./checks.js";
import { h } from "./dom.js";
import { prose } from "./message.js";
import { outcomeBadge, outcomeLook } from "./states.js";
import { ago } from "./time.js";
import { commit, section, someOf } from "./widgets.js";

/** @import { AuditEntry, Bundle, Revision } from "./api.js" */

/** @param {Revision} one */
function revisionStep({ stage, revision, startedAt, outcome, cause, checks, clusters, subject, author, ready, desiredReady, ...one }) {
  const what = clusters.length > 0 ? ["A change to ", someOf(clusters)] : [commit(one.commit), " ", subject];
  const more = [author, stage && `stage ${stage}`, `revision ${revision}`, desiredReady > 0 && `${ready} of ${desiredReady} Ready`];
  return {
    time: startedAt,
    view: h("li", { key: `${stage} ${revision}`, class: outcomeLook(outcome)[0] },
      h("span", { class: "muted" }, ago(startedAt)),
      h("div", {},
        h("span", { class: "line" }, outcomeBadge(outcome), " ", what),
        h("span", { class: "line muted" }, more.filter(Boolean).join(" · ")),
        cause && h("span", { class: "line" }, prose(cause)),
        checkLines(checks, checks.length))),
  };
}

/** @param {AuditEntry} entry */
function personStep(entry) {
  return {
    time: entry.time,
    view: h("li", { key: entry.sequence, class: "grey" },
      h("span", { class: "muted" }, ago(entry.time)),
      h("div", {},
        h("span", { class: "line" }, h("strong", {}, entry.action), " by ", userOf(entry), entry.stage && `, stage ${entry.stage}`, " ", commit(entry.commit ?? "")),
        remarksOf(entry))),
  };
}

/** @param {Bundle} bundle */
export function timeline({ history, audit }) {
  const steps = [...audit.map(personStep), ...history.map(revisionStep)].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  return steps.length > 0 && section("Timeline", h("ol", { class: "card chain timeline" }, steps.map(({ view }) => view)));
}
