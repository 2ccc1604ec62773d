//! ClusterRegistrationToken and ClusterRegistration: how clusters enrol themselves.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, is_default};

/// How long a token lasts, and which Clusters it may create.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "ClusterRegistrationToken", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "ClusterRegistrationTokenStatus", doc = "Lets clusters enrol themselves in its namespace.")]
#[kube(printcolumn(name = "Secret", type_ = "string", json_path = ".status.secretName"))]
#[kube(printcolumn(name = "Enrolled", type_ = "integer", json_path = ".status.enrolledClusters"))]
#[kube(printcolumn(name = "Expires", type_ = "string", json_path = ".status.expires"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[serde(rename_all = "camelCase")]
pub struct ClusterRegistrationTokenSpec {
    /// How long after its creation the token is deleted, such as `240h`. Defaults to `24h`.
    pub ttl: String,
    /// How many Clusters it may create in all, even if some are deleted again. Defaults to 1.
    #[schemars(range(min = 0))]
    pub max_clusters: Option<i64>,
    /// Labels that every Cluster gets.
    pub cluster_labels: BTreeMap<String, String>,
    /// The labels that an agent may ask for, each with a regular expression for its whole value.
    pub allowed_labels: BTreeMap<String, String>,
    /// A regular expression for the whole of the names that an agent may ask for. Unset, the hub picks the name.
    pub allowed_name_pattern: String,
}

/// Where a token is, until when, and how much of it is used.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterRegistrationTokenStatus {
    /// `Ready`.
    pub conditions: Vec<Condition>,
    /// How many Clusters it has admitted, which `maxClusters` limits.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub enrolled_clusters: i64,
    /// When the token ends.
    pub expires: String,
    /// The Secret beside it. `values` is for the agent's chart, and `kubeconfig` for `--bootstrap-kubeconfig`.
    pub secret_name: String,
    /// The generation that this status describes.
    pub observed_generation: i64,
}

/// What an agent asks for. Only agents write it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "ClusterRegistration", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "ClusterRegistrationStatus", doc = "An agent's request to enrol with a token.")]
#[kube(printcolumn(name = "Cluster", type_ = "string", json_path = ".status.clusterName"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.refusal"))]
#[serde(rename_all = "camelCase")]
pub struct ClusterRegistrationSpec {
    /// Names the member. The Cluster's name is made from it, unless one is asked for.
    #[serde(rename = "clientID")]
    pub client_id: String,
    /// A secret of the agent's. Only a request with the same one gets into the same Cluster again.
    pub client_random: String,
    /// The name that is asked for.
    pub cluster_name: String,
    /// The labels that are asked for.
    pub cluster_labels: BTreeMap<String, String>,
}

/// The hub's answer.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterRegistrationStatus {
    /// The Cluster.
    pub cluster_name: String,
    /// The Secret of the request's name holds a bootstrap kubeconfig for it.
    pub granted: bool,
    /// Why the request is refused.
    pub refusal: String,
}
