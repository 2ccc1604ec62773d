//! The controller's metrics. The gauges are read off the caches at each scrape, so none outlives its object.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use kube::ResourceExt;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use tidegate_api::{Bundle, BundleStatus, Cluster, ClusterGroup, GitRepo, HelmOp, Notifier, ResourceCounts, labels};
use tidegate_fetch::artifacts::is_artifact;
use tidegate_fetch::git::Address;
use tidegate_model::Key;
use tidegate_model::base::secrets::mask_url;
use tidegate_model::relations::repo_of;
use tidegate_model::status::conditions::{self, READY, RECONCILING, STALLED};

use crate::hub::Hub;

const STATES: [&str; 7] = ["Ready", "NotReady", "WaitApplied", "ErrApplied", "OutOfSync", "Pending", "Modified"];

pub fn register(hub: &Arc<Hub>, per_deployment: bool) {
    let mut registry = hub.probes.metrics.lock();
    let help = "The time from first reading a commit until its GitRepo is Ready on it";
    registry.register("tidegate_commit_to_ready_seconds", help, hub.stopwatch.seconds.clone());
    registry.register_collector(Box::new(Gauges { hub: Arc::downgrade(hub), per_deployment }));
}

#[derive(Debug)]
struct Gauges {
    hub: Weak<Hub>,
    per_deployment: bool,
}

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Samples(BTreeMap<String, Vec<(Labels, i64)>>);

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        // A standby would double every sum, and a broken cache would give stale values.
        let Some(hub) = self.hub.upgrade().filter(|hub| hub.probes.is_leading() && hub.is_current()) else {
            return Ok(());
        };
        let caches = &hub.caches;
        let mut samples = Samples::default();
        caches.gitrepos.all().iter().filter(|repo| hub.owns(&***repo)).for_each(|repo| samples.gitrepo(repo));
        caches.helmops.all().iter().filter(|helmop| hub.owns(&***helmop)).for_each(|helmop| samples.helmop(helmop));
        let clusters: Vec<_> = caches.clusters.all().into_iter().filter(|cluster| hub.owns(&**cluster)).collect();
        clusters.iter().for_each(|cluster| samples.cluster(cluster));
        samples.set("tidegate_clusters", &vec![("shard", hub.shard.clone())], clusters.len() as i64);
        caches.groups.all().iter().filter(|group| hub.owns(&***group)).for_each(|group| samples.group(group));
        for bundle in caches.bundles.all().iter().filter(|bundle| hub.owns(&***bundle)) {
            samples.bundle(bundle);
            samples.rollout(&hub, bundle);
            if self.per_deployment {
                samples.deployments(&hub, bundle);
            }
        }
        caches.notifiers.all().iter().filter(|it| hub.owns(&***it)).for_each(|it| samples.notifier(it));
        for (name, series) in &samples.0 {
            let help = name.split_once('_').map_or("", |(_, rest)| rest).replace('_', " ");
            let mut family = encoder.encode_descriptor(name, &help, None, MetricType::Gauge)?;
            series.iter().try_for_each(|(labels, value)| family.encode_family(labels)?.encode_gauge(value))?;
        }
        Ok(())
    }
}

