// Shows a row's message as one line for each state, and sets the commands and times in any text apart.

import { nameOf } from "./api.js";
import { h } from "./dom.js";
import { calendar } from "./time.js";
import { number } from "./widgets.js";

/**
 * Sets `commands` as code, and gives times in the browser's zone.
 * @param {string} text
 * @returns {import("./dom.js").Child}
 */
export function prose(text) {
  return text && text.split(/(`[^`]+`|(?<= )\d{4}-\d\d-\d\dT[\d:.]+Z)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return piece.startsWith("`") ? h("code", {}, piece.slice(1, -1)) : calendar(piece);
  });
}

/** @param {import("./api.js").Line} line */
function describe({ state, count, example, detail }) {
  if (!example) return h("strong", {}, `${number(count)} ${state}`);
  const subject = count > 1 ? `${nameOf(example)} and ${number(count - 1)} more are` : `${nameOf(example)} is`;
  return [h("strong", {}, `${subject} ${state}`), detail && prose(`: ${detail}`)];
}

/**
 * @param {import("./api.js").Row} row
 * @returns {import("./dom.js").Child}
 */
export function messageLines({ message, problem, lines }) {
  const parts = lines.length > 0 ? [prose(problem), ...lines.map(describe)] : [prose(message)];
  return message && parts.filter(Boolean).map((part) => h("span", { class: "line" }, part));
}
