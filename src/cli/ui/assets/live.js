// Keeps the answers that the page shows current, and knows when they are not.

import { API, ApiError, forgetAnswers, get, post } from "./api.js";
import { redraw } from "./dom.js";

const RETRY_MS = 2_000;
// A tunnel can die without closing the stream. Only a request shows that.
const PROBE_MS = 30_000;
// The stream says nothing of a change of rights, nor of an object that a person may get but not list.
const SIGNED_IN_PROBE_MS = 5_000;

export const live = {
  /** @type {"connecting" | "live" | "hub-lost" | "server-lost" | "controller-lost" | "signed-out"} */
  link: "connecting",
  /** The hub's address. */
  context: "",
  /** When the link stopped being live, if this page saw that. */
  lostAt: "",
  /** @type {import("./api.js").Session | undefined} */
  session: undefined,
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
  forgetAnswers();
  live.answers = live.error = undefined;
  void load();
}

/** One round of requests runs at a time, so slow answers neither pile up nor arrive out of order. */
async function load() {
  changedMeanwhile = Boolean(loading);
  if (loading || live.link === "signed-out") return;
  clearTimeout(nextLoad);
  const { signal } = (loading = new AbortController());
  try {
    const session = get("session", signal).then((answer) => (live.session = /** @type {typeof live.session} */ (answer)));
    const [, ...answers] = await Promise.all([session, ...paths.map((path) => get(path, signal))]);
    if (signal.aborted) return;
    live.answers = answers;
    live.error = undefined;
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof ApiError && error.status === 401) return location.replace(signInHref());
    live.error = error instanceof Error ? error : new Error(String(error));
    if (isNotFound(error)) live.answers = undefined;
  }
  loading = undefined;
  if (changedMeanwhile) void load();
  else if (stream) nextLoad = setTimeout(load, pause());
  redraw();
}

function pause() {
  if (live.error && !isNotFound(live.error)) return RETRY_MS;
  return live.session?.user ? SIGNED_IN_PROBE_MS : PROBE_MS;
}

/**
 * With sign-in, a list may be empty only for this person.
 * @param {string} noun
 */
export function visible(noun) {
  return live.session?.user ? `${noun} that you may see` : noun;
}

/** It leads back to this page. */
export function signInHref() {
  return `auth/login?${new URLSearchParams({ page: location.hash.slice(1) || "/" })}`;
}

/** The page then stays here, since the provider would sign the person in again at once. */
export async function signOut() {
  loading?.abort();
  loading = undefined;
  clearTimeout(nextLoad);
  disconnect();
  try {
    await post("session/end", live.session?.csrfToken ?? "", {});
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) return connect();
  }
  forgetAnswers();
  live.session = live.answers = live.error = undefined;
  setLink("signed-out");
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
    const link = !event.live ? "hub-lost" : event.controllerStopped ? "controller-lost" : "live";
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
    // A stream does not say that its session has ended.
    if (!live.session || live.session.user) void load();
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
    if (!document.hidden && live.link !== "signed-out") connect();
  };
  document.addEventListener("visibilitychange", sync);
  sync();
}