fn labels_of(object: &impl kube::Resource, more: &[(&'static str, &str)]) -> Labels {
    let key = Key::of(object);
    let all = [("name", key.name.as_str()), ("namespace", &key.namespace)].into_iter().chain(more.iter().copied());
    all.map(|(label, value)| (label, value.into())).collect()
}

fn generation(object: &impl kube::Resource) -> String {
    object.meta().generation.unwrap_or_default().to_string()
}

impl Samples {
    fn set(&mut self, name: &str, labels: &Labels, value: i64) {
        self.0.entry(name.into()).or_default().push((labels.clone(), value));
    }

    /// One series for each state, of which one is 1. Fleet counts a state that it has no series for as NotReady.
    fn states(&mut self, name: &str, labels: &Labels, all: &[&str], own: &str) {
        let own = if all.contains(&own) { own } else { "NotReady" };
        for state in all {
            let mut labels = labels.clone();
            labels.retain(|(label, _)| *label != "state");
            labels.push(("state", state.to_string()));
            self.set(name, &labels, i64::from(*state == own));
        }
    }

    /// `names` has the names for desired, not ready and waiting, which Fleet spells differently for each kind.
    fn resources(&mut self, prefix: &str, labels: &Labels, counts: ResourceCounts, names: [&str; 3]) {
        let [desired, not_ready, waiting] = names;
        self.set(&format!("{prefix}{desired}"), labels, counts.desired_ready);
        self.set(&format!("{prefix}{not_ready}"), labels, counts.not_ready);
        self.set(&format!("{prefix}{waiting}"), labels, counts.wait_applied);
        self.set(&format!("{prefix}ready"), labels, counts.ready);
        self.set(&format!("{prefix}missing"), labels, counts.missing);
        self.set(&format!("{prefix}modified"), labels, counts.modified);
        self.set(&format!("{prefix}orphaned"), labels, counts.orphaned);
        self.set(&format!("{prefix}unknown"), labels, counts.unknown);
    }

    fn gitrepo(&mut self, repo: &GitRepo) {
        let spec = &repo.spec;
        let status = repo.status.clone().unwrap_or_default();
        let url = if Address::parse(&spec.repo).is_ok() || is_artifact(&spec.repo) {
            mask_url(&spec.repo)
        } else {
            String::new()
        };
        let labels = labels_of(repo, &[("repo", &url), ("branch", &spec.branch), ("paths", &spec.paths.join(";"))]);
        let names = ["desired_ready", "not_ready", "wait_applied"];
        self.resources("fleet_gitrepo_resources_", &labels, status.resource_counts, names);
        self.set("fleet_gitrepo_ready_clusters", &labels, status.ready_clusters);
        self.set("fleet_gitrepo_desired_ready_clusters", &labels, status.desired_ready_clusters);
        self.set("tidegate_gitrepo_failing", &labels_of(repo, &[]), (status.git_job_status == "Failed").into());
    }

    fn helmop(&mut self, helmop: &HelmOp) {
        let helm = &helmop.spec.bundle.options.helm;
        let status = helmop.status.clone().unwrap_or_default();
        let labels = labels_of(
            helmop,
            &[("repo", &mask_url(&helm.repo)), ("chart", &mask_url(&helm.chart)), ("version", &helm.version)],
        );
        let names = ["desired_ready", "not_ready", "wait_applied"];
        self.resources("fleet_helmop_resources_", &labels, status.resource_counts, names);
        self.set("fleet_helmop_ready_clusters", &labels, status.ready_clusters);
        self.set("fleet_helmop_desired_ready_clusters", &labels, status.desired_ready_clusters);
        self.set("tidegate_helmop_failing", &labels_of(helmop, &[]), (status.git_job_status == "Failed").into());
    }

    fn notifier(&mut self, notifier: &Notifier) {
        let Some(status) = &notifier.status else { return };
        let labels = labels_of(notifier, &[]);
        let is_failing = conditions::find(&status.conditions, READY).is_some_and(|ready| !ready.is_true());
        self.set("tidegate_notifier_failing", &labels, is_failing.into());
        self.set("tidegate_notifier_queued", &labels, status.queue.len() as i64);
        self.set("tidegate_notifier_delivered", &labels, status.delivered);
        self.set("tidegate_notifier_dropped", &labels, status.dropped);
    }

    fn cluster(&mut self, cluster: &Cluster) {
        let status = cluster.status.clone().unwrap_or_default();
        let label = |key| cluster.labels().get(key).map_or("", String::as_str);
        let more = [
            ("cluster_name", label("management.cattle.io/cluster-name")),
            ("cluster_display_name", label(labels::CLUSTER_DISPLAY_NAME)),
            ("generation", &generation(cluster)),
            ("state", &status.display.state),
        ];
        let labels = labels_of(cluster, &more);
        let names = ["desiredready", "notready", "waitapplied"];
        self.resources("fleet_cluster_resources_count_", &labels, status.resource_counts, names);
        self.states("fleet_cluster_state", &labels, &["Ready", "NotReady", "WaitCheckIn"], &status.display.state);
        self.set("fleet_cluster_ready_git_repos", &labels, status.ready_git_repos);
        self.set("fleet_cluster_desired_ready_git_repos", &labels, status.desired_ready_git_repos);
        self.set("fleet_cluster_ready_helm_ops", &labels, 0);
        self.set("fleet_cluster_desired_ready_helm_ops", &labels, 0);

        let agent = &status.agent;
        let versions = [("agent_version", agent.version.as_str()), ("kubernetes_version", &agent.kubernetes_version)];
        self.set("tidegate_cluster_versions", &labels_of(cluster, &versions), 1);
        let labels = labels_of(cluster, &[]);
        self.set("tidegate_cluster_offline", &labels, agent.offline.into());
        self.set("tidegate_cluster_drifted_objects", &labels, drifted(status.resource_counts));
        self.set("tidegate_cluster_orphans", &labels, status.orphans.len() as i64);
    }

    fn group(&mut self, group: &ClusterGroup) {
        let status = group.status.clone().unwrap_or_default();
        let labels = labels_of(group, &[("generation", &generation(group)), ("state", &status.display.state)]);
        let names = ["desired_ready", "notready", "waitapplied"];
        self.resources("fleet_cluster_group_resource_count_", &labels, status.resource_counts, names);
        self.states("fleet_cluster_group_state", &labels, &["Ready", "NotReady"], &status.display.state);
        self.set("fleet_cluster_group_cluster_count", &labels, status.cluster_count);
        self.set("fleet_cluster_group_non_ready_cluster_count", &labels, status.non_ready_cluster_count);
        self.set("fleet_cluster_group_bundle_ready", &labels, status.summary.ready);
        self.set("fleet_cluster_group_bundle_desired_ready", &labels, status.summary.desired_ready);
    }

    /// The metrics of a Bundle that Fleet has too.
    fn bundle(&mut self, bundle: &Bundle) {
        let BundleStatus { summary, display, .. } = bundle.status.clone().unwrap_or_default();
        let repo = repo_of(bundle).unwrap_or_default().name;
        let commit = bundle.labels().get(labels::COMMIT).map_or("", String::as_str);
        let generation = generation(bundle);
        let more = [("commit", commit), ("repo", &repo), ("generation", &generation), ("state", &display.state)];
        let labels = labels_of(bundle, &more);
        self.states("fleet_bundle_state", &labels, &STATES, &display.state);
        self.set("fleet_bundle_ready", &labels, summary.ready);
        self.set("fleet_bundle_desired_ready", &labels, summary.desired_ready);
        self.set("fleet_bundle_not_ready", &labels, summary.not_ready);
        self.set("fleet_bundle_pending", &labels, summary.pending);
        self.set("fleet_bundle_wait_applied", &labels, summary.wait_applied);
        self.set("fleet_bundle_err_applied", &labels, summary.err_applied);
        self.set("fleet_bundle_out_of_sync", &labels, summary.out_of_sync);
        self.set("fleet_bundle_modified", &labels, summary.modified);
    }

    fn rollout(&mut self, hub: &Hub, bundle: &Bundle) {
        let status = bundle.status.clone().unwrap_or_default();
        let condition = |type_| conditions::find(&status.conditions, type_).cloned().unwrap_or_default();
        let hold = condition(RECONCILING).reason;
        if !hold.is_empty() {
            self.set("tidegate_rollout_held", &labels_of(bundle, &[("reason", &hold)]), 1);
        }
        let bundle_report = hub.caches.reports.get(&Key::of(bundle)).unwrap_or_default();
        let wanted = bundle_report.clusters.values().filter(|report| !report.removing);
        let labels = labels_of(bundle, &[]);
        self.set("tidegate_rollout_clusters", &labels, status.summary.desired_ready);
        self.set(
            "tidegate_rollout_updated_clusters",
            &labels,
            wanted.clone().filter(|report| report.current).count() as i64,
        );
        self.set("tidegate_rollout_halted", &labels, i64::from(!status.rollout.halted.is_empty()));
        self.set("tidegate_bundle_stalled", &labels, condition(STALLED).is_true().into());
        self.set("tidegate_bundle_held_removals", &labels, status.held_removals.count);
        self.set("tidegate_bundle_offline_clusters", &labels, status.summary.offline);
        self.set(
            "tidegate_bundle_drifted_clusters",
            &labels,
            wanted.filter(|report| drifted(report.counts) > 0).count() as i64,
        );
    }

    fn deployments(&mut self, hub: &Hub, bundle: &Bundle) {
        let key = Key::of(bundle);
        let repo = repo_of(bundle).unwrap_or_default().name;
        let bundle_report = hub.caches.reports.get(&key).unwrap_or_default();
        for deployment in hub.caches.deployments_of(&key) {
            let Some(cluster) = deployment.cluster() else { continue };
            let Some(report) = bundle_report.clusters.get(&cluster) else { continue };
            let more = [
                ("cluster_name", cluster.name.as_str()),
                ("cluster_namespace", &cluster.namespace),
                ("bundle", &key.name),
                ("bundle_namespace", &key.namespace),
                ("repo", &repo),
                ("commit", deployment.commit_label().map_or("", String::as_str)),
                ("generation", &generation(&*deployment)),
            ];
            let labels = labels_of(&*deployment, &more);
            self.states("fleet_bundledeployment_state", &labels, &STATES, &report.state.to_string());
        }
    }
}

fn drifted(counts: ResourceCounts) -> i64 {
    counts.modified.saturating_add(counts.missing).saturating_add(counts.orphaned)
}
