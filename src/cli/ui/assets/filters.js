// Search, state filters and paging, all kept in the hash.

import { h } from "./dom.js";
import { param, setParams } from "./route.js";
import { lookOf, tally, worstFirst } from "./states.js";
import { empty, number } from "./widgets.js";

/** @import { Child } from "./dom.js" */

const PAGE = 100;

export function searchWords() {
  return param("q").toLowerCase().split(/\s+/).filter(Boolean);
}

export function chosenStates() {
  return param("state").split(",").filter(Boolean);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string[]} texts
 * @returns {T[]} Those that have every word of the search.
 */
export function search(items, texts) {
  const words = searchWords();
  if (words.length === 0) return items;
  return items.filter((item) => {
    const text = texts(item).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** @param {string} label */
export function searchField(label) {
  /** @param {{currentTarget: HTMLInputElement}} event */
  const oninput = ({ currentTarget }) => setParams({ q: currentTarget.value, limit: "" });
  return h("div", { class: "search", role: "search" },
    h("input", {
      id: "search", type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/",
      autocomplete: "off", spellcheck: "false", value: param("q"), oninput,
    }),
    h("kbd", { "aria-hidden": "true" }, "/"));
}

/** @param {[string, number][]} counts */
export function stateChips(counts) {
  const chosen = chosenStates();
  // A chosen state keeps its chip when nothing has it any more, or the filter could not be taken off.
  const all = new Map([...chosen.map((state) => /** @type {const} */ ([state, 0])), ...counts]);
  return h("div", { class: "chips", role: "group", "aria-label": "Filter by state" },
    [...all].sort(([a], [b]) => worstFirst(a, b)).map(([state, count]) => {
      const { tone, sign, meaning } = lookOf(state);
      const on = chosen.includes(state);
      const toggled = on ? chosen.filter((other) => other !== state) : [...chosen, state];
      return h("button", {
        key: state, type: "button", class: `chip ${tone}`, "data-sign": sign, title: meaning, "aria-pressed": String(on),
        onclick: () => setParams({ state: toggled.join(","), limit: "" }),
      }, `${state} `, h("span", { class: "count" }, number(count)));
    }));
}

/**
 * Shows a filter that a link has set, and takes it off.
 * @param {string} name
 * @param {string} label
 */
export function scopeChip(name, label) {
  return param(name) && h("button", {
    type: "button", class: "chip scope", title: "Remove this filter", onclick: () => setParams({ [name]: "" }),
  }, `${label}: ${param(name)}`);
}

export function noMatch() {
  const onclick = () => {
    setParams({ q: "", state: "", gitrepo: "", partition: "", limit: "" });
    document.getElementById("search")?.focus();
  };
  return empty("Nothing matches", h("button", { type: "button", onclick }, "Clear the filters"));
}

/**
 * @template T
 * @param {T[]} items
 * @param {(items: T[]) => Child} show
 * @returns {Child}
 */
export function paged(items, show, page = PAGE) {
  const limit = Math.max(page, Number.parseInt(param("limit"), 10) || 0);
  return [
    show(items.slice(0, limit)),
    items.length > limit && h("p", { class: "more muted" },
      `${number(limit)} of ${number(items.length)}`,
      h("button", { type: "button", onclick: () => setParams({ limit: String(limit + PAGE) }) }, "Show more")),
  ];
}

/**
 * A search field and state chips, over what passes them.
 * @template T
 * @param {T[]} items
 * @param {{label: string, texts: (item: T) => string[], states: (item: T) => string[], scope?: Child,
 *   show: (items: T[]) => Child}} how
 * @returns {Child}
 */
export function filtered(items, { label, texts, states, scope, show }) {
  const [found, chosen] = [search(items, texts), chosenStates()];
  const passing = chosen.length > 0 ? found.filter((item) => states(item).some((state) => chosen.includes(state))) : found;
  return [
    h("div", { class: "toolbar" }, searchField(label), scope, stateChips(tally(found.flatMap(states)))),
    passing.length > 0 ? paged(passing, show) : noMatch(),
  ];
}
