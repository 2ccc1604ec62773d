//! Cluster and ClusterGroup: the members of the fleet.

use k8s_openapi::api::core::v1::{Affinity, EnvVar, LocalObjectReference, ResourceRequirements, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyMap, Condition, KeptVolume, ResourceCounts, Summary, is_default};

/// The settings of one member.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "Cluster", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "ClusterStatus", doc = "A member cluster. Bundles target it by its name and labels.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.display.readyBundles"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = ".status.display.state"))]
#[kube(printcolumn(name = "Last-Seen", type_ = "string", json_path = ".status.agent.lastSeen"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Agent", type_ = "string", priority = 1, json_path = ".status.agent.version"))]
#[kube(printcolumn(
    name = "Kubernetes",
    type_ = "string",
    priority = 1,
    json_path = ".status.agent.kubernetesVersion"
))]
#[serde(rename_all = "camelCase")]
pub struct ClusterSpec {
    /// Let this cluster apply or remove nothing.
    pub paused: bool,
    /// A cron line at whose ticks this cluster's windows open. It wins over a bundle's.
    pub schedule: String,
    /// How long each window stays open. It wins over a bundle's.
    pub schedule_window: String,
    /// The time zone of the windows. It wins over a bundle's.
    pub schedule_time_zone: String,
    /// Values that templates see as `.ClusterValues`.
    pub template_values: AnyMap,
    /// Has no effect: an identity that an agent claims would let a token take this Cluster over.
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// A Secret with a kubeconfig through which the hub installs the agent.
    pub kube_config_secret: String,
    /// The namespace of that Secret.
    pub kube_config_secret_namespace: String,
    /// Change this number to install the agent again.
    pub redeploy_agent_generation: i64,
    /// The namespace to install the agent in.
    pub agent_namespace: String,
    /// Environment variables for the agent's pod.
    pub agent_env_vars: Vec<EnvVar>,
    /// Tolerations for the agent's pod.
    pub agent_tolerations: Vec<Toleration>,
    /// The affinity of the agent's pod.
    pub agent_affinity: Option<Affinity>,
    /// Requests and limits for the agent's pod.
    pub agent_resources: Option<ResourceRequirements>,
    /// Secrets for pulling the agent's image.
    pub agent_pull_secrets: Vec<LocalObjectReference>,
    /// A priority class and a disruption budget for the agent's pod.
    pub agent_scheduling_customization: AgentScheduling,
    /// Run the agent's pod on the host's network.
    pub host_network: Option<bool>,
    /// The registry to pull the agent's image from.
    #[serde(rename = "privateRepoURL")]
    pub private_repo_url: String,
}

/// A priority class and a disruption budget for the agent's pod.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentScheduling {
    /// The priority class to create.
    pub priority_class: Option<AgentPriorityClass>,
    /// The disruption budget to create.
    pub pod_disruption_budget: Option<AgentDisruptionBudget>,
}

/// A priority class for the agent's pod.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentPriorityClass {
    /// The priority.
    pub value: i64,
    /// `PreemptLowerPriority` or `Never`.
    pub preemption_policy: String,
}

/// A disruption budget for the agent's pod.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentDisruptionBudget {
    /// How many pods must stay.
    pub min_available: String,
    /// How many pods may go.
    pub max_unavailable: String,
}

/// What runs on one member.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// `Ready`, `Reconciling`, `Stalled`, `Warning`, `Processed` and `Imported`.
    pub conditions: Vec<Condition>,
    /// The namespace on the hub that holds this cluster's deployments.
    pub namespace: String,
    /// Its deployments, counted by state.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub summary: Summary,
    /// Their objects, counted by state.
    pub resource_counts: ResourceCounts,
    /// The GitRepos whose deployments here are all Ready.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub ready_git_repos: i64,
    /// The GitRepos with a deployment here.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub desired_ready_git_repos: i64,
    /// It has windows, of its own or from a Schedule.
    pub scheduled: bool,
    /// Those windows allow changes now.
    pub active_schedule: bool,
    /// A hash of the settings with which the hub last installed the agent.
    pub agent_install: String,
    /// Up to 20 deployments that the member still runs, and that no Bundle on the hub accounts for.
    pub orphans: Vec<String>,
    /// Up to 50 objects of those orphans that only `tidegate cluster remove-orphan --volumes` deletes.
    pub kept_volumes: Vec<KeptVolume>,
    /// Up to 20 Helm releases that Fleet made on the member and that no bundle claims, as `namespace/name`.
    pub unclaimed: Vec<String>,
    /// The agent's check-ins.
    pub agent: AgentStatus,
    /// Short texts for tables.
    pub display: ClusterDisplay,
    /// The generation that this status describes.
    pub observed_generation: i64,
}

/// The agent's check-ins.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    /// When the agent checked in, by the hub's clock. It may trail the latest check-in by five intervals.
    pub last_seen: String,
    /// It has missed three check-ins, or has never made one.
    pub offline: bool,
    /// The namespace on the member in which the agent keeps its state.
    pub namespace: String,
    /// The agent's version.
    pub version: String,
    /// The formats that the agent reads, with commas between.
    pub features: String,
    /// The member's version of Kubernetes.
    pub kubernetes_version: String,
    /// The public half of the agent's own age key. A file that is encrypted for it alone opens on no other cluster.
    pub age_recipient: String,
}

/// Short texts for tables.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterDisplay {
    /// Ready and wanted deployments, as `2/3`.
    pub ready_bundles: String,
    /// `WaitCheckIn`, `Offline`, `Stalled`, or the worst state of any deployment.
    pub state: String,
}

/// Which clusters are in a group.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "ClusterGroup", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "ClusterGroupStatus", doc = "A named set of the Clusters of its namespace.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.display.readyClusters"))]
#[kube(printcolumn(name = "Bundles", type_ = "string", json_path = ".status.display.readyBundles"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = ".status.display.state"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct ClusterGroupSpec {
    /// Selects Clusters by their labels. Absent selects none, `{}` all.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub selector: Option<LabelSelector>,
    /// How many of its clusters may be changing or down at once, across all bundles: a number or a percentage.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub max_disrupted: Option<IntOrString>,
}

/// What runs on the clusters of a group.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGroupStatus {
    /// `Ready`, `Reconciling`, `Stalled` and `Processed`.
    pub conditions: Vec<Condition>,
    /// The clusters in the group.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub cluster_count: i64,
    /// Those that are not Ready.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub non_ready_cluster_count: i64,
    /// The names of the first ten of those.
    pub non_ready_clusters: Vec<String>,
    /// The deployments of all its clusters, counted by state.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub summary: Summary,
    /// Their objects, counted by state.
    pub resource_counts: ResourceCounts,
    /// Short texts for tables.
    pub display: ClusterGroupDisplay,
    /// The generation that this status describes.
    pub observed_generation: i64,
}

/// Short texts for tables.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGroupDisplay {
    /// Ready and all clusters, then the names of those not Ready, as `3/5 (a,b)`.
    pub ready_clusters: String,
    /// Ready and wanted deployments, as `2/3`.
    pub ready_bundles: String,
    /// `WaitCheckIn`, `Offline`, `Stalled`, `NoClusters`, or the worst state of any deployment.
    pub state: String,
}
