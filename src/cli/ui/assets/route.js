// The hash holds the page and its filters, as in `#/bundles?q=shop&state=Modified`. A page about one object has the
// same path as that object in the API.

import { idOf, nameOf, namespaceOf } from "./api.js";
import { redraw } from "./dom.js";

function split() {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path: path.replace(/\/$/, ""), params: new URLSearchParams(query.join("?")) };
}

export function currentPath() {
  return split().path;
}

/** @param {string} name */
export function param(name) {
  return split().params.get(name) ?? "";
}

/**
 * Filters replace the history entry, so that Back leaves the page instead of undoing a keystroke.
 * @param {Record<string, string>} changes An empty value removes the filter.
 */
export function setParams(changes) {
  const { path, params } = split();
  history.replaceState(history.state, "", href(path, { ...Object.fromEntries(params), ...changes }));
  redraw();
}

/**
 * @param {string} path
 * @param {Record<string, string>} params
 */
export function href(path, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${path}${query && "?"}${query.replaceAll("%2C", ",").replaceAll("%2F", "/")}`;
}

/** @param {string} id */
function segments(id) {
  return `${encodeURIComponent(namespaceOf(id))}/${encodeURIComponent(nameOf(id))}`;
}

/** @param {string} id */
export function bundleHref(id) {
  return href(`bundles/${segments(id)}`);
}

/** @param {string} id */
export function clusterHref(id) {
  return href(`clusters/${segments(id)}`);
}

/** @param {import("./api.js").Named} object */
export function objectHref(object) {
  return href(`${encodeURIComponent(object.kind.toLowerCase())}s/${segments(idOf(object))}`);
}

/**
 * @param {string} bundle
 * @param {string} cluster
 */
export function deploymentHref(bundle, cluster) {
  return href(`bundles/${segments(bundle)}/clusters/${segments(cluster)}`);
}
