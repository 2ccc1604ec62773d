//! How Tidegate and Fleet are each started, how a cluster joins them, and how they follow a repository.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use kube::api::{DynamicObject, Patch};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{Cluster, labels};
use tidegate_e2e::{Lab, Process, Relay, Repository, free_port};
use tidegate_model::base::names::{self, AGENT, DEFAULT_WORKSPACE};
use tidegate_runtime::kubeconfig::{Access, LONG_ABSENCE, request_token};
use tidegate_runtime::write;

use crate::input::{Summaries, cluster_name};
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

pub const TIDEGATE: &str = "Tidegate";
pub const FLEET: &str = "Fleet";
/// On the lab's etcd, the API server would refuse a watch with no resourceVersion, and Fleet would see no drift.
pub const SERVER_FLAGS: [&str; 1] = ["--feature-gates=WatchList=false"];
/// The name of the GitRepo, which starts the names of its Bundles.
pub const SOURCE: &str = "bench";
const WEBHOOK_KEY: &str = "key";

pub enum Contender {
    Tidegate,
    Fleet(PathBuf),
}

/// A lab of its own, with one contender's controller.
pub struct Hub<'a> {
    pub contender: &'a Contender,
    pub controller: Process,
    webhook_port: u16,
    pub lab: Lab,
}

impl Contender {
    pub fn name(&self) -> &'static str {
        if self.is_fleet() { FLEET } else { TIDEGATE }
    }

    pub fn is_fleet(&self) -> bool {
        matches!(self, Self::Fleet(_))
    }

    pub fn start(&self, members: &[&str]) -> anyhow::Result<Hub<'_>> {
        let webhook_port = free_port()?;
        let Self::Fleet(folder) = self else {
            let lab = Lab::with_flags(members, &SERVER_FLAGS)?;
            let controller = lab.controller_with(&["--webhook-listen", &format!("127.0.0.1:{webhook_port}")], &[])?;
            tidegate_e2e::eventually(|| lab.hub.kubectl(&format!("get namespace {DEFAULT_WORKSPACE}")))?;
            return Ok(Hub { contender: self, controller, webhook_port, lab });
        };
        let lab = Lab::bare(members, &SERVER_FLAGS)?;
        lab.install_crds(&std::fs::read_to_string(folder.join("crds.yaml"))?)?;
        lab.hub.kubectl(&format!("create namespace {DEFAULT_WORKSPACE}"))?;
        lab.hub.apply(FLEET_ROLES)?;
        let controller = start_fleet(&lab, &lab.hub, &folder.join("fleetcontroller"), "fleet-controller")?;
        Ok(Hub { contender: self, controller, webhook_port, lab })
    }
}

