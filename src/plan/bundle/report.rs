//! The state of one Bundle on each of its clusters. Every summary is computed from these, so no two can disagree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, CheckResult};
use tidegate_model::Key;
use tidegate_model::status::{Notice, Report};

use crate::rollout::Evidence;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BundleReport {
    /// The version of the Bundle that this describes.
    pub version: Version,
    pub labels: BTreeMap<String, String>,
    pub repo: Option<Key>,
    /// Why the Bundle is Stalled.
    pub problem: Option<Notice>,
    /// Every cluster that the Bundle targets has an entry in `clusters`.
    pub is_complete: bool,
    pub warnings: Vec<Notice>,
    pub clusters: BTreeMap<Key, Report>,
    /// By name, the stages that have a commit assigned.
    pub stages: BTreeMap<String, Arc<StageReport>>,
}

/// The annotation that a Bundle has, in memory only, when it is the one of a stage's commit: that stage's version.
pub const STAGE_VERSION: &str = "tidegate.io/stage-version";

impl BundleReport {
    /// Whether it was made from this very spec, or for this very assignment of a stage.
    pub fn describes(&self, bundle: &Bundle) -> bool {
        match bundle.annotations().get(STAGE_VERSION) {
            Some(version) => self.stages.values().any(|stage| stage.version == *version && stage.is_planned),
            None => self.version == Version::of(bundle),
        }
    }
}

/// One Bundle in one stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StageReport {
    /// Changes with the stage's commit and with its clusters.
    pub version: String,
    /// Unless it is, the Bundle is only rendered so far, and waits for the others of its commit.
    pub is_planned: bool,
    /// The clusters on which an error or an old agent keeps it from being staged.
    pub unstaged: BTreeSet<Key>,
    /// Why its rollout has stopped.
    pub halted: Option<String>,
    /// It has `onFailure: Rollback`.
    pub rolls_back: bool,
    /// One of its partitions is soaking.
    pub is_soaking: bool,
    /// One of its partitions has soaked, and its checks have answered with no pass.
    pub awaits_checks: bool,
    pub standings: Vec<(Key, Standing)>,
    /// The results for the clusters whose stage's checks it carries.
    pub checks: Vec<(Key, Vec<CheckResult>)>,
}

/// How far one deployment has come with its stage's commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It has no evidence while its agent's word on a soak is missing.
    Ready(Option<Evidence>),
    /// It is applying a change that came from its Cluster, or it has just joined.
    Amending,
    /// It waits for something that takes no person: a window, or a partition's soak.
    Queued,
    /// It waits for a person, or for another cluster or bundle.
    Blocked,
    /// The rollout goes on without the cluster, which is offline or has an old agent.
    Skipped,
    /// It has been Ready on the commit, and no longer is.
    Unhealthy,
    Applying {
        deadline: Timestamp,
    },
    Unrendered,
}

/// Identifies one spec of one object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub uid: String,
    pub generation: i64,
}

impl Version {
    pub fn of(object: &impl kube::Resource) -> Self {
        Self::of_meta(object.meta())
    }

    pub fn of_meta(meta: &kube::api::ObjectMeta) -> Self {
        Self { uid: meta.uid.clone().unwrap_or_default(), generation: meta.generation.unwrap_or_default() }
    }
}
