// The JSON API, as docs/dashboard.md describes it.

/**
 * @typedef {{label: string, command: string}} Action
 * @typedef {{user: string | null, csrfToken: string, actions: boolean}} Session
 * @typedef {{action: string, kind: string, namespace: string, name: string, stage: string, cluster: string, commit: string,
 *   revision: string, right: string}} Intent
 * @typedef {{namespace: string, sequence: number, time: string, user?: string, verified?: boolean, via?: string, action?: string,
 *   kind: string, names?: string[], stage?: string, commit?: string, detail?: string, reason?: string, refusal?: string}} AuditEntry
 * @typedef {"ready" | "desiredReady" | "notReady" | "waitApplied" | "errApplied" | "outOfSync" | "modified" | "pending"
 *   | "offline" | "drifted" | "removing"} Counter
 * @typedef {Partial<Record<Counter, number>> & {nonReadyResources?: {name: string, bundleState: string}[]}} Summary
 * @typedef {{state: string, count: number, example: string, detail: string}} Line
 * @typedef {{name: string, cluster: string, run: string, outcome: string, message?: string, query?: string,
 *   time?: string}} CheckResult
 * @typedef {{name: string, checks?: CheckResult[], commit?: string, state: string, message?: string, readyClusters: number,
 *   desiredReadyClusters: number, soakUntil?: string, held?: boolean, nextCommit?: string, waitsFor?: string}} Stage
 * @typedef {{kind: string, namespace: string, name: string, labels?: Record<string, string>, ready: boolean,
 *   paused: boolean, state: string, message: string, warning: string, summary: Summary, commit: string, version: string, gitrepo: string,
 *   actions: Action[], lines: Line[], problem: string, problemCauses: string[], warningCauses: string[],
 *   awaitsApproval: boolean, stages: Stage[], pins: {cluster: string, commit: string}[], intents: Intent[]}} Row
 * @typedef {{items: Row[]}} Rows
 * @typedef {{bundles: string[], clusters: string[], offline: number[], cells: string[],
 *   bundleLabels: Record<string, string>[], clusterLabels: Record<string, string>[]}} FleetMap
 * @typedef {{bundle: string, cluster: string, state: string, message: string, offline: boolean, removing: boolean,
 *   partition: string, hold: string, commit: string, desiredCommit: string, opensAt: string, stage: string,
 *   stageCommit: string}} Entry
 * @typedef {{soak: string, approval: boolean, state: string, soakUntil: string, checks: string[],
 *   results: CheckResult[]}} Gate
 * @typedef {{name: string, count: number, maxUnavailable: number, summary: Summary, gate: Gate | null}} Partition
 * @typedef {{revision: string, commit: string, startedAt: string, outcome: string, cause?: string,
 *   clusters: string[], ready: number, desiredReady: number, stage: string, checks: CheckResult[], subject: string,
 *   author: string}} Revision
 * @typedef {Row & {deployments: Entry[], revision: string, halted: string, rolledBack: boolean,
 *   partitions: Partition[], history: Revision[], audit: AuditEntry[]}} Bundle
 * @typedef {{kind: string, namespace: string, name: string}} Named
 * @typedef {Named & {stage: string, commit: string, subject: string, version: string, desiredCommit: string,
 *   intents: Intent[]}} SourceOnCluster
 * @typedef {{commit: string, version: string, subject: string, author: string, readAt: string, hotfix: boolean, error: string,
 *   clusterCount: number, clusters: string[], arriving: number, intents: Intent[],
 *   stages: {name: string, outcome: string, cause: string, current: boolean}[]}} Commit
 * @typedef {Named & {stageNames: string[], commits: Commit[]}} Commits
 * @typedef {Row & Commits & {address: string, follows: string, bundles: Row[], audit: AuditEntry[]}} Repository
 * @typedef {Row & {selector: string | null, maxDisrupted: string | number | null, clusters: Row[]}} Group
 * @typedef {Row & {deployments: Entry[], groups: string[], orphans: string[], sources: SourceOnCluster[], audit: AuditEntry[],
 *   agent: {lastSeen: string, offline: boolean, version: string, kubernetesVersion: string}}} Cluster
 * @typedef {{path: string, desired?: string, live?: string, manager?: string, time?: string}} ChangedField
 * @typedef {{object: string, change: string, manager: string, note: string, patch: string,
 *   fields: {path: string, value: unknown}[], added: string[], changes: ChangedField[]}} Drift
 * @typedef {{kind?: string, namespace?: string, name?: string, state: string, message?: string, object?: unknown}} ReadBack
 * @typedef {Entry & {chain: {step: string, text: string}[], since: string, actions: Action[], drift: Drift[],
 *   unhealthy: {object: string, error: boolean, guess: boolean, message: string}[], checks: CheckResult[],
 *   readBack?: ReadBack[], restricted: boolean, intents: Intent[]}} Deployment
 */

export const API = "api/v1/";
const TIMEOUT_MS = 15_000;
// A preview renders charts.
const POST_TIMEOUT_MS = 120_000;

/** @type {Map<string, {etag: string, answer: unknown}>} Most changes on a hub leave most answers as they were. */
const known = new Map();

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
export async function get(path, signal) {
  const last = known.get(path);
  const response = await fetch(API + path, {
    cache: "no-store",
    headers: last ? { "If-None-Match": last.etag } : {},
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  if (last && response.status === 304) return last.answer;
  const answer = await (await checked(response)).json();
  const etag = response.headers.get("ETag");
  if (etag) known.set(path, { etag, answer });
  return answer;
}

export function forgetAnswers() {
  known.clear();
}

/**
 * @param {string} path
 * @param {string} csrfToken
 * @param {unknown} body
 */
export async function post(path, csrfToken, body) {
  return checked(await fetch(API + path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": csrfToken },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(POST_TIMEOUT_MS),
  }));
}

/** @param {Response} response */
async function checked(response) {
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error ?? `The server answered with the status ${response.status}`);
}

/** @param {{namespace: string, name: string}} object */
export function idOf({ namespace, name }) {
  return `${namespace}/${name}`;
}

/** @param {string} id `namespace/name` */
export function nameOf(id) {
  return id.slice(id.indexOf("/") + 1);
}

/** @param {string} id `namespace/name` */
export function namespaceOf(id) {
  return id.slice(0, Math.max(0, id.indexOf("/")));
}

/**
 * Gives the shortest label that is clear among these objects: the namespace is noise while they all share it.
 * @param {string[]} ids
 * @returns {(id: string) => string}
 */
export function labeller(ids) {
  return new Set(ids.map(namespaceOf)).size > 1 ? (id) => id : nameOf;
}
