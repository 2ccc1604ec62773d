//! Schedule: windows in which clusters may, or may not, be changed.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, Matcher, is_default};

/// A recurring window, and the clusters that it is for.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "Schedule", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "ScheduleStatus", doc = "A recurring window for changes to some Clusters, or a freeze.")]
#[kube(printcolumn(name = "Schedule", type_ = "string", json_path = ".spec.schedule"))]
#[kube(printcolumn(name = "Next", type_ = "string", json_path = ".status.nextStartTime"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleSpec {
    /// A cron line: five fields are crontab, six or seven are Quartz. A window opens at each tick.
    pub schedule: String,
    /// How long each window stays open. Defaults to `1h`.
    pub duration: String,
    /// The time zone, such as `Europe/Berlin`. Defaults to UTC.
    pub location: String,
    /// The window is a freeze: nothing changes in it, whatever other windows allow.
    pub deny: bool,
    /// The Clusters of this namespace that it is for.
    pub targets: ScheduleTargets,
}

/// The clusters of a Schedule.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleTargets {
    /// A cluster must match one of these.
    pub clusters: Vec<Matcher>,
}

/// The state of a Schedule.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleStatus {
    /// `Ready`, which is False for an invalid spec.
    pub conditions: Vec<Condition>,
    /// A window is open now.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub active: bool,
    /// When the next one opens.
    pub next_start_time: String,
    /// Up to 1,000 of the clusters that it is for.
    pub matching_clusters: Vec<String>,
    /// The generation that this status describes.
    pub observed_generation: i64,
}
