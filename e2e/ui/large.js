// Answers for a fleet that is too large for the lab: 50 bundles on 2,000 clusters.

const names = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}-${String(index).padStart(4, "0")}`);
const ids = (list) => list.map((name) => `fleet-default/${name}`);
const [BUNDLES, CLUSTERS] = [names("app", 50), names("store", 2_000)];

function row(kind, name) {
  return {
    kind, namespace: "fleet-default", name, labels: { ring: "store" }, ready: false, state: "Offline", message: "", warning: "",
    summary: { ready: 1, desiredReady: 1 }, commit: "", gitrepo: "", actions: [],
    lines: [], problem: "", problemCauses: [], warningCauses: [], awaitsApproval: false, stages: [], pins: [], intents: [],
  };
}

/** The map is all `letter`, but for one ErrApplied: app-0007 on store-0777. */
export function largeAnswers(letter = "R") {
  const cells = BUNDLES.map((_, bundle) => CLUSTERS.map((__, cluster) => (bundle === 7 && cluster === 777 ? "E" : letter)).join(""));
  const deployments = ids(CLUSTERS).map((cluster) => ({
    bundle: "fleet-default/app-0000", cluster, state: "Ready", message: "", offline: false, removing: false, partition: "",
    hold: "", commit: "", opensAt: "",
  }));
  return {
    map: { bundles: ids(BUNDLES), clusters: ids(CLUSTERS), offline: [3], cells, bundleLabels: BUNDLES.map(() => ({})), clusterLabels: CLUSTERS.map(() => ({})) },
    bundles: { items: BUNDLES.map((name) => row("Bundle", name)) },
    clusters: { items: CLUSTERS.map((name) => row("Cluster", name)) },
    "bundles/fleet-default/app-0000": {
      ...row("Bundle", "app-0000"), deployments, paused: false, revision: "", halted: "", partitions: [], history: [], audit: [],
    },
  };
}
