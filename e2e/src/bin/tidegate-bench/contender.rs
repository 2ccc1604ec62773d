//! How Tidegate and Fleet are each started, and how a cluster joins them.

use std::fmt;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use kube::Api;
use kube::api::Patch;
use serde_json::json;
use tidegate_api::{Cluster, labels};
use tidegate_e2e::{Lab, Process, Relay};
use tidegate_model::base::names::{self, AGENT, DEFAULT_WORKSPACE};
use tidegate_runtime::kubeconfig::{Access, LONG_ABSENCE, request_token};
use tidegate_runtime::write;

use crate::input::{SECOND_SHARD, Summaries, cluster_name, shard_labels};
use crate::meter;

const FLEET_HOME: &str = "cattle-fleet-system";
/// As in Fleet's chart. It serves no metrics and no probes, which it would on every address.
const FLEET_SETTINGS: [(&str, &str); 13] = [
    ("NAMESPACE", FLEET_HOME),
    ("BUNDLE_RECONCILER_WORKERS", "50"),
    ("BUNDLEDEPLOYMENT_RECONCILER_WORKERS", "50"),
    ("CLUSTER_RECONCILER_WORKERS", "50"),
    ("CONTENT_RECONCILER_WORKERS", "50"),
    ("DRIFT_RECONCILER_WORKERS", "50"),
    ("CATTLE_ELECTION_LEASE_DURATION", "30s"),
    ("CATTLE_ELECTION_RENEW_DEADLINE", "25s"),
    ("CATTLE_ELECTION_RETRY_PERIOD", "10s"),
    ("FLEET_METRICS_BIND_ADDRESS", "0"),
    ("FLEET_HEALTHPROBE_BIND_ADDRESS", "0"),
    ("FLEET_AGENT_METRICS_BIND_ADDRESS", "0"),
    ("FLEET_AGENT_PROBE_BIND_ADDRESS", "0"),
];
const FLEET_ROLES: &str = "---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: fleet-agent}, rules: [
  {apiGroups: [fleet.cattle.io], resources: [bundledeployments, bundledeployments/status], verbs: [get, list, watch, update, patch]},
  {apiGroups: [''], resources: [secrets, configmaps], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: fleet-content}, rules: [
  {apiGroups: [fleet.cattle.io], resources: [contents], verbs: [get]},
  {apiGroups: [fleet.cattle.io], resources: [clusters/status], verbs: [patch]}]}";

pub enum Contender {
    Tidegate { shards: bool },
    Fleet(PathBuf),
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_fleet() { "Fleet" } else { "Tidegate" })
    }
}

impl Contender {
    pub fn is_fleet(&self) -> bool {
        matches!(self, Self::Fleet(_))
    }

    pub fn has_shards(&self) -> bool {
        matches!(self, Self::Tidegate { shards: true })
    }

    /// A lab of its own, and its controllers.
    pub fn start(&self, members: &[&str]) -> anyhow::Result<(Lab, Vec<Process>)> {
        let Self::Fleet(folder) = self else {
            let lab = Lab::start(members)?;
            let mut controllers = vec![lab.controller()?];
            controllers
                .extend(self.has_shards().then(|| lab.controller_with(&["--shard", SECOND_SHARD], &[])).transpose()?);
            tidegate_e2e::eventually(|| lab.hub.kubectl(&format!("get namespace {DEFAULT_WORKSPACE}")))?;
            return Ok((lab, controllers));
        };
        let lab = Lab::bare(members, &[])?;
        lab.install_crds(&std::fs::read_to_string(folder.join("crds.yaml"))?)?;
        lab.hub.kubectl(&format!("create namespace {DEFAULT_WORKSPACE}"))?;
        lab.hub.apply(FLEET_ROLES)?;
        let controller = start_fleet(&lab, &lab.hub, &folder.join("fleetcontroller"), "fleet-controller")?;
        Ok((lab, vec![controller]))
    }

