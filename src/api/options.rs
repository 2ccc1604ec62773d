//! The options that say how a bundle is deployed. A bundle sets them, and a target can override them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyMap, AnyValue, ReadBack, ResourceKey, is_default};

/// How a bundle is deployed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The namespace for objects that name none. Defaults to `default`.
    pub default_namespace: String,
    /// The namespace for all objects. Cluster-scoped objects are then refused.
    pub namespace: String,
    /// Whether the agent creates the bundle's namespace. Defaults to true.
    pub create_namespace: Option<bool>,
    /// Labels to put on the bundle's namespace.
    pub namespace_labels: BTreeMap<String, String>,
    /// Annotations to put on the bundle's namespace.
    pub namespace_annotations: BTreeMap<String, String>,
    /// The service account on the member to deploy as.
    pub service_account: String,
    /// The namespaces outside which a chart may read and write nothing. Only a GitRepoRestriction sets it.
    pub allowed_target_namespaces: Vec<String>,
    /// The labels that the bundle's namespace must have on the member. A GitRepoRestriction sets it.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub allowed_target_namespace_selector: Option<LabelSelector>,
    /// Change this number to deploy again with nothing else changed. In `fleet.yaml` it counts only in a customization.
    pub force_sync_generation: i64,
    /// Leave the objects on the member when the bundle is removed from it.
    pub keep_resources: Option<bool>,
    /// Delete the bundle's namespace with it, if an agent created it and no other bundle uses it.
    pub delete_namespace: Option<bool>,
    /// Let pruning and removal delete CRDs, and with them all their objects.
    #[serde(rename = "deleteCRDResources")]
    pub delete_crd_resources: Option<bool>,
    /// Let pruning and removal delete bound claims and volumes with no approval, as for a cache or a test cluster.
    pub delete_volumes: Option<bool>,
    /// Let a render with no objects prune everything that is deployed.
    pub allow_empty: Option<bool>,
    /// Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion.
    pub argo_annotations: Option<bool>,
    /// Options for raw YAML.
    pub yaml: YamlOptions,
    /// Options for a kustomization.
    pub kustomize: KustomizeOptions,
    /// Options for a Helm chart.
    pub helm: HelmOptions,
    /// JSON patches on the rendered objects, for every style of bundle. Their values may be templates.
    pub patches: Vec<ObjectPatch>,
    /// What does not count as drift.
    pub diff: DiffOptions,
    /// Whether and how drift is undone.
    pub correct_drift: Option<CorrectDrift>,
    /// What does not count for readiness.
    pub ignore: IgnoreOptions,
    /// When the objects of some kinds are healthy, in place of what Tidegate would go by.
    pub health_check_exprs: Vec<HealthCheckExpr>,
    /// Objects on the member to mirror into the status of the deployment.
    pub read_back: Vec<ReadBack>,
    /// Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
    pub downstream_resources: Vec<DownstreamResource>,
    /// A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick.
    pub schedule: String,
    /// How long each window of `schedule` stays open. Defaults to `1h`.
    pub schedule_window: String,
    /// The time zone of `schedule`, such as `Europe/Berlin`. It may be a template. Defaults to UTC.
    pub schedule_time_zone: String,
}

/// Options for raw YAML.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct YamlOptions {
    /// Folders under `overlays/` that replace or patch the bundle's files, in this order.
    pub overlays: Vec<String>,
}

/// Options for a kustomization.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizeOptions {
    /// The folder that holds the kustomization. Defaults to the bundle's own.
    pub dir: String,
}

/// Options for a Helm chart.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmOptions {
    /// A folder, a URL, or the name of a chart in `repo`.
    pub chart: String,
    /// The URL of a chart repository.
    pub repo: String,
    /// The chart's version, or a range.
    pub version: String,
    /// The name of the release. Defaults to one made from the Bundle's name.
    pub release_name: String,
    /// How long Helm waits for the release to be ready, at most 3600. Unset, it waits only for hooks, 300 for each.
    pub timeout_seconds: i64,
    /// Values for the chart.
    pub values: AnyMap,
    /// Files whose values are merged over `values`, in this order.
    pub values_files: Vec<String>,
    /// ConfigMaps and Secrets on the member whose values are merged over all others.
    pub values_from: Vec<ValuesFrom>,
    /// Deploy again when a source in `valuesFrom` changes. That bypasses the rollout, so it is only reported otherwise.
    pub redeploy_on_values_change: Option<bool>,
    /// Top-level values given as templates that yield YAML.
    pub template_values: BTreeMap<String, String>,
    /// Delete and create anew an object whose immutable field changes, unless it holds data. For every style of bundle.
    pub force: Option<bool>,
    /// Adopt objects that exist already and that no bundle owns. For every style of bundle.
    pub take_ownership: Option<bool>,
    /// How many revisions of the release are kept. Defaults to 2.
    pub max_history: i64,
    /// Undo a failed install or upgrade.
    pub atomic: Option<bool>,
    /// Also wait for Jobs to finish, within `timeoutSeconds`.
    pub wait_for_jobs: Option<bool>,
    /// Do not evaluate `${ }` in the values, and ignore `templateValues`.
    pub disable_pre_process: Option<bool>,
    /// Do not let the chart's templates look up host names.
    #[serde(rename = "disableDNS")]
    pub disable_dns: Option<bool>,
    /// Do not check the values against the chart's schema.
    pub skip_schema_validation: Option<bool>,
    /// Do not download the chart's dependencies.
    pub disable_dependency_update: Option<bool>,
}

