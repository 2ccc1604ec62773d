//! The types that pick clusters and pace a rollout across them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Options, is_default};

/// Picks clusters. Every criterion that is set must hold; with none set, no cluster matches.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Matcher {
    /// A name for this entry, used in messages.
    pub name: String,
    /// The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
    pub cluster_name: String,
    /// Selects by the Cluster's labels. `{}` matches every cluster.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub cluster_selector: Option<LabelSelector>,
    /// The name of a ClusterGroup that the cluster is in.
    pub cluster_group: String,
    /// Selects by the labels of a ClusterGroup that the cluster is in.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub cluster_group_selector: Option<LabelSelector>,
}

/// Clusters, with the options that differ for them.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// The clusters.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub matcher: Matcher,
    /// The options to merge over the bundle's.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub options: Options,
    /// Leave these clusters out.
    pub do_not_deploy: bool,
    /// Marks an entry that comes from `targetCustomizations`. Where no entry is marked and there are
    /// restrictions, the customizations are the leading entries that outnumber the restrictions.
    pub customization: bool,
}

/// How many customizations apply to one cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CustomizationMode {
    /// The first that matches.
    #[default]
    FirstMatch,
    /// All that match, merged in order.
    AllMatches,
}

/// How fast a change spreads.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStrategy {
    /// How many clusters may be unavailable at once: a number or a percentage. Defaults to 100%.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub max_unavailable: Option<IntOrString>,
    /// How many partitions may be unavailable at once: a number or a percentage.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub max_unavailable_partitions: Option<IntOrString>,
    /// The size of automatic partitions: a number or a percentage.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub auto_partition_size: Option<IntOrString>,
    /// The number of clusters from which they are partitioned automatically.
    pub auto_partition_threshold: Option<i64>,
    /// How many deployments one pass may create.
    pub max_new: Option<i64>,
    /// Sets of clusters that get a change one after another.
    pub partitions: Vec<Partition>,
}

/// A set of clusters that get a change together.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    /// The clusters.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub matcher: Matcher,
    /// How many of them may be unavailable at once: a number or a percentage.
    #[schemars(extend("minimum" = 0, "maximum" = i32::MAX))]
    pub max_unavailable: Option<IntOrString>,
}

/// The fields of a BundleNamespaceMapping.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "BundleNamespaceMapping", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, no_spec, doc = "Lets Bundles of this namespace target the Clusters of other namespaces.")]
#[serde(rename_all = "camelCase")]
pub struct MappingFields {
    /// Selects Bundles in this namespace. Absent selects none, `{}` all.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub bundle_selector: Option<LabelSelector>,
    /// Selects the namespaces whose Clusters they may target. Absent selects none, `{}` all.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub namespace_selector: Option<LabelSelector>,
}
