// Drift as a diff from the cluster to git. An older agent reports only the patch that would repair an object, which
// lacks the values on the cluster.

import { h } from "./dom.js";
import { ago } from "./time.js";
import { section } from "./widgets.js";
import { yamlLines } from "./yaml.js";

/** @import { ChangedField, Drift } from "./api.js" */

/**
 * @param {"del" | "ins"} tag
 * @param {string} text
 * @param {boolean} [prose] The line describes a value instead of quoting it.
 */
export function line(tag, text, prose) {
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

/**
 * A long value is cut, and is then no JSON.
 * @param {"del" | "ins"} tag
 * @param {string} json
 */
function valueLines(tag, json) {
  try {
    return yamlLines(JSON.parse(json)).map((text) => line(tag, text));
  } catch {
    return line(tag, json);
  }
}

/** @param {ChangedField} field */
function bothValues({ path, desired, live, manager, time }) {
  return [
    h("div", { class: "path" }, path, manager && h("span", { class: "muted" }, ` · set by ${manager} `, time && ago(time))),
    live ? valueLines("del", live) : line("del", "removed on the cluster", true),
    desired ? valueLines("ins", desired) : line("ins", "added on the cluster; git does not have it", true),
  ];
}

/** @param {Drift} drift */
function body({ change, fields, patch, added, changes }) {
  if (change === "missing") return line("ins", "the whole object: git has it, and the cluster does not", true);
  if (change === "extra") return line("del", "the whole object: the cluster has it, and git does not", true);
  if (changes.length > 0) return changes.map(bothValues);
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
        h("span", { class: "muted" }, drift.change, drift.manager && ` by ${drift.manager}`, drift.note && ` · ${drift.note}`)),
      h("div", { class: "diff" }, body(drift)))));
}
