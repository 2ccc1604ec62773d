// The shortcuts of every page, and the dialog that lists them.

import { h } from "./dom.js";
import { TABS } from "./pages.js";
import { href, setParams } from "./route.js";

const CHORD_MS = 1_500;
let chordUntil = 0;

export function showHelp() {
  /** @type {HTMLDialogElement} */ (document.getElementById("help")).showModal();
}

export function helpDialog() {
  const shortcuts = [
    ["/", "Search"],
    ["Esc", "Clear the search and leave it"],
    ["j k", "Next and previous row"],
    ["← ↑ ↓ →", "Move on the map"],
    ["Enter", "Open"],
    ...TABS.map(({ key, title }) => [`g ${key}`, `Go to ${title}`]),
    ["?", "Show this list"],
  ];
  return h("dialog", { id: "help", class: "card", "aria-labelledby": "help-title" },
    h("form", { method: "dialog", class: "split" }, h("h2", { id: "help-title" }, "Keyboard"), h("button", {}, "Close")),
    h("dl", {}, shortcuts.map(([keys, meaning]) =>
      [h("dt", {}, keys.split(" ").map((key) => h("kbd", {}, key))), h("dd", {}, meaning)])));
}

/** @param {1 | -1} step */
function moveRow(step) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-row], #grid")]);
  const current = rows.findIndex((row) => (row.closest("tr, li") ?? row).contains(document.activeElement));
  rows[current < 0 ? 0 : current + step]?.focus();
}

/**
 * @param {KeyboardEvent} event
 * @param {() => void} search
 * @returns {(() => void) | undefined}
 */
function actionFor({ key, target, timeStamp }, search) {
  if (target instanceof HTMLInputElement) {
    if (key === "Enter" || key === "ArrowDown") return () => moveRow(1);
    if (key !== "Escape") return undefined;
    return () => {
      setParams({ q: "" });
      target.blur();
    };
  }
  const tab = timeStamp < chordUntil && TABS.find((candidate) => candidate.key === key);
  chordUntil = !tab && key === "g" ? timeStamp + CHORD_MS : 0;
  if (tab) return () => location.assign(href(tab.path));
  return { "/": search, "?": showHelp, j: () => moveRow(1), k: () => moveRow(-1) }[key];
}

/** @param {() => void} search Puts the focus in a search field. */
export function bindKeys(search) {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
    const action = actionFor(event, search);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