impl Hub<'_> {
    /// Makes the Clusters with these numbers, and gives each agent's way to the hub.
    pub fn join(&self, numbers: Range<usize>) -> anyhow::Result<Vec<Access>> {
        self.join_in(DEFAULT_WORKSPACE, numbers, |_| json!({}))
    }

    /// The same in any namespace, and with labels. For Fleet it also does what registering would.
    pub fn join_in(
        &self,
        namespace: &str,
        numbers: Range<usize>,
        labels: impl Fn(usize) -> Value,
    ) -> anyhow::Result<Vec<Access>> {
        let client = &self.lab.hub.client;
        let config = self.lab.hub.config()?;
        let all = Summaries::of::<Cluster>(&self.lab.hub);
        let clusters = Api::<Cluster>::namespaced(client.clone(), namespace);
        let names: Vec<String> = numbers.clone().map(cluster_name).collect();
        meter::each(names.len(), async |at| {
            write::apply(
                &clusters,
                &names[at],
                json!({"metadata": {"labels": labels(numbers.start + at)}, "spec": {}}),
            )
            .await?;
            if self.contender.is_fleet() { register_with_fleet(client, &clusters, &names[at]).await } else { Ok(()) }
        })?;
        let is_prepared = |cluster: &DynamicObject| {
            cluster.data["status"]["namespace"].is_string() && names.binary_search(&cluster.name_any()).is_ok()
        };
        meter::until(Duration::from_millis(200), || Ok(all.count(is_prepared) == names.len()))?;
        meter::each(names.len(), async |at| {
            let namespace = names::cluster_namespace(namespace, &names[at]);
            let (token, _) = request_token(client, &namespace, AGENT, LONG_ABSENCE).await?;
            Ok(Access::new(&config, None, namespace, token))
        })
    }

    /// The real agent on the member with this number, which reaches the hub through the relay. Fleet's takes no flags.
    pub fn agent(&self, number: usize, relay: &Relay, flags: &[&str]) -> anyhow::Result<Process> {
        let lab = &self.lab;
        let member = &lab.members[number];
        let name = cluster_name(number);
        let Contender::Fleet(folder) = self.contender else {
            let bootstrap = lab.add_cluster(DEFAULT_WORKSPACE, &name, &[])?;
            relay.reroute(&bootstrap, &bootstrap)?;
            return lab.agent(member, &bootstrap, flags);
        };
        let file = lab.folder().join("fleet-agent.kubeconfig");
        std::fs::write(&file, self.join(number..number + 1)?[0].to_yaml())?;
        relay.reroute(&file, &file)?;
        member.kubectl(&format!("create namespace {FLEET_HOME}"))?;
        member.kubectl(&format!(
            "-n {FLEET_HOME} create secret generic fleet-agent --from-file=kubeconfig={} \
             --from-literal=clusterNamespace={DEFAULT_WORKSPACE} --from-literal=clusterName={name}",
            file.display()
        ))?;
        start_fleet(lab, member, &folder.join("fleetagent"), "fleet-agent")
    }

    /// Has the hub start to read a repository, for every cluster.
    pub fn follow(&self, repository: &Repository, commit: &str) -> anyhow::Result<()> {
        if self.contender.is_fleet() {
            return self.announce(repository, commit);
        }
        let hub = &self.lab.hub;
        hub.kubectl(&format!("-n {DEFAULT_WORKSPACE} create secret generic hook --from-literal=github={WEBHOOK_KEY}"))?;
        let gitrepo = json!({
            "apiVersion": "fleet.cattle.io/v1alpha1", "kind": "GitRepo",
            "metadata": {"name": SOURCE, "namespace": DEFAULT_WORKSPACE},
            "spec": {
                "repo": repository.url, "branch": "main", "pollingInterval": "1h", "webhookSecret": "hook",
                "targets": [{"clusterSelector": {}}],
            },
        });
        hub.apply(&gitrepo.to_string()).map(drop)
    }

    /// Tells the hub of a push. Fleet would start a Job, and the lab runs no pods, so this runs the Job's two commands.
    pub fn announce(&self, repository: &Repository, commit: &str) -> anyhow::Result<()> {
        let Contender::Fleet(folder) = self.contender else {
            let (status, _) = tidegate_e2e::announce(self.webhook_port, &repository.url, commit, WEBHOOK_KEY)?;
            return tidegate_e2e::require(status == 200, "the webhook was refused");
        };
        let job = tempfile::tempdir_in(self.lab.folder())?;
        let clone = job.path().join("source");
        repository.git(&["clone", "--depth=1", &repository.url, &clone.to_string_lossy()])?;
        let targets = job.path().join("targets.yaml");
        std::fs::write(&targets, "{targets: [{clusterSelector: {}}], targetRestrictions: [{clusterSelector: {}}]}")?;
        let mut apply = self.lab.hub.command(folder.join("fleetcli"));
        apply.current_dir(clone).env("HOME", job.path()).args(["apply", "-n", DEFAULT_WORKSPACE, "--commit", commit]);
        apply.arg(format!("--label={}={SOURCE}", labels::REPO_NAME)).arg("--targets-file").arg(targets);
        tidegate_e2e::run(apply.args(["--", SOURCE, "."]), "").map(drop)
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
