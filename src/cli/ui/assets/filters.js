// Search, state filters and paging, all kept in the hash.

import { h } from "./dom.js";
import { param, setParams } from "./route.js";
import { parseSearch, wordsOf } from "./selector.js";
import { lookOf, tally, worstFirst } from "./states.js";
import { empty, number } from "./widgets.js";

/** @import { Child } from "./dom.js" */

const PAGE = 100;

/** Stands for every state but Ready, so that a shared link keeps what fails in a new way. */
const UNREADY = "!Ready";

function chosenStates() {
  return param("state").split(",").filter(Boolean);
}

/** @returns {((state: string) => boolean) | undefined} Whether a state is among those chosen, if any are. */
export function stateFilter() {
  const chosen = new Set(chosenStates());
  return chosen.size > 0 ? (state) => chosen.has(state) || (chosen.has(UNREADY) && state !== "Ready") : undefined;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string[]} texts
 * @param {(item: T) => import("./selector.js").Labels} [labels] Without it, a selector is words like any other.
 * @returns {T[]} Those that have every word of the search, and fit its selector.
 */
export function search(items, texts, labels) {
  const { words, requirements } = labels ? parseSearch(param("q")) : { words: wordsOf(param("q")), requirements: [] };
  const found = labels ? items.filter((item) => requirements.every(({ holds }) => holds(labels(item)))) : items;
  if (words.length === 0) return found;
  return found.filter((item) => {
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
  const all = new Map([...chosen.filter((state) => state !== UNREADY).map((state) => /** @type {const} */ ([state, 0])), ...counts]);
  const toggling = (/** @type {string} */ state) => {
    const on = chosen.includes(state);
    const toggled = on ? chosen.filter((other) => other !== state) : [...chosen, state];
    return { key: state, type: "button", "aria-pressed": String(on), onclick: () => setParams({ state: toggled.join(","), limit: "" }) };
  };
  return h("div", { class: "chips", role: "group", "aria-label": "Filter by state" },
    h("button", { ...toggling(UNREADY), class: "chip" }, "All but Ready"),
    [...all].sort(([a], [b]) => worstFirst(a, b)).map(([state, count]) => {
      const { tone, sign, meaning } = lookOf(state);
      return h("button", { ...toggling(state), class: `chip ${tone}`, "data-sign": sign, title: meaning },
        `${state} `, h("span", { class: "count" }, number(count)));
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
    setParams({ q: "", state: "", partition: "", limit: "" });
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
 *   labels?: (item: T) => import("./selector.js").Labels, show: (items: T[]) => Child}} how
 * @returns {Child}
 */
export function filtered(items, { label, texts, labels, states, scope, show }) {
  const [found, isChosen] = [search(items, texts, labels), stateFilter()];
  const passing = isChosen ? found.filter((item) => states(item).some(isChosen)) : found;
  return [
    h("div", { class: "toolbar" }, searchField(label), scope, stateChips(tally(found.flatMap(states)))),
    passing.length > 0 ? paged(passing, show) : noMatch(),
  ];
}
