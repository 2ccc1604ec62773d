// Times, in the browser's zone. The page is redrawn every second while it has a `time` element.

import { h } from "./dom.js";

const UNITS = /** @type {const} */ ([["d", 86_400], ["h", 3_600], ["m", 60], ["s", 1]]);
const CALENDAR = new Intl.DateTimeFormat(undefined, {
  weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});

/**
 * @param {number} seconds
 * @param {number} parts How many units to give, from the largest that occurs.
 */
function span(seconds, parts) {
  const largest = UNITS.findIndex(([, size]) => seconds >= size);
  if (largest < 0) return "0s";
  let rest = seconds;
  return UNITS.slice(largest, largest + parts).map(([unit, size]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return `${count}${unit}`;
  }).join(" ");
}

/**
 * @param {string} time RFC 3339
 * @param {(secondsAhead: number, date: Date) => string} describe
 */
function element(time, describe) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return time;
  return h("time", { datetime: time, title: time }, describe(Math.round((date.getTime() - Date.now()) / 1000), date));
}

/** @param {string} time */
export function ago(time) {
  return element(time, (ahead) => (ahead > -2 ? "just now" : `${span(-ahead, 1)} ago`));
}

/** @param {string} time */
export function countdown(time) {
  return element(time, (ahead) => (ahead > 0 ? `in ${span(ahead, 2)}` : "now"));
}

/** @param {string} time */
export function calendar(time) {
  return element(time, (_, date) => CALENDAR.format(date));
}
