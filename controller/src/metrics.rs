//! The controller's metrics. The gauges are read off the caches at each scrape, so none outlives its object.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use kube::ResourceExt;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use tidegate_api::{Bundle, Cluster, ClusterGroup, GitRepo, ResourceCounts, State, labels};
use tidegate_model::Key;
use tidegate_model::relations::{cluster_of, repo_of};
use tidegate_model::status::conditions;
use tidegate_model::status::conditions::{RECONCILING, STALLED};

use crate::hub::Hub;

const STATES: [State; 7] = [
    State::Ready,
    State::NotReady,
    State::WaitApplied,
    State::ErrApplied,
    State::OutOfSync,
    State::Pending,
    State::Modified,
];

pub fn register(hub: &Arc<Hub>, per_deployment: bool) {
    let mut registry = hub.vitals.metrics.lock();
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
        let Some(hub) = self.hub.upgrade().filter(|hub| hub.vitals.is_leading() && hub.is_current()) else {
            return Ok(());
        };
        let caches = &hub.caches;
        let mut samples = Samples::default();
        caches.gitrepos.all().iter().filter(|repo| hub.owns(&***repo)).for_each(|repo| samples.gitrepo(repo));
        let clusters: Vec<_> = caches.clusters.all().into_iter().filter(|cluster| hub.owns(&**cluster)).collect();
        clusters.iter().for_each(|cluster| samples.cluster(cluster));
        samples.add("tidegate_", &vec![("shard", hub.shard.clone())], [("clusters", clusters.len() as i64)]);
        caches.groups.all().iter().filter(|group| hub.owns(&***group)).for_each(|group| samples.group(group));
        for bundle in caches.bundles.all().iter().filter(|bundle| hub.owns(&***bundle)) {
            samples.bundle(&hub, bundle);
            if self.per_deployment {
                samples.deployments(&hub, bundle);
            }
        }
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
    fn add<const N: usize>(&mut self, prefix: &str, labels: &Labels, values: [(&str, i64); N]) {
        for (name, value) in values {
            self.0.entry(format!("{prefix}{name}")).or_default().push((labels.clone(), value));
        }
    }

    /// One series for each state, of which one is 1.
    fn states(&mut self, name: &str, labels: &Labels, all: &[&str], own: &str) {
        for state in all {
            let labels = labels
                .iter()
                .filter(|(label, _)| *label != "state")
                .cloned()
                .chain([("state", state.to_string())])
                .collect();
            self.add(name, &labels, [("", i64::from(*state == own))]);
        }
    }

    /// `names` has the names for desired, not ready and waiting, which Fleet spells differently for each kind.
    fn resources(&mut self, prefix: &str, labels: &Labels, counts: ResourceCounts, names: [&str; 3]) {
        let [desired, not_ready, waiting] = names;
        let ResourceCounts { ready, missing, modified, orphaned, unknown, .. } = counts;
        self.add(
            prefix,
            labels,
            [(desired, counts.desired_ready), (not_ready, counts.not_ready), (waiting, counts.wait_applied)],
        );
        self.add(
            prefix,
            labels,
            [
                ("ready", ready),
                ("missing", missing),
                ("modified", modified),
                ("orphaned", orphaned),
                ("unknown", unknown),
            ],
        );
    }

    fn gitrepo(&mut self, repo: &GitRepo) {
        let spec = &repo.spec;
        let status = repo.status.clone().unwrap_or_default();
        let url = tidegate_fetch::git::Address::parse(&spec.repo)
            .map(|_| tidegate_model::base::secrets::mask_url(&spec.repo))
            .unwrap_or_default();
        let labels = labels_of(repo, &[("repo", &url), ("branch", &spec.branch), ("paths", &spec.paths.join(";"))]);
        self.add(
            "fleet_gitrepo_",
            &labels,
            [("ready_clusters", status.ready_clusters), ("desired_ready_clusters", status.desired_ready_clusters)],
        );
        self.resources(
            "fleet_gitrepo_resources_",
            &labels,
            status.resource_counts,
            ["desired_ready", "not_ready", "wait_applied"],
        );
        self.add(
            "tidegate_gitrepo_",
            &labels_of(repo, &[]),
            [("failing", i64::from(status.git_job_status == "Failed"))],
        );
    }

    fn cluster(&mut self, cluster: &Cluster) {
        let status = cluster.status.clone().unwrap_or_default();
        let label = |key| cluster.labels().get(key).map_or("", String::as_str);
        let state = match status.display.state.as_str() {
            state @ ("Ready" | "WaitCheckIn") => state,
            _ => "NotReady",
        };
        let names = [
            ("cluster_name", label("management.cattle.io/cluster-name")),
            ("cluster_display_name", label(labels::CLUSTER_DISPLAY_NAME)),
        ];
        let labels = labels_of(
            cluster,
            &[names[0], names[1], ("generation", &generation(cluster)), ("state", &status.display.state)],
        );
        self.add(
            "fleet_cluster_",
            &labels,
            [("ready_git_repos", status.ready_git_repos), ("desired_ready_git_repos", status.desired_ready_git_repos)],
        );
        self.add("fleet_cluster_", &labels, [("ready_helm_ops", 0), ("desired_ready_helm_ops", 0)]);
        self.resources(
            "fleet_cluster_resources_count_",
            &labels,
            status.resource_counts,
            ["desiredready", "notready", "waitapplied"],
        );
        self.states("fleet_cluster_state", &labels, &["Ready", "NotReady", "WaitCheckIn"], state);
        let own = [
            ("offline", i64::from(status.agent.offline)),
            ("drifted_objects", drifted(status.resource_counts)),
            ("orphans", status.orphans.len() as i64),
        ];
        self.add("tidegate_cluster_", &labels_of(cluster, &[]), own);
        let versions = [
            ("agent_version", status.agent.version.as_str()),
            ("kubernetes_version", &status.agent.kubernetes_version),
        ];
        self.add("tidegate_cluster_", &labels_of(cluster, &versions), [("versions", 1)]);
    }

    fn group(&mut self, group: &ClusterGroup) {
        let status = group.status.clone().unwrap_or_default();
        let labels = labels_of(group, &[("generation", &generation(group)), ("state", &status.display.state)]);
        self.add(
            "fleet_cluster_group_",
            &labels,
            [("cluster_count", status.cluster_count), ("non_ready_cluster_count", status.non_ready_cluster_count)],
        );
        self.add(
            "fleet_cluster_group_bundle_",
            &labels,
            [("ready", status.summary.ready), ("desired_ready", status.summary.desired_ready)],
        );
        self.resources(
            "fleet_cluster_group_resource_count_",
            &labels,
            status.resource_counts,
            ["desired_ready", "notready", "waitapplied"],
        );
        self.states(
            "fleet_cluster_group_state",
            &labels,
            &["Ready", "NotReady"],
            if status.display.state == "Ready" { "Ready" } else { "NotReady" },
        );
    }

    fn bundle(&mut self, hub: &Hub, bundle: &Bundle) {
        let key = Key::of(bundle);
        let status = bundle.status.clone().unwrap_or_default();
        let summary = &status.summary;
        let bundle_report = hub.caches.reports.get(&key).unwrap_or_default();
        let repo = repo_of(bundle).unwrap_or_default().name;
        let commit = bundle.labels().get(labels::COMMIT).map_or("", String::as_str);
        let labels = labels_of(
            bundle,
            &[
                ("commit", commit),
                ("repo", &repo),
                ("generation", &generation(bundle)),
                ("state", &status.display.state),
            ],
        );
        self.add(
            "fleet_bundle_",
            &labels,
            [
                ("ready", summary.ready),
                ("desired_ready", summary.desired_ready),
                ("not_ready", summary.not_ready),
                ("pending", summary.pending),
            ],
        );
        self.add(
            "fleet_bundle_",
            &labels,
            [
                ("wait_applied", summary.wait_applied),
                ("err_applied", summary.err_applied),
                ("out_of_sync", summary.out_of_sync),
                ("modified", summary.modified),
            ],
        );
        // Fleet has no word for Stalled, Offline or NoTargets, and none of them is Ready.
        let states = STATES.map(|state| state.to_string());
        let states = states.each_ref().map(String::as_str);
        let own = status.display.state.as_str();
        self.states("fleet_bundle_state", &labels, &states, if states.contains(&own) { own } else { "NotReady" });

        let own = labels_of(bundle, &[]);
        let wanted = bundle_report.clusters.values().filter(|report| !report.removing);
        let condition = |type_| conditions::find(&status.conditions, type_).cloned().unwrap_or_default();
        let updated = wanted.clone().filter(|report| report.current).count() as i64;
        self.add(
            "tidegate_rollout_",
            &own,
            [
                ("clusters", summary.desired_ready),
                ("updated_clusters", updated),
                ("halted", i64::from(!status.rollout.halted.is_empty())),
            ],
        );
        self.add(
            "tidegate_bundle_",
            &own,
            [
                ("stalled", i64::from(condition(STALLED).is_true())),
                ("held_removals", status.held_removals.count),
                ("offline_clusters", summary.offline),
            ],
        );
        self.add(
            "tidegate_bundle_",
            &own,
            [("drifted_clusters", wanted.filter(|report| drifted(report.counts) > 0).count() as i64)],
        );
        let hold = condition(RECONCILING).reason;
        if !hold.is_empty() {
            self.add("tidegate_rollout_", &labels_of(bundle, &[("reason", &hold)]), [("held", 1)]);
        }
    }

    fn deployments(&mut self, hub: &Hub, bundle: &Bundle) {
        let key = Key::of(bundle);
        let repo = repo_of(bundle).unwrap_or_default().name;
        let bundle_report = hub.caches.reports.get(&key).unwrap_or_default();
        let states = STATES.map(|state| state.to_string());
        let states = states.each_ref().map(String::as_str);
        for deployment in hub.caches.deployments_of(&key) {
            let Some((cluster, report)) =
                cluster_of(&*deployment).and_then(|cluster| bundle_report.clusters.get_key_value(&cluster))
            else {
                continue;
            };
            let commit = deployment.labels().get(labels::COMMIT).map_or("", String::as_str);
            let location = [
                ("cluster_name", cluster.name.as_str()),
                ("cluster_namespace", &cluster.namespace),
                ("bundle", &key.name),
                ("bundle_namespace", &key.namespace),
            ];
            let labels = labels_of(
                &*deployment,
                &[&location[..], &[("repo", &repo), ("commit", commit), ("generation", &generation(&*deployment))]]
                    .concat(),
            );
            self.states("fleet_bundledeployment_state", &labels, &states, &report.state.to_string());
        }
    }
}

fn drifted(counts: ResourceCounts) -> i64 {
    counts.modified.saturating_add(counts.missing).saturating_add(counts.orphaned)
}
