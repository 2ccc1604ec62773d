//! BundleDeployment: what the controller asks of one agent, and that agent's report.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Adoption, AppliedObject, CheckRequest, CheckResult, ClusterChange, Condition, Dependency, HealthCheckExpr,
    KeptVolume, LastReady, ModifiedStatus, NonReadyStatus, Options, ReadBackStatus, Refused, ResourceCounts,
    ResourceKey, is_default,
};

/// What one cluster should run of one bundle. The controller writes it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "BundleDeployment", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "BundleDeploymentStatus", doc = "One Bundle on one cluster.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = ".status.display.state"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct BundleDeploymentSpec {
    /// The options of the newest revision.
    pub staged_options: Options,
    /// The newest revision, which the rollout may still be holding back.
    #[serde(rename = "stagedDeploymentID")]
    pub staged_deployment_id: String,
    /// The options of the revision to apply.
    pub options: Options,
    /// The revision to apply: the name of a Content, a hash of the options and, if there are any, a hash of
    /// the values, joined by colons.
    #[serde(rename = "deploymentID")]
    pub deployment_id: String,
    /// Bundles that must be deployed to the cluster first.
    pub depends_on: Vec<Dependency>,
    /// The Bundle or the Cluster is paused: the agent reports, but changes nothing.
    pub paused: bool,
    /// The Bundle's revision that promoted `deploymentID`.
    pub revision: String,
    /// The commit that brought `deploymentID`. The commit label has that of `stagedDeploymentID`.
    pub commit: String,
    /// Names the Secret with the templates from which the values of `deploymentID` were made, for a cluster that joins.
    pub templates: String,
    /// When the agent was first free to apply it.
    pub promoted_at: String,
    /// What a rollback returns to.
    pub last_ready: Option<LastReady>,
    /// `deploymentID` is a return to `lastReady`. The agent then prunes no volume claim and no CRD.
    pub rollback: bool,
    /// What a rollback keeps from the cluster.
    pub refused: Option<Refused>,
    /// Set if the newest revision came from the Cluster's labels or values.
    pub cluster_change: Option<ClusterChange>,
    /// The cluster has been Ready on `revision`, and has since got other values of its own or a new copy of a Secret.
    pub amended: bool,
    /// The revision that was current when the cluster joined. The gates of that revision do not wait for it.
    pub joined_during: String,
    /// When the hub read the Bundle's latest change for this cluster. A change from the Cluster does not count.
    pub revised_at: String,
    /// Its newest change includes one that no cluster of an earlier gate has got, so one cluster must go first.
    pub untried: bool,
    /// If the bundle has gates: the partition that the cluster was in when its newest change was staged.
    pub partition: String,
    /// Set while a removal waits for its turn in a rollout: when the hub learnt of it.
    pub removal_staged_at: String,
    /// The end of the window. The agent starts no change after it.
    pub not_after: String,
    /// When the window opens that a change is waiting for.
    pub scheduled_at: String,
    /// Asks the agent to remove the deployed objects. Deleting a BundleDeployment removes nothing.
    pub remove: bool,
    /// The removal runs none of a chart's delete hooks.
    pub skip_hooks: bool,
    /// Dates `deploymentID` and `remove`. The agent refuses a spec that is older than the last one it accepted.
    pub stamp: Stamp,
    /// The pending receivers: up to three bundles or folders that may take over objects from this one, and that
    /// the hub could not stage on the cluster yet. The agent deletes nothing while there are any.
    pub heirs: Vec<String>,
    /// The objects of other bundles, as `bundle/Kind/name`, that the newest revision replaces, perhaps under another name
    /// or namespace. The agent deletes none of them until it has applied that revision.
    pub moved_in: Vec<String>,
    /// When the hub read the state of the source that is staged here. While another deployment of that source has a
    /// later time, the agent deletes nothing, as an object may be on its way back.
    pub staged_at: String,
    /// Since when a removal has waited, or a spec that the agent refuses has waited for `tidegate approve`.
    pub held_at: String,
    /// The UIDs of the kept volumes that someone has approved the deletion of. The next revision clears the list.
    pub approved_volumes: Vec<String>,
    /// When a soak ended. The agent answers in `status.confirmation`.
    pub confirmation_request: String,
    /// The checks that the agent is to run. It answers in `status.checks`.
    pub checks: Vec<CheckRequest>,
    /// Set while the gates are loosened: the `healthCheckExprs` from before. An object must be healthy by these too.
    pub earlier_health_rules: Option<Vec<HealthCheckExpr>>,
    /// Counts `tidegate retry`. When it changes, the agent runs the Jobs and hooks again that have failed.
    pub attempt: u32,
    /// When `tidegate sync --bundle` was run. When it changes, the agent applies `deploymentID` again.
    pub reapply: String,
}

