// A roll-up's message is one line for kubectl: `Modified(3) [Cluster ns/a]; its drift; Pending(1) [Cluster ns/b: why]`.
// Here it becomes a line for each state.

import { nameOf } from "./api.js";
import { h } from "./dom.js";
import { STATES } from "./states.js";
import { calendar } from "./time.js";
import { number } from "./widgets.js";

const STATE = `(?:${[...STATES.keys()].join("|")})`;
const BOUNDARY = new RegExp(`; (?=${STATE}\\(\\d+\\)(?: \\[|;|$))`);
const PART = new RegExp(`^(${STATE})\\((\\d+)\\)(?: \\[(?:Cluster|Bundle) ([^\\s:\\]]+)(?:: (.*)\\]|\\](?:; (.*))?))?$`, "s");

/**
 * Sets `commands` as code, and gives times in the browser's zone.
 * @param {string} text
 * @returns {import("./dom.js").Child}
 */
export function prose(text) {
  return text && text.split(/(`tidegate [^`]+`|(?<= )\d{4}-\d\d-\d\dT[\d:.]+Z)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return piece.startsWith("`") ? h("code", {}, piece.slice(1, -1)) : calendar(piece);
  });
}

/** @param {string} part */
function describe(part) {
  const [, state, count, example, cause, objects] = PART.exec(part) ?? [];
  if (!state) return prose(part);
  if (!example) return h("strong", {}, `${number(Number(count))} ${state}`);
  const others = Number(count) - 1;
  const subject = others > 0 ? `${nameOf(example)} and ${number(others)} more are` : `${nameOf(example)} is`;
  const detail = cause ?? objects;
  return [h("strong", {}, `${subject} ${state}`), detail && prose(`: ${detail}`)];
}

/**
 * @param {string} message
 * @returns {import("./dom.js").Child}
 */
export function messageLines(message) {
  return message && message.split(BOUNDARY).map((part) => h("span", { class: "line" }, describe(part)));
}

/**
 * Whether a warning only tells again, of one cluster or bundle, what a message says.
 * @param {string} warning
 * @param {string} message
 */
export function repeats(warning, message) {
  const cause = warning.replaceAll(/ \(and \d+ more\)/g, "").replace(/^the removal of \S+ is held up: /, "");
  return cause !== "" && message.includes(cause);
}
