// The buttons that act on the hub, and the dialog that first shows what each will change.

import { get, nameOf, post } from "./api.js";
import { h, redraw } from "./dom.js";
import { live } from "./live.js";
import { prose } from "./message.js";
import { previewOf } from "./preview.js";
import { notice } from "./widgets.js";

/** @import { Intent } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Preview } from "./preview.js" */

const RIGHT_MS = 30_000;

/** @type {Record<string, string>} */
const VERBS = { ApproveRemoval: "Approve the removal", Rollback: "Roll back" };
/** @type {Record<string, string>} */
const PLACES = { Promote: "to" };
/** The actions that something is waiting for. */
const AWAITED = ["Approve", "ApproveRemoval", "Promote", "Retry", "Resume"];

/** @type {Map<string, {allowed: boolean, askedAt: number}>} */
const rights = new Map();

/** @type {{intent: Intent, reason: string, busy: boolean, preview?: Preview, error?: string, done?: boolean} | undefined} */
let open;

/**
 * The server checks again when it acts. This only keeps away buttons that would be refused.
 * @param {Intent} intent
 */
function isAllowed({ right }) {
  const known = rights.get(right) ?? { allowed: false, askedAt: 0 };
  if (Date.now() > known.askedAt + RIGHT_MS) {
    rights.set(right, Object.assign(known, { askedAt: Date.now() }));
    const path = `rights/${right.split("/").map(encodeURIComponent).join("/")}`;
    get(path, new AbortController().signal).then((answer) => {
      known.allowed = /** @type {{allowed: boolean}} */ (answer).allowed;
      redraw();
    }, () => (known.allowed = false));
  }
  return known.allowed;
}

/** @param {Intent} intent */
function labelOf({ action, stage, cluster, commit }) {
  if (action === "Rollback" && commit) return `Roll ${stage === "all" ? "" : `${stage} `}back to ${commit.slice(0, 7)}`;
  const place = stage && stage !== "all" && !cluster ? ` ${PLACES[action] ?? "in"} ${stage}` : "";
  return action === "Promote" && stage === "all" ? "Follow the branch again" : (VERBS[action] ?? action) + place;
}

/** @param {Intent} intent */
export function isAwaited({ action }) {
  return AWAITED.includes(action);
}

/**
 * @param {Intent[]} intents
 * @returns {Child}
 */
export function buttons(intents) {
  const allowed = intents.filter(isAllowed);
  return allowed.length > 0 && h("span", { class: "actions" }, allowed.map((intent) => h("button", {
    key: labelOf(intent), type: "button", class: isAwaited(intent) ? "primary" : undefined, "aria-haspopup": "dialog",
    onclick: () => begin(intent),
  }, labelOf(intent))));
}

function element() {
  return /** @type {HTMLDialogElement} */ (document.getElementById("action"));
}

/**
 * @param {NonNullable<typeof open>} own It may have been closed by the time of the answer.
 * @param {string} path
 * @returns {Promise<Preview | undefined>}
 */
async function send(own, path) {
  own.busy = true;
  redraw();
  try {
    const body = { intent: own.intent, hash: own.preview?.hash, reason: own.reason };
    return await (await post(path, live.session?.csrfToken ?? "", body)).json();
  } catch (error) {
    own.error = error instanceof Error ? error.message : String(error);
    return undefined;
  } finally {
    own.busy = false;
    redraw();
  }
}

/** @param {Intent} intent It keeps the revision that the page showed at the click, whatever comes later. */
async function begin(intent) {
  const own = /** @type {NonNullable<typeof open>} */ (open = { intent, reason: "", busy: false });
  element().showModal();
  own.preview = await send(own, "actions/preview");
  if (own === open && own.preview) document.getElementById("reason")?.focus();
}

/** @param {Event} event */
async function confirm(event) {
  event.preventDefault();
  const own = open;
  if (!own?.preview || own.busy || own.done) return;
  own.error = undefined;
  own.done = Boolean(await send(own, "actions"));
  if (own === open) document.getElementById("close")?.focus();
}

export function actionDialog() {
  const { intent, preview, error, busy, done, reason = "" } = open ?? {};
  /** @param {{currentTarget: HTMLInputElement}} event */
  const oninput = ({ currentTarget }) => open && (open.reason = currentTarget.value);
  const onclose = () => {
    if (!element().open) open = undefined;
    redraw();
  };
  return h("dialog", { id: "action", class: "card", "aria-labelledby": "action-title", onclose },
    h("form", { onsubmit: confirm },
      h("h2", { id: "action-title" }, intent ? [labelOf(intent), ": ", intent.name, intent.cluster && ` on ${nameOf(intent.cluster)}`] : "Action"),
      h("div", { class: "preview", tabindex: 0, role: "group", "aria-label": "What will change" },
        preview ? previewOf(preview) : !error && h("p", { class: "muted" }, "Working out what will change…")),
      h("div", { role: "alert" }, error && notice("red", "", prose(error)), done && notice("green", "Done.", "It is in the audit trail.")),
      h("label", { hidden: Boolean(done || (error && !preview)) }, "Reason, for the audit trail",
        h("input", { id: "reason", type: "text", autocomplete: "off", value: reason, oninput })),
      h("div", { class: "actions" },
        h("button", { id: "close", type: "button", onclick: () => element().close() }, done || error ? "Close" : "Cancel"),
        intent && !done && h("button", { type: "submit", class: "primary", disabled: !preview || Boolean(busy) }, labelOf(intent)))));
}