    /// Makes the Clusters, and gives each agent's way to the hub. For Fleet it also does what registering would.
    pub fn join(&self, lab: &Lab, count: usize) -> anyhow::Result<Vec<Access>> {
        let client = &lab.hub.client;
        let config = lab.hub.config()?;
        let all = Summaries::of::<Cluster>(&lab.hub);
        let clusters = Api::<Cluster>::namespaced(client.clone(), DEFAULT_WORKSPACE);
        meter::each(count, async |index| {
            let cluster = json!({"metadata": {"labels": shard_labels(self.has_shards(), index)}, "spec": {}});
            write::apply(&clusters, &cluster_name(index), cluster).await?;
            if self.is_fleet() { register_with_fleet(client, &clusters, &cluster_name(index)).await } else { Ok(()) }
        })?;
        let is_prepared = || Ok(all.count(|cluster| cluster.data["status"]["namespace"].is_string()) == count);
        meter::until(std::time::Duration::from_millis(200), is_prepared)?;
        meter::each(count, async |index| {
            let namespace = names::cluster_namespace(DEFAULT_WORKSPACE, &cluster_name(index));
            let (token, _) = request_token(client, &namespace, AGENT, LONG_ABSENCE).await?;
            Ok(Access::new(&config, None, namespace, token))
        })
    }

    /// The real agent on the first member, which reaches the hub through the relay.
    pub fn agent(&self, lab: &Lab, relay: &Relay) -> anyhow::Result<Process> {
        let member = &lab.members[0];
        let name = cluster_name(0);
        let Self::Fleet(folder) = self else {
            let bootstrap = lab.add_cluster(DEFAULT_WORKSPACE, &name, &[])?;
            relay.reroute(&bootstrap, &bootstrap)?;
            return lab.agent(member, &bootstrap, &[]);
        };
        let file = lab.folder().join("fleet-agent.kubeconfig");
        std::fs::write(&file, self.join(lab, 1)?[0].to_yaml())?;
        relay.reroute(&file, &file)?;
        member.kubectl(&format!("create namespace {FLEET_HOME}"))?;
        member.kubectl(&format!(
            "-n {FLEET_HOME} create secret generic fleet-agent --from-file=kubeconfig={} \
             --from-literal=clusterNamespace={DEFAULT_WORKSPACE} --from-literal=clusterName={name}",
            file.display()
        ))?;
        start_fleet(lab, member, &folder.join("fleetagent"), "fleet-agent")
    }
}

fn start_fleet(lab: &Lab, on: &tidegate_e2e::Cluster, program: &Path, name: &str) -> anyhow::Result<Process> {
    on.apply(&format!(
        "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {FLEET_HOME}}}}}\n---\n\
         {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: {FLEET_HOME}}}, data: {{config: '{{}}'}}}}"
    ))?;
    lab.spawn(
        name,
        on.command(program.into()).envs(FLEET_SETTINGS).env("HOME", lab.folder()).arg("--leader-elect=false"),
    )
}

async fn register_with_fleet(client: &kube::Client, clusters: &Api<Cluster>, name: &str) -> anyhow::Result<()> {
    let namespace = names::cluster_namespace(DEFAULT_WORKSPACE, name);
    let marks = json!({"annotations": {labels::CLUSTER: name, labels::CLUSTER_NAMESPACE: DEFAULT_WORKSPACE}});
    write::apply(&Api::<Namespace>::all(client.clone()), &namespace, json!({"metadata": marks})).await?;
    write::apply(&Api::<ServiceAccount>::namespaced(client.clone(), &namespace), AGENT, json!({})).await?;
    let binding = |role: &str| {
        json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": AGENT}],
        })
    };
    write::apply(&Api::<RoleBinding>::namespaced(client.clone(), &namespace), AGENT, binding("fleet-agent")).await?;
    write::apply(&Api::<ClusterRoleBinding>::all(client.clone()), &namespace, binding("fleet-content")).await?;
    let now = tidegate_model::status::conditions::time(k8s_openapi::jiff::Timestamp::now());
    let status = Patch::Merge(json!({"status": {"namespace": namespace, "agent": {"lastSeen": now}}}));
    Ok(clusters.patch_status(name, &write::patch_params(), &status).await.map(drop)?)
}
