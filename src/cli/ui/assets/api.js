// The JSON API, as docs/cli.md describes it.

/**
 * @typedef {{label: string, command: string}} Action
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
 *   awaitsApproval: boolean, stages: Stage[], pins: {cluster: string, commit: string}[]}} Row
 * @typedef {{items: Row[]}} Rows
 * @typedef {{bundles: string[], clusters: string[], offline: number[], cells: string[]}} FleetMap
 * @typedef {{bundle: string, cluster: string, state: string, message: string, offline: boolean, removing: boolean,
 *   partition: string, hold: string, commit: string, desiredCommit: string, opensAt: string, stage: string,
 *   stageCommit: string}} Entry
 * @typedef {{soak: string, approval: boolean, state: string, soakUntil: string, checks: string[],
 *   results: CheckResult[]}} Gate
 * @typedef {{name: string, count: number, maxUnavailable: number, summary: Summary, gate: Gate | null}} Partition
 * @typedef {{revision: string, commit: string, startedAt: string, outcome: string, cause?: string,
 *   clusters: string[], ready: number, desiredReady: number, stage: string, checks: CheckResult[]}} Revision
 * @typedef {Row & {deployments: Entry[], revision: string, halted: string, rolledBack: boolean,
 *   partitions: Partition[], history: Revision[]}} Bundle
 * @typedef {Row & {deployments: Entry[], groups: string[], orphans: string[],
 *   agent: {lastSeen: string, offline: boolean, version: string, kubernetesVersion: string}}} Cluster
 * @typedef {{path: string, desired?: string, live?: string, manager?: string, time?: string}} ChangedField
 * @typedef {{object: string, change: string, manager: string, note: string, patch: string,
 *   fields: {path: string, value: unknown}[], added: string[], changes: ChangedField[]}} Drift
 * @typedef {{kind?: string, namespace?: string, name?: string, state: string, message?: string, object?: unknown}} ReadBack
 * @typedef {Entry & {chain: {step: string, text: string}[], since: string, actions: Action[], drift: Drift[],
 *   unhealthy: {object: string, error: boolean, guess: boolean, message: string}[], checks: CheckResult[],
 *   readBack?: ReadBack[]}} Deployment
 */

export const API = "api/v1/";
const TIMEOUT_MS = 15_000;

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
  const response = await fetch(API + path, {
    cache: "no-store",
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  if (response.ok) return response.json();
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
