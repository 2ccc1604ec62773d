// How each state looks. Every one has a sign and a word besides its colour.

import { h } from "./dom.js";

/** @typedef {{tone: string, sign: string, meaning: string, letter?: string, counter?: import("./api.js").Counter}} Look */

/** @type {Map<string, Look>} Worst first. */
export const STATES = new Map([
  ["Stalled", { tone: "red", sign: "■", meaning: "Something must be fixed before the hub can go on" }],
  ["ErrApplied", { tone: "red", sign: "✕", letter: "E", counter: "errApplied", meaning: "Could not be rendered or applied" }],
  ["NotReady", { tone: "orange", sign: "!", letter: "N", counter: "notReady", meaning: "Applied, but not healthy" }],
  ["WaitApplied", { tone: "blue", sign: "↻", letter: "W", counter: "waitApplied", meaning: "The agent has yet to apply it" }],
  ["Modified", { tone: "purple", sign: "≠", letter: "M", counter: "modified", meaning: "Changed on the cluster" }],
  ["OutOfSync", { tone: "amber", sign: "◔", letter: "O", counter: "outOfSync", meaning: "Held on an older revision" }],
  ["Pending", { tone: "teal", sign: "○", letter: "P", counter: "pending", meaning: "Held, with nothing deployed yet" }],
  ["Removing", { tone: "grey", sign: "−", letter: "X", counter: "removing", meaning: "The agent has yet to remove it" }],
  ["Offline", { tone: "grey", sign: "⊘", meaning: "An agent has stopped checking in" }],
  ["WaitCheckIn", { tone: "grey", sign: "…", meaning: "An agent has never checked in" }],
  ["GitUpdating", { tone: "blue", sign: "↓", meaning: "The repository is being read" }],
  ["NoTargets", { tone: "grey", sign: "∅", meaning: "No cluster matches" }],
  ["NoClusters", { tone: "grey", sign: "∅", meaning: "Its selector matches no cluster" }],
  ["Unknown", { tone: "grey", sign: "?", meaning: "The controller has not seen this version" }],
  ["Ready", { tone: "green", sign: "✓", letter: "R", counter: "ready", meaning: "Applied, healthy and unchanged" }],
]);

const ORDER = [...STATES.keys()];

/**
 * A state from a later release sorts first, where it is seen.
 * @param {string} a
 * @param {string} b
 */
export function worstFirst(a, b) {
  return ORDER.indexOf(a) - ORDER.indexOf(b);
}

/**
 * @param {string} state
 * @returns {Look}
 */
export function lookOf(state) {
  return STATES.get(state) ?? { tone: "grey", sign: "·", meaning: "" };
}

/** @param {import("./api.js").Entry} entry */
export function stateOf(entry) {
  return entry.removing ? "Removing" : entry.state || "Not targeted";
}

/** @param {string} state */
export function badge(state) {
  const { tone, sign, meaning } = lookOf(state);
  return h("span", { class: `badge ${tone}`, "data-sign": sign, title: meaning }, state);
}

/** @type {Map<string, [tone: string, sign: string]>} How a stage stands, and what became of a commit or a revision. */
const OUTCOMES = new Map([
  ["Pending", ["grey", "■"]],
  ["Progressing", ["blue", "◔"]],
  ["Soaking", ["blue", "◔"]],
  ["Passed", ["green", "✓"]],
  ["Complete", ["green", "✓"]],
  ["Failed", ["red", "✕"]],
  ["Halted", ["red", "■"]],
  ["RolledBack", ["orange", "↩"]],
]);

/** @param {string} outcome */
export function outcomeLook(outcome) {
  return OUTCOMES.get(outcome) ?? ["grey", "·"];
}

/** @param {string} outcome */
export function outcomeBadge(outcome) {
  const [tone, sign] = outcomeLook(outcome);
  return h("span", { class: `badge ${tone}`, "data-sign": sign }, outcome);
}

/**
 * @param {import("./api.js").Summary} summary
 * @returns {[string, number][]} The states that occur, worst first.
 */
export function countsOf(summary) {
  return [...STATES].flatMap(([state, { counter }]) => {
    const count = counter && summary[counter];
    return count ? [/** @type {[string, number]} */ ([state, count])] : [];
  });
}

/**
 * @param {string[]} states
 * @returns {[string, number][]} How often each occurs, worst first.
 */
export function tally(states) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const state of states) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => worstFirst(a, b));
}