/// A source of Helm values on the member.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesFrom {
    /// A key of a ConfigMap.
    pub config_map_key_ref: Option<KeyRef>,
    /// A key of a Secret.
    pub secret_key_ref: Option<KeyRef>,
}

/// One key of a ConfigMap or Secret.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyRef {
    /// The object's name.
    pub name: String,
    /// The object's namespace. Defaults to the release's.
    pub namespace: String,
    /// The key. Defaults to `values.yaml`.
    pub key: String,
}

/// What does not count as drift.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffOptions {
    /// Changes made to both the wanted and the live object before they are compared.
    pub compare_patches: Vec<ComparePatch>,
}

/// Exempts parts of some objects from drift. A criterion that is absent matches any object.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparePatch {
    /// The objects' API version. Only its group is compared.
    pub api_version: String,
    /// The objects' kind.
    pub kind: String,
    /// The objects' namespace.
    pub namespace: String,
    /// The objects' name, or a regular expression for the whole name.
    pub name: String,
    /// JSON Patch operations. One that does not apply is skipped.
    pub operations: Vec<Operation>,
    /// JSON Pointers to fields that are not compared.
    pub json_pointers: Vec<String>,
}

/// One operation of a comparePatch.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    /// `remove`, `replace` or `add`; or `ignore`, which exempts the whole object.
    pub op: String,
    /// A JSON Pointer.
    pub path: String,
    /// The value for `replace` and `add`.
    pub value: AnyValue,
}

/// Changes some of the rendered objects.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectPatch {
    /// The objects. A criterion that is absent matches any, and at least one object must match.
    pub target: ResourceKey,
    /// JSON Patch operations.
    pub operations: Vec<PatchOperation>,
}

/// One operation of a patch.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PatchOperation {
    /// `add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`.
    pub op: String,
    /// A JSON Pointer.
    pub path: String,
    /// The JSON Pointer to the source of `move` and `copy`.
    pub from: String,
    /// The value, which may be a `${ }` template.
    pub value: AnyValue,
}

/// Whether and how drift is undone.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CorrectDrift {
    /// Undo drift.
    pub enabled: bool,
    /// Where an immutable field has drifted, delete the object and create it anew, unless it holds data.
    pub force: bool,
    /// Has no effect, as a correction makes no Helm revision.
    pub keep_fail_history: bool,
}

/// What does not count for readiness.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IgnoreOptions {
    /// A status condition is left out when it has every key and value of one of these maps.
    pub conditions: Vec<BTreeMap<String, String>>,
}

/// Judges the objects of one kind, in CEL. The variables are an object's top-level fields, such as `status`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheckExpr {
    /// The objects' API version. Only its group is compared.
    pub api_version: String,
    /// The objects' kind. With none, the rule is for each kind of the group that has no rule of its own.
    pub kind: String,
    /// True while an object is on its way. It is evaluated first.
    pub in_progress: String,
    /// True if it has failed for good. It is evaluated second.
    pub failed: String,
    /// True once it is healthy. It is required.
    pub current: String,
}

impl HealthCheckExpr {
    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        match self.api_version.split_once('/') {
            Some((group, _)) => group,
            None if self.api_version == "v1" => "",
            None => &self.api_version,
        }
    }
}

/// An object to copy from the Bundle's namespace to the member.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DownstreamResource {
    /// `Secret` or `ConfigMap`.
    pub kind: String,
    /// The object's name. It may be a `${ }` template.
    pub name: String,
    /// The name of the original on the hub, if it is another. With a `${ }` template, each cluster gets its own.
    pub from: String,
    /// When the data changes, restart the bundle's workloads that read the copy.
    pub restart: bool,
}

impl Options {
    /// Whether a GitRepoRestriction confines the bundle to some namespaces.
    pub fn is_confined(&self) -> bool {
        !self.allowed_target_namespaces.is_empty() || self.allowed_target_namespace_selector.is_some()
    }

    /// Whether `downstreamResources` copies this object from the hub.
    pub fn copies(&self, kind: &str, name: &str) -> bool {
        self.downstream_resources.iter().any(|copy| copy.kind.eq_ignore_ascii_case(kind) && copy.name == name)
    }

    /// The namespace that objects get when they name none.
    pub fn target_namespace(&self) -> &str {
        [&self.namespace, &self.default_namespace]
            .into_iter()
            .find(|name| !name.is_empty())
            .map_or("default", |name| name)
    }
}
