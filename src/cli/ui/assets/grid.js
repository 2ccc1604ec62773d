// The map's grid: a row for each cluster and a column for each bundle. Only the cells in sight are in the document, so
// its cost does not grow with the fleet. The grid itself holds the focus, since any cell may be dropped by a scroll.

import { nameOf } from "./api.js";
import { h, redraw } from "./dom.js";
import { bundleHref, clusterHref, deploymentHref } from "./route.js";
import { badge, lookOf } from "./states.js";

/** @import { Selection } from "./map.js" */
/** @typedef {{row: number, column: number}} Place The headers are at -1. */
/** @typedef {{wide: boolean, side: number, head: number, width: number, height: number}} Sizes In pixels. */

const OVERSCAN = 3;
const WIDE_CELL = 124;

/** Names, so that the cursor stays on its deployment when rows come, go or move. A header has one of them empty. */
let cursor = /** @type {{bundle: string, cluster: string} | undefined} */ (undefined);
let hovered = /** @type {Place | undefined} */ (undefined);

/**
 * A header has no room for a namespace, so it has one only if its name does not tell it apart.
 * @param {string[]} ids
 * @returns {(id: string) => string}
 */
function shortLabeller(ids) {
  return (id) => {
    const end = `/${nameOf(id)}`;
    return ids.some((other) => other !== id && other.endsWith(end)) ? id : nameOf(id);
  };
}

/**
 * While there is room, cells spell out their state.
 * @param {Selection} selection
 * @returns {Sizes}
 */
function sizesFor({ bundles }) {
  const room = document.documentElement.clientWidth - 72;
  const side = room < 600 ? 120 : 176;
  const share = Math.floor((room - side) / bundles.length);
  return share >= WIDE_CELL
    ? { wide: true, side, head: 44, width: Math.min(share, 200), height: 34 }
    : { wide: false, side, head: 148, width: Math.max(23, Math.min(share, 40)), height: 24 };
}

/**
 * @param {number} scrolled
 * @param {number} room
 * @param {number} size
 * @param {number} count
 * @returns {number[]} The indexes in sight, and a few to either side.
 */
function inSight(scrolled, room, size, count) {
  const length = Math.min(count, Math.ceil(room / size) + 2 * OVERSCAN);
  const first = Math.max(0, Math.min(Math.floor(scrolled / size) - OVERSCAN, count - length));
  return Array.from({ length }, (_, index) => first + index);
}

/**
 * @param {Selection} selection
 * @returns {Place}
 */
function cursorPlace({ bundles, clusters }) {
  const find = (/** @type {string[]} */ ids, /** @type {string | undefined} */ id) =>
    (id === "" ? -1 : Math.max(0, ids.indexOf(id ?? "")));
  return { row: find(clusters, cursor?.cluster), column: find(bundles, cursor?.bundle) };
}

/**
 * @param {Selection} selection
 * @param {Place} place
 */
function hrefAt({ bundles, clusters }, { row, column }) {
  if (row < 0) return bundleHref(bundles[column]);
  return column < 0 ? clusterHref(clusters[row]) : deploymentHref(bundles[column], clusters[row]);
}

/**
 * @param {Event} event
 * @returns {Place | undefined}
 */
function placeOf({ target }) {
  const found = target instanceof Element && target.closest("[id^=cell]")?.id.split("_");
  return found ? { row: Number(found[1]), column: Number(found[2]) } : undefined;
}

/** @param {Place} place */
function idAt({ row, column }) {
  return `cell_${row}_${column}`;
}

/**
 * @param {KeyboardEvent & {currentTarget: HTMLElement}} event
 * @param {Selection} selection
 * @param {Sizes} sizes
 */
function onKey(event, selection, sizes) {
  if (event.altKey || event.metaKey) return;
  const { currentTarget: element, ctrlKey } = event;
  const { row, column } = cursorPlace(selection);
  if (event.key === "Enter") {
    location.hash = hrefAt(selection, { row, column });
    return;
  }
  const page = Math.max(1, Math.floor((element.clientHeight - sizes.head) / sizes.height) - 1);
  const wanted = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [Math.max(0, row - page), column],
    PageDown: [row + page, column],
    Home: [ctrlKey ? 0 : row, 0],
    End: [ctrlKey ? Infinity : row, Infinity],
  }[event.key];
  if (!wanted) return;
  event.preventDefault();
  const [toRow, toColumn] = [selection.clusters, selection.bundles]
    .map((ids, axis) => Math.max(-1, Math.min(wanted[axis], ids.length - 1)));
  if (toRow < 0 && toColumn < 0) return;
  cursor = { cluster: selection.clusters[toRow] ?? "", bundle: selection.bundles[toColumn] ?? "" };
  hovered = undefined;
  reveal(element, { row: toRow, column: toColumn }, sizes);
}