/// The age of a spec.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    /// When the hub learnt of the change that led to it, in UTC with milliseconds.
    pub time: String,
    /// Counts the specs that have the same time, as after a rollback.
    pub sequence: i64,
}

/// What the cluster runs. Its agent writes it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleDeploymentStatus {
    /// `Ready`, `Deployed`, `Monitored`, `Scheduled` and, while volumes are kept, `Warning`.
    pub conditions: Vec<Condition>,
    /// The revision that was last applied in full.
    #[serde(rename = "appliedDeploymentID")]
    pub applied_deployment_id: String,
    /// The commit that brought it.
    pub applied_commit: String,
    /// The latest revision that has been applied and healthy.
    #[serde(rename = "readyDeploymentID")]
    pub ready_deployment_id: String,
    /// The Helm release, as `namespace/name:revision`. Empty for a bundle that is not a chart.
    pub release: String,
    /// Every object is healthy.
    pub ready: bool,
    /// A Job or a hook has failed, which `tidegate retry` would run again.
    pub has_failed_job: bool,
    /// Set if an object has failed for good under this revision, so that no deadline need be waited out.
    pub final_failure: Option<FinalFailure>,
    /// Up to ten objects that count as healthy only by a guess. `healthCheckExprs` can say when they are.
    pub guessed_healthy: Vec<ResourceKey>,
    /// The results of `spec.checks`.
    pub checks: Vec<CheckResult>,
    /// Names a workload whose pods are not those of the revision: someone has deleted it, scaled it to zero or replaced
    /// its pod template. Or a Job that was deleted before it had succeeded. The cluster then passes no gate.
    pub overridden: String,
    /// No object has drifted.
    pub non_modified: bool,
    /// A revision is waiting for its window.
    pub scheduled: bool,
    /// When that window opens.
    pub scheduled_at: String,
    /// The `forceSyncGeneration` of the applied revision.
    pub sync_generation: Option<i64>,
    /// The generation for which `remove` has been carried out.
    pub removed_generation: Option<i64>,
    /// Up to ten objects that are not healthy.
    pub non_ready_status: Vec<NonReadyStatus>,
    /// Up to ten objects that have drifted.
    pub modified_status: Vec<ModifiedStatus>,
    /// One of those two lists was cut.
    pub incomplete_state: bool,
    /// Up to 50 objects that have left the bundle, and that stay until `tidegate approve --volumes`.
    pub kept_volumes: Vec<KeptVolume>,
    /// Up to 200 of the objects of a chart, which only the agent renders.
    pub resources: Vec<ResourceKey>,
    /// Up to 200 of the applied objects, with their generations. `resourceCounts.desiredReady` counts them all.
    pub applied_objects: Vec<AppliedObject>,
    /// Up to 200 objects that the applied revision lacks, and that stay because another bundle may take them over.
    pub leaving_objects: Vec<ResourceKey>,
    /// One entry for each of `readBack`. An object that has none has not been seen yet.
    pub read_back: Vec<ReadBackStatus>,
    /// Where on the member, and why, someone has suspended the deployment; or that Fleet's agent runs there.
    pub suspended: String,
    /// What taking over from Fleet would do, or has left.
    pub adoption: Option<Adoption>,
    /// The stamp of the last spec that the agent accepted, if it refuses the current one as older.
    pub later_stamp: Option<Stamp>,
    /// The answer to `spec.confirmationRequest`.
    pub confirmation: Option<Confirmation>,
    /// The objects, counted by state.
    pub resource_counts: ResourceCounts,
    /// Short texts for tables.
    pub display: BundleDeploymentDisplay,
}

/// The attempt in which an object has failed for good.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FinalFailure {
    /// The revision.
    #[serde(rename = "deploymentID")]
    pub deployment_id: String,
    /// The `spec.attempt`.
    #[schemars(range(max = u32::MAX))]
    pub attempt: u32,
}

/// An agent's word, from after the end of a soak, on how long its deployment has been healthy.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Confirmation {
    /// The request that it answers.
    pub request: String,
    /// For how long the agent had seen the revision applied and healthy, with no break and no restart of its own.
    pub ready_milliseconds: i64,
}

/// Short texts for tables.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleDeploymentDisplay {
    /// `True`, or the error that stopped the revision from being applied.
    pub deployed: String,
    /// `True`, or the error that stopped an object from being checked.
    pub monitored: String,
    /// The state at the agent's last report.
    pub state: String,
}
