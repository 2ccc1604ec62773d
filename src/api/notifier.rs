//! Notifier: where to tell people what happens in a namespace.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AuditEntry, Condition, is_default};

/// A receiver, and what it is told.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tidegate.io", version = "v1alpha1", kind = "Notifier", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(namespaced, status = "NotifierStatus", doc = "Sends messages or commit statuses about its namespace.")]
#[kube(printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
pub struct NotifierSpec {
    /// The kind of receiver. Defaults to `webhook`.
    #[serde(rename = "type")]
    pub type_: Option<NotifierType>,
    /// A Secret of this namespace with the key `address`, and optionally `token`, `ca.crt`, `username` and `password`, or `channel`.
    pub secret_name: String,
    /// The events to send. Defaults to all. A commit status takes none.
    pub events: Vec<EventType>,
    /// Only the GitRepos, HelmOps and Clusters that have these labels. A Bundle with neither source goes by its own.
    pub selector: Option<LabelSelector>,
}

/// A kind of receiver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NotifierType {
    /// A CloudEvent, to any server.
    #[default]
    Webhook,
    /// A message in Slack.
    Slack,
    /// A card in Microsoft Teams.
    Teams,
    /// An alert in Prometheus' Alertmanager.
    Alertmanager,
    /// A commit status on GitHub.
    Github,
    /// A commit status on GitLab.
    Gitlab,
    /// A commit status on Gitea or Forgejo.
    Gitea,
    /// A build status on Bitbucket Cloud or Data Center.
    Bitbucket,
    /// A commit status on Azure DevOps.
    Azuredevops,
}

impl NotifierType {
    /// Whether it is a git host, which gets commit statuses in the place of messages.
    pub fn is_git_host(self) -> bool {
        !matches!(self, Self::Webhook | Self::Slack | Self::Teams | Self::Alertmanager)
    }
}

/// What has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum EventType {
    /// A commit has begun to change clusters.
    RolloutStarted,
    /// It is Ready on them.
    RolloutSucceeded,
    /// It has halted, cannot be rendered, or fails on clusters.
    RolloutFailed,
    /// Clusters go back to what they ran before.
    RolledBack,
    /// A gate or a stage waits for a person.
    ApprovalNeeded,
    /// A removal waits for a person.
    RemovalHeld,
    /// A source is refused, or cannot be fetched, verified or read.
    SourceFailed,
    /// Someone has changed or deleted objects on clusters.
    Drifted,
    /// Clusters no longer check in.
    ClusterOffline,
    /// They do again.
    ClusterOnline,
    /// A failure or a drift has ended.
    Recovered,
    /// Someone has approved, promoted, paused, pinned, retried or rolled back something.
    Audit,
    /// Someone has run `tidegate notify test`.
    Test,
}

/// The state of a Notifier. It is also its memory, so a restart neither loses nor repeats a message.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotifierStatus {
    /// `Ready`, which is False while the spec or the Secret is invalid, or the receiver fails.
    pub conditions: Vec<Condition>,
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// The type that `queue` and `reported` are for.
    pub observed_type: Option<NotifierType>,
    /// The `resourceVersion` of the Secret that `retryAfter` is for.
    pub observed_secret_version: String,
    /// For a git host: a hash of the server that has the statuses in `reported`.
    pub observed_server: String,
    /// How many messages the receiver has taken.
    pub delivered: i64,
    /// When it last took one.
    pub last_delivery: String,
    /// How many were given up, as the queue was full or the receiver refused them for a day.
    pub dropped: i64,
    /// The end of the pause that the receiver has asked for.
    pub retry_after: String,
    /// The annotation `tidegate.io/test` that was answered last.
    pub tested: String,
    /// Why that test failed.
    pub test_error: String,
    /// The messages that wait, oldest first.
    pub queue: Vec<Notification>,
    /// For Alertmanager: the alerts that fire, with the fields of `queue`.
    #[schemars(schema_with = "as_queue")]
    pub firing: Vec<Notification>,
    /// What was reported last on each topic.
    pub reported: Vec<Reported>,
    /// How many messages were made.
    pub sequence: i64,
    /// The `sequence` of the last entry of the audit trail that was looked at.
    pub audit_sequence: i64,
}

fn as_queue(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

/// One message, or one commit status.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// The same in each attempt to deliver it.
    pub id: String,
    /// What has happened. Unset for a commit status.
    pub event: Option<EventType>,
    /// When it was made.
    pub time: String,
    /// The GitRepos that it is about. A HelmOp has `helmop.` before its name.
    pub git_repos: Vec<String>,
    /// The stage.
    pub stage: String,
    /// The commit.
    pub commit: String,
    /// The first line of its message, or the version of a chart or an artifact.
    pub commit_message: String,
    /// Up to 100 Bundles.
    pub bundles: Vec<String>,
    /// Up to 500 clusters.
    pub clusters: Vec<String>,
    /// How many clusters it is about.
    pub cluster_count: i64,
    /// Out of how many.
    pub total_clusters: i64,
    /// For a person.
    pub message: String,
    /// What to run next.
    pub command: String,
    /// For the event `Audit`: the entry.
    pub audit: Option<AuditEntry>,
    /// For a commit status: the state.
    pub state: Option<CommitState>,
    /// For a commit status: the repository's path on its host.
    pub repository: String,
    /// For Alertmanager: the alert has ended.
    pub resolved: bool,
    /// When the receiver first refused this very message. Later ones do not wait for it.
    pub refused_at: String,
}

/// How far a commit has come in one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CommitState {
    /// It is on its way.
    Pending,
    /// It has been Ready, and has passed the gates.
    Succeeded,
    /// It has failed, or was rolled back.
    Failed,
    /// A later commit came first.
    Superseded,
}

/// What was reported last on one topic.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reported {
    /// The source, or empty for a Cluster.
    pub source: String,
    /// Such as the rollout in one stage.
    pub topic: String,
    /// Another value is another occurrence.
    pub value: String,
    /// A higher one is reported again.
    pub level: i64,
    /// How often this value was reported again.
    pub repeats: i64,
    /// For a problem that has not ended: the ID of its message.
    pub open: String,
    /// For a commit status: the repository's path on its host.
    pub repository: String,
}