/**
 * @param {HTMLElement} element
 * @param {Place} place
 * @param {Sizes} sizes
 */
function reveal(element, { row, column }, { side, head, width, height }) {
  const { scrollTop, scrollLeft, clientHeight, clientWidth } = element;
  if (row >= 0) element.scrollTop = Math.min(row * height, Math.max(scrollTop, head + (row + 1) * height - clientHeight));
  if (column >= 0) element.scrollLeft = Math.min(column * width, Math.max(scrollLeft, side + (column + 1) * width - clientWidth));
  redraw();
}

/**
 * Spells out the cell under the pointer or the cursor.
 * @param {Selection} selection
 * @param {Place} place
 */
function caption(selection, { row, column }) {
  const [bundle, cluster] = [selection.bundles[column], selection.clusters[row]];
  return h("div", { class: "caption" },
    bundle && cluster && badge(selection.state(row, column) || "Not targeted"),
    selection.offline.has(cluster) && badge("Offline"),
    h("span", { class: "where" }, [bundle, cluster].filter(Boolean).join(" on ")),
    h("span", { class: "hint muted" }, "Arrow keys move, and Enter or a click tells why"));
}

/** @param {Selection} selection */
export function grid(selection) {
  const { bundles, clusters, offline } = selection;
  const sizes = sizesFor(selection);
  const { wide, ...lengths } = sizes;
  const element = document.getElementById("grid");
  const rows = inSight(element?.scrollTop ?? 0, innerHeight - (element?.offsetTop ?? 0) - sizes.head, sizes.height, clusters.length);
  const columns = inSight(element?.scrollLeft ?? 0, innerWidth - sizes.side, sizes.width, bundles.length);
  const [bundleLabel, clusterLabel] = [shortLabeller(bundles), shortLabeller(clusters)];
  const at = cursorPlace(selection);

  /**
   * @param {Place} place
   * @param {string} role
   * @param {string} kind
   */
  const cellProps = (place, role, kind) => ({
    key: place.column, id: idAt(place), role, "aria-colindex": place.column + 2,
    class: place.row === at.row && place.column === at.column ? `${kind} cursor` : kind,
  });
  const header = h("div", { class: "head", role: "row", "aria-rowindex": 1 },
    h("div", { class: "side corner", role: "columnheader", "aria-colindex": 1 }, "Cluster"),
    columns.map((column) => h("div", { ...cellProps({ row: -1, column }, "columnheader", "top"), title: bundles[column] },
      h("span", {}, bundleLabel(bundles[column])))));
  const body = rows.map((row) => {
    const away = offline.has(clusters[row]);
    return h("div", { key: row, class: away ? "row away" : "row", role: "row", "aria-rowindex": row + 2, vars: { row } },
      h("div", {
        ...cellProps({ row, column: -1 }, "rowheader", "side"),
        title: away ? `${clusters[row]} is offline` : clusters[row], "data-sign": away && lookOf("Offline").sign,
      }, clusterLabel(clusters[row])),
      columns.map((column) => {
        const state = selection.state(row, column);
        const { tone, sign } = lookOf(state);
        return h("div", {
          ...cellProps({ row, column }, "gridcell", `cell ${state ? tone : "none"}`),
          "aria-label": `${state || "Not targeted"}${away ? ", offline" : ""}`,
        }, wide && state ? `${sign} ${state}` : sign);
      }));
  });

  return h("div", { class: "card map" },
    h("div", {
      id: "grid", class: wide ? "grid wide" : "grid", role: "grid", tabindex: 0, "aria-label": "Bundles by clusters",
      "aria-readonly": "true", "aria-rowcount": clusters.length + 1, "aria-colcount": bundles.length + 1,
      "aria-activedescendant": (at.row < 0 || rows.includes(at.row)) && (at.column < 0 || columns.includes(at.column)) && idAt(at),
      vars: { ...lengths, rows: clusters.length, columns: bundles.length, skipped: columns[0] },
      onscroll: redraw,
      onkeydown: (/** @type {Parameters<typeof onKey>[0]} */ event) => onKey(event, selection, sizes),
      onclick: (/** @type {MouseEvent} */ event) => {
        const place = placeOf(event);
        if (!place) return;
        cursor = { cluster: clusters[place.row] ?? "", bundle: bundles[place.column] ?? "" };
        hovered = undefined;
        if (event.ctrlKey || event.metaKey) open(hrefAt(selection, place));
        else location.hash = hrefAt(selection, place);
      },
      onpointermove: hover,
      onpointerleave: hover,
    }, h("div", { class: "sheet", role: "rowgroup" }, header, body)),
    caption(selection, hovered ?? at));
}

/** @param {Event} event */
function hover(event) {
  const place = placeOf(event);
  if (place?.row === hovered?.row && place?.column === hovered?.column) return;
  hovered = place;
  redraw();
}
