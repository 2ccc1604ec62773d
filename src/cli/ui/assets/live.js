// Keeps the answers that the page shows current, and knows when they are not.

import { API, ApiError, get } from "./api.js";
import { redraw } from "./dom.js";

const RETRY_MS = 2_000;
// A tunnel can die without closing the stream. Only a request shows that.
const PROBE_MS = 30_000;

export const live = {
  /** @type {"connecting" | "live" | "hub-lost" | "server-lost"} */
  link: "connecting",
  /** The hub's address. */
  context: "",
  /** When the link stopped being live, if this page saw that. */
  lostAt: "",
  /** @type {unknown[] | undefined} One for each path that is followed. */
  answers: undefined,
  /** @type {Error | undefined} Why the latest requests failed. */
  error: undefined,
};

/** @type {string[]} */
let paths = [];
/** @type {AbortController | undefined} */
let loading;
let changedMeanwhile = false;
let nextLoad = 0;
/** @type {EventSource | undefined} */
let stream;
let nextConnect = 0;

/** @param {string[]} wanted */
export function follow(wanted) {
  loading?.abort();
  loading = undefined;
  paths = wanted;
  live.answers = live.error = undefined;
  void load();
}

/** One round of requests runs at a time, so slow answers neither pile up nor arrive out of order. */
async function load() {
  changedMeanwhile = Boolean(loading);
  if (loading) return;
  clearTimeout(nextLoad);
  const { signal } = (loading = new AbortController());
  try {
    const answers = await Promise.all(paths.map((path) => get(path, signal)));
    if (signal.aborted) return;
    live.answers = answers;
    live.error = undefined;
  } catch (error) {
    if (signal.aborted) return;
    live.error = error instanceof Error ? error : new Error(String(error));
    if (isNotFound(error)) live.answers = undefined;
  }
  loading = undefined;
  if (changedMeanwhile) void load();
  else if (stream) nextLoad = setTimeout(load, live.error && !isNotFound(live.error) ? RETRY_MS : PROBE_MS);
  redraw();
}

/** @param {unknown} error */
export function isNotFound(error) {
  return error instanceof ApiError && error.status === 404;
}

/** @param {typeof live.link} link */
function setLink(link) {
  if (link === "live") live.lostAt = "";
  else if (live.link === "live" && link !== "connecting") live.lostAt = new Date().toISOString();
  live.link = link;
  redraw();
}

function connect() {
  /** @type {number | undefined} Versions start again with the server, so they compare within one stream only. */
  let version;
  stream = new EventSource(`${API}events`);
  stream.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    const link = event.live ? "live" : "hub-lost";
    if (event.version !== version) void load();
    version = event.version;
    live.context = event.context;
    if (link !== live.link) setLink(link);
  };
  // The browser's own retries end for good at the first answer that is not a stream.
  stream.onerror = () => {
    disconnect();
    nextConnect = setTimeout(connect, RETRY_MS);
    setLink("server-lost");
  };
}

function disconnect() {
  clearTimeout(nextConnect);
  stream?.close();
  stream = undefined;
}

/** A browser allows six connections to a server, so a hidden tab gives up its stream. */
export function listen() {
  const sync = () => {
    disconnect();
    if (live.link === "live") setLink("connecting");
    if (!document.hidden) connect();
  };
  document.addEventListener("visibilitychange", sync);
  sync();
}
