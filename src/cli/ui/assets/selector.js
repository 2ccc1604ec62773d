// Splits a search into the requirements of a label selector, as kubectl writes them, and plain words.

/** @typedef {Record<string, string>} Labels */
/** @typedef {{key: string, holds: (labels: Labels) => boolean}} Requirement */

const REQUIREMENT = /(?<=^|[\s,])(?:!\s*(?<absent>[\w./-]+)|(?<key>[\w./-]+)(?:\s*(?<sign>!=|==|=)\s*(?<value>[\w.-]*)|\s+(?<set>in|notin)\s*\((?<values>[^)]*)\)))(?=$|[\s,])/g;

/**
 * @param {string} text
 * @returns {{words: string[], requirements: Requirement[]}}
 */
export function parseSearch(text) {
  const requirements = [...text.matchAll(REQUIREMENT)].map(({ groups = {} }) => {
    const { absent, key = absent, sign, value, set, values } = groups;
    const wanted = set ? values.split(",").map((one) => one.trim()) : [value];
    const has = (/** @type {Labels} */ labels) => Object.hasOwn(labels, key) && (Boolean(absent) || wanted.includes(labels[key]));
    const isNegated = Boolean(absent) || sign === "!=" || set === "notin";
    return { key, holds: (/** @type {Labels} */ labels) => has(labels) !== isNegated };
  });
  return { words: wordsOf(text.replaceAll(REQUIREMENT, " ").replaceAll(",", " ")), requirements };
}

/** @param {string} text */
export function wordsOf(text) {
  return text.toLowerCase().split(/\s+/).filter(Boolean);
}
