//! GitRepoRestriction and Policy: what the GitRepos and Bundles of one namespace may do.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The fields of a GitRepoRestriction. An empty list allows everything.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "GitRepoRestriction", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, no_spec, doc = "Restricts the GitRepos, HelmOps and Bundles of its namespace.")]
#[serde(rename_all = "camelCase")]
pub struct RestrictionFields {
    /// The service account of a GitRepo or Bundle that names none.
    pub default_service_account: String,
    /// The service accounts of which one must be used.
    pub allowed_service_accounts: Vec<String>,
    /// The git credentials of a GitRepo that names none.
    pub default_client_secret_name: String,
    /// The git credentials that a GitRepo may name.
    pub allowed_client_secret_names: Vec<String>,
    /// Regular expressions, one of which must match the whole URL of each repository, submodule, chart and redirect.
    pub allowed_repo_patterns: Vec<String>,
    /// The namespaces to one of which a GitRepo or Bundle must be confined.
    pub allowed_target_namespaces: Vec<String>,
    /// The labels that this namespace must have on the member.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub allowed_target_namespace_selector: Option<LabelSelector>,
}

/// The fields of a Policy. An empty list allows everything, except under `requireServiceAccount`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "Policy", plural = "policies", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, no_spec, doc = "Restricts the GitRepos, HelmOps and Bundles of its namespace.")]
#[serde(rename_all = "camelCase")]
pub struct PolicyFields {
    /// Every bundle must be deployed as a service account. With no `allowedServiceAccounts`, only the default is allowed.
    pub require_service_account: bool,
    /// The service accounts of which one must be used.
    pub allowed_service_accounts: Vec<String>,
    /// With `requireServiceAccount`, a bundle's namespace is created only if this is set.
    pub allow_namespace_creation: bool,
    /// The rules for GitRepos.
    pub git_repo: GitRepoPolicy,
    /// The rules for HelmOps.
    pub helm_op: HelmOpPolicy,
}

/// The rules for GitRepos.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitRepoPolicy {
    /// The service account of a GitRepo or Bundle that names none.
    pub default_service_account: String,
    /// The git credentials of a GitRepo that names none.
    pub default_client_secret_name: String,
    /// The git credentials that a GitRepo may name.
    pub allowed_client_secret_names: Vec<String>,
    /// Regular expressions, one of which must match the whole URL of each repository, submodule, chart and redirect.
    pub allowed_repo_patterns: Vec<String>,
    /// A repository may not choose its own clusters with `overrideTargets`.
    pub forbid_override_targets: bool,
    /// Every GitRepo must set `verify`, and so deploy only signed commits.
    pub require_verify: bool,
}

/// The rules for HelmOps.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmOpPolicy {
    /// The service account of a HelmOp that names none. Defaults to that for GitRepos.
    pub default_service_account: String,
    /// The credentials of a HelmOp that names none.
    pub default_helm_secret_name: String,
    /// The credentials that a HelmOp may name.
    pub allowed_helm_secret_names: Vec<String>,
    /// As `allowedRepoPatterns`, which holds for HelmOps if this is unset.
    pub allowed_helm_repo_patterns: Vec<String>,
    /// Regular expressions, one of which must match the whole name of each chart.
    pub allowed_chart_patterns: Vec<String>,
}
