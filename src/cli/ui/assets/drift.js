// Drift as a diff from the cluster to git. The agent reports the patch that would repair an object, so the values from
// git are known, and those on the cluster are not.

import { h } from "./dom.js";
import { section } from "./widgets.js";
import { yamlLines } from "./yaml.js";

/** @import { Drift } from "./api.js" */

/**
 * @param {"del" | "ins"} tag
 * @param {string} text
 * @param {boolean} [prose] The line describes a value instead of quoting it.
 */
function line(tag, text, prose) {
  return h(tag, { class: prose ? "prose" : undefined, "data-sign": tag === "ins" ? "+" : "−" }, text);
}

/** @param {Drift["fields"][number]} field */
function hunk({ path, value }) {
  return [
    h("div", { class: "path" }, path),
    value === null
      ? line("del", "added on the cluster; git does not have it", true)
      : [line("del", "changed or removed on the cluster", true), yamlLines(value).map((text) => line("ins", text))],
  ];
}

/** @param {Drift} drift */
function body({ change, fields, patch, added }) {
  if (change === "missing") return line("ins", "the whole object: git has it, and the cluster does not", true);
  if (change === "extra") return line("del", "the whole object: the cluster has it, and git does not", true);
  const cut = fields.length === 0 && patch && patch !== "{}";
  return [
    cut && [h("div", { class: "path" }, "The start of the patch that would repair it"), line("ins", patch)],
    fields.map(hunk),
    added.map((path) => hunk({ path, value: null })),
  ];
}

/** @param {Drift[]} drifts */
export function driftSection(drifts) {
  return drifts.length > 0 && section("Drift",
    h("p", { class: "breakdown" },
      h("span", { class: "red", "data-sign": "−" }, "on the cluster"), h("span", { class: "green", "data-sign": "+" }, "in git")),
    drifts.map((drift) => h("article", { key: drift.object, class: "card object" },
      h("header", {},
        h("h3", {}, drift.object),
        h("span", { class: "muted" }, drift.change, drift.manager && ` by ${drift.manager}`,
          drift.note && drift.added.length === 0 && ` · ${drift.note}`)),
      h("div", { class: "diff" }, body(drift)))));
}
