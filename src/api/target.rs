//! The types that pick clusters.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Options, is_default};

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
    /// restrictions, the last entries are the targets, one for each restriction, and those before them are
    /// customizations. With five entries and two restrictions, the first three are customizations.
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
