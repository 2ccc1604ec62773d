// The parts that several pages share.

import { h, redraw } from "./dom.js";
import { countsOf, lookOf } from "./states.js";

/** @import { Action, Summary } from "./api.js" */
/** @import { Child, Children } from "./dom.js" */

const NAMES = 4;
const NUMBERS = new Intl.NumberFormat("en");

/** @param {number} value */
export function number(value) {
  return NUMBERS.format(value);
}

/**
 * @param {number} count
 * @param {string} one
 */
export function plural(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

/**
 * @param {string} href
 * @param {Child} text
 */
export function link(href, text) {
  return h("a", { href }, text);
}

/**
 * The link that `j` and `k` stop at.
 * @param {string | undefined} href
 * @param {Child} text
 */
export function rowLink(href, text) {
  return h(href ? "a" : "span", { href, class: "name", "data-row": true, tabindex: href ? undefined : -1 }, text);
}

/** @param {string} hash */
export function commit(hash) {
  return hash && h("code", { title: hash }, hash.slice(0, 7));
}

/**
 * @param {string[]} texts
 * @param {(text: string) => string} [hrefOf]
 */
export function tags(texts, hrefOf) {
  return texts.length > 0 && h("span", { class: "tags" }, texts.map((text) => h(hrefOf ? "a" : "span", { class: "tag", href: hrefOf?.(text) }, text)));
}

/**
 * The first few, and how many more there are.
 * @param {Child[]} names
 * @param {number} count Of all, if `names` has only some.
 * @returns {Child}
 */
export function someOf(names, count = names.length) {
  const shown = names.slice(0, NAMES);
  return [shown.map((name, index) => [index > 0 && ", ", name]), count > shown.length && ` and ${number(count - shown.length)} more`];
}

/** @param {Record<string, string>} labels */
export function labelTexts(labels = {}) {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

/** @param {[string, number][]} counts Worst first. */
export function bar(counts) {
  const label = counts.map(([state, count]) => `${number(count)} ${state}`).join(", ") || "None";
  return h("span", { class: "bar", role: "img", "aria-label": label, title: label },
    counts.toReversed().map(([state, count]) => h("span", { key: state, class: lookOf(state).tone, vars: { share: count } })));
}

/** @param {Summary} summary */
export function progress(summary) {
  return h("span", { class: "progress" },
    bar(countsOf(summary)),
    h("span", {}, `${number(summary.ready ?? 0)}/${number(summary.desiredReady ?? 0)}`));
}

/** @param {[string, number][]} counts */
export function breakdown(counts) {
  return h("span", { class: "breakdown" }, counts.map(([state, count]) =>
    h("span", { key: state, class: lookOf(state).tone, "data-sign": lookOf(state).sign }, `${number(count)} ${state}`)));
}

/**
 * @param {{trail?: Child[], title: Child, beside?: Child, below?: Child, actions?: Child}} parts
 */
export function heading({ trail = [], title, beside, below, actions }) {
  return h("div", { class: "heading" },
    trail.length > 0 && h("nav", { class: "trail", "aria-label": "Breadcrumb" }, trail.map((step) => h("span", {}, step))),
    h("div", { class: "title" }, h("h1", {}, title), beside, actions),
    below && h("p", { class: "muted" }, below));
}

/**
 * @param {string} title
 * @param {Children} content
 */
export function section(title, ...content) {
  return h("section", { key: title, "aria-label": title }, h("h2", {}, title), content);
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return known.length > 0 && h("dl", { class: "facts card" },
    known.map(([term, value]) => h("div", { key: term }, h("dt", {}, term), h("dd", {}, value))));
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {Child} text
 */
export function notice(tone, title, text) {
  return text && h("p", { class: `notice ${tone}` }, title && h("strong", {}, `${title} `), text);
}

/**
 * @param {string} title
 * @param {Children} content
 */
export function empty(title, ...content) {
  return h("div", { class: "empty card" }, h("strong", {}, title), content.map((line) => line && h("div", {}, line)));
}

/**
 * @template T
 * @param {[string, (item: T) => Child, string?][]} columns A title, a cell and a class each.
 * @param {T[]} items
 * @param {(item: T) => string} key
 */
export function table(columns, items, key) {
  return h("div", { class: "card" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)))),
    h("tbody", {}, items.map((item) =>
      h("tr", { key: key(item) }, columns.map(([title, cell, kind]) => h("td", { class: kind, "data-label": title }, cell(item))))))));
}

let copied = { text: "", outcome: "", timer: 0 };

/**
 * @param {string} text
 * @param {Element | null} shown
 */
async function copy(text, shown) {
  let outcome = "Copied";
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // The browser may refuse the clipboard. Selected text can still be copied by hand.
    if (shown) getSelection()?.selectAllChildren(shown);
    outcome = "Selected";
  }
  clearTimeout(copied.timer);
  const timer = setTimeout(() => {
    copied.text = "";
    redraw();
  }, 2_000);
  copied = { text, outcome, timer };
  redraw();
}

/** @param {Action} action */
export function command({ label, command: text }) {
  /** @param {{currentTarget: Element}} event */
  const onclick = ({ currentTarget }) => copy(text, currentTarget.previousElementSibling);
  return h("div", { key: text, class: "command" },
    label && h("span", { class: "label" }, label),
    h("code", {}, text),
    h("button", { type: "button", title: `Copy: ${text}`, "aria-live": "polite", onclick },
      copied.text === text ? copied.outcome : "Copy"));
}

/** @param {Action[]} actions */
export function commands(actions) {
  return actions.length > 0 && section("Commands", h("div", { class: "card commands" }, actions.map(command)));
}
