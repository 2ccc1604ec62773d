//! Bundle: one folder of a repository, with the clusters that it is for.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Condition, CustomizationMode, Decryption, Matcher, Options, ResourceKey, RolloutStatus, RolloutStrategy, State,
    Summary, Target, is_default,
};

/// What to deploy, and where.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "Bundle", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "BundleStatus", doc = "Files to deploy, and the clusters to deploy them to.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.display.readyClusters"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = ".status.display.state"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct BundleSpec {
    /// The options for every cluster.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub options: Options,
    /// Stage changes, but let no cluster apply or remove anything.
    pub paused: bool,
    /// How fast a change spreads.
    pub rollout_strategy: RolloutStrategy,
    /// The bundle's files. If they are large or may hold a Secret, they are behind `valuesHash` or `contentsId` instead.
    pub resources: Vec<BundleResource>,
    /// The Content that holds the files in place of `resources`, when they are too large for a Secret.
    pub contents_id: String,
    /// Names the Secret that holds the files, Helm values and patches which were read from a repository.
    pub values_hash: String,
    /// The clusters to deploy to. The first entry that matches a cluster counts.
    pub targets: Vec<Target>,
    /// When there are any, a cluster must also match one of these.
    pub target_restrictions: Vec<Matcher>,
    /// Whether the first matching customization applies, or all of them.
    pub target_customization_mode: CustomizationMode,
    /// Bundles that must be deployed to a cluster before this one.
    pub depends_on: Vec<Dependency>,
    /// How its encrypted files are decrypted. A GitRepo sets it on the Bundles that have any.
    pub decryption: Option<Decryption>,
}

impl BundleSpec {
    /// The bundle's own options, and then those of each target.
    pub fn all_options(&mut self) -> impl Iterator<Item = &mut Options> {
        std::iter::once(&mut self.options).chain(self.targets.iter_mut().map(|target| &mut target.options))
    }
}

/// One file of a bundle.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleResource {
    /// The path within the bundle.
    pub name: String,
    /// The file's content.
    pub content: String,
    /// Empty for plain text, `base64` or `base64+gz`.
    pub encoding: String,
}

/// Bundles that must be deployed first.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// A Bundle's name.
    pub name: String,
    /// Selects Bundles by their labels.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub selector: Option<LabelSelector>,
    /// The states in which they count as deployed. Defaults to Ready alone.
    pub accepted_states: Vec<State>,
}

/// How far a Bundle has come on its clusters.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleStatus {
    /// `Ready`, `Reconciling`, `Stalled`, `Scheduled`, `Expedited` and `Warning`.
    pub conditions: Vec<Condition>,
    /// The targeted clusters, counted by state.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub summary: Summary,
    /// The deployments that the latest reconcile created.
    pub newly_created: i64,
    /// How many deployments one reconcile may create.
    pub max_new: i64,
    /// The clusters that were promoted to a revision and do not have it applied and healthy.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub unavailable: i64,
    /// The partitions with more unfinished clusters than they may have.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub unavailable_partitions: i64,
    /// How many clusters may be unavailable.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub max_unavailable: i64,
    /// How many partitions may be unavailable.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub max_unavailable_partitions: i64,
    /// The state of the current revision's rollout, and the history of revisions. Empty if the GitRepo has stages.
    pub rollout: RolloutStatus,
    /// The rollout in each stage, and on each pinned cluster.
    pub stages: Vec<StageRollout>,
    /// The clusters for which the hub cannot work out the newest revision.
    pub unrendered: ClusterSet,
    /// The clusters that are held back because their agents cannot read the newest revision.
    pub outdated_agents: OutdatedAgents,
    /// The deletions that wait for `tidegate approve`.
    pub held_removals: HeldRemovals,
    /// The state of each partition, up to 100.
    pub partitions: Vec<PartitionStatus>,
    /// Short texts for tables.
    pub display: BundleDisplay,
    /// The objects that the bundle deploys to any cluster, up to 1,000.
    pub resource_key: Vec<ResourceKey>,
    /// The generation that this status describes.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub observed_generation: i64,
}

/// Some of a Bundle's clusters, as the shorter of two lists: those clusters, or all the others.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSet {
    /// The set is all but `clusters`.
    pub all_but: bool,
    /// Up to 1,000, as `namespace/name`, sorted.
    pub clusters: Vec<String>,
}

impl ClusterSet {
    /// Whether a cluster, given as `namespace/name`, is in the set.
    pub fn has(&self, cluster: &str) -> bool {
        self.clusters.binary_search_by(|other| other.as_str().cmp(cluster)).is_ok() != self.all_but
    }
}

/// The clusters that are held back because their agents cannot read the newest revision.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutdatedAgents {
    /// The clusters.
    pub clusters: ClusterSet,
    /// The features that any of their agents lacks, such as `content/v2`, with commas between.
    pub missing_features: String,
}

/// The deletions that wait for `tidegate approve`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeldRemovals {
    /// How many clusters have one.
    pub count: i64,
    /// When the latest began to wait. The annotation `tidegate.io/removals-approved` approves all up to its value,
    /// which must be a time that has passed.
    pub latest: String,
    /// A value of that annotation that lay in the future when it was first read. It never approves anything.
    pub ignored_approval: String,
}

/// The state of one partition.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartitionStatus {
    /// The partition's name.
    pub name: String,
    /// The clusters in it.
    pub count: i64,
    /// How many of them may be unavailable.
    pub max_unavailable: i64,
    /// How many of them are unfinished.
    pub unavailable: i64,
    /// Its clusters, counted by state.
    pub summary: Summary,
}

/// Short texts for tables.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleDisplay {
    /// Ready and targeted clusters, as `2/3`.
    pub ready_clusters: String,
    /// The worst state of any cluster.
    pub state: String,
}

/// A Bundle's rollout within one stage, or on one pinned cluster. The fields mean what they do in the Bundle's status.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageRollout {
    /// The stage's name. For a pin, `pin.` and a hash of the cluster's name.
    pub name: String,
    /// The state of the current revision's rollout, and the history of revisions, with the fields of `status.rollout`.
    #[schemars(schema_with = "as_status_rollout")]
    pub rollout: RolloutStatus,
    /// The clusters for which the hub cannot work out the newest revision.
    pub unrendered: ClusterSet,
    /// The clusters that are held back because their agents cannot read the newest revision.
    pub outdated_agents: OutdatedAgents,
    /// The deletions that wait for `tidegate approve`.
    pub held_removals: HeldRemovals,
    /// A hash of the Bundle's spec in the commit that this describes.
    pub observed_spec: i64,
    /// How many of the stage's retries have been carried out.
    pub stage_retries: i64,
}

/// The schema is that of `status.rollout`. A second copy would make the CRD a third larger.
fn as_status_rollout(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
