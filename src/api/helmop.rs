//! HelmOp: one chart from a chart repository or a registry, and the clusters that it is for.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BundleSpec, SourceStatus, Stage, is_default};

/// Which chart to deploy, and where.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "HelmOp", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "SourceStatus", doc = "A Helm chart that becomes a Bundle, with no git repository.")]
#[kube(printcolumn(name = "Repo", type_ = "string", json_path = ".spec.helm.repo"))]
#[kube(printcolumn(name = "Chart", type_ = "string", json_path = ".spec.helm.chart"))]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".status.version"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.display.readyBundleDeployments"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = ".status.display.state"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct HelmOpSpec {
    /// The spec of its Bundle.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub bundle: BundleSpec,
    /// The labels of its Bundle.
    pub labels: BTreeMap<String, String>,
    /// Sets of clusters that each run one version with its values, and take it from the one before.
    pub stages: Vec<Stage>,
    /// The time between looks for a newer version in the range, such as `5m`. Unset, only `tidegate sync` looks.
    pub polling_interval: String,
    /// The Secret with the credentials for the chart's server.
    pub helm_secret_name: String,
    /// Do not verify that server's certificate.
    #[serde(rename = "insecureSkipTLSVerify")]
    pub insecure_skip_tls_verify: bool,
}
