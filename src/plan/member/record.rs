//! What the member remembers of one deployment, in the form that is stored in a Secret there.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_api::{Options, ResourceKey, Stamp};
use tidegate_model::base::limits;
use tidegate_model::base::object::{ObjectId, items, text};
use tidegate_model::manifest::chart::release_name;
use tidegate_model::stored::versioned;

use super::progress::{PastRevisions, Progress, Requests};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The revision that was last applied in full.
    pub applied: Option<Revision>,
    /// Another revision has been started since, so the cluster may hold parts of both.
    pub unfinished: bool,
    /// Every object that we may have written and still own, sorted by ID. An object is listed before it is written.
    pub inventory: Vec<Item>,
    /// The Helm releases that we may have written. A release, too, is listed before it is written.
    pub releases: Vec<Release>,
    /// The namespace that may carry this deployment's `namespaceLabels` and `namespaceAnnotations`, or empty.
    pub marked_namespace: String,
    #[serde(rename = "standing", skip_serializing_if = "Option::is_none")]
    pub accepted: Option<AcceptedSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted: Option<Adopted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Requests,
    #[serde(skip_serializing_if = "is_default")]
    pub past_revisions: PastRevisions,
    /// During a removal: the revision that was applied, if it has hooks that are to run afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removed: Option<Revision>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Record {
    pub fn applied_id(&self) -> Option<&str> {
        self.applied.as_ref().map(|revision| revision.id.as_str())
    }

    /// Whether this revision is applied, with no part of another beside it.
    pub fn is_at(&self, id: &str) -> bool {
        !self.unfinished && self.applied_id() == Some(id)
    }

    /// The applied revision, if this one is the same but for how its files are encrypted.
    pub fn same_in_plain_text(&self, id: &str, decrypted: Option<&Decrypted>) -> Option<&Revision> {
        let is_settled = !self.unfinished && self.progress.is_none() && decrypted.is_some();
        self.applied.as_ref().filter(|it| is_settled && it.id != id && it.decrypted.as_ref() == decrypted)
    }

    /// What remains after a removal: the volumes that were kept, and the options with which to delete them later.
    ///
    /// It has no stamp, so that the bundle can come back by any change, as it can when nothing remains.
    pub fn after_removal(kept: Vec<Item>, options: &Options) -> Self {
        let accepted = AcceptedSpec { options: options.clone(), is_idle: true, ..AcceptedSpec::default() };
        Self { accepted: (!kept.is_empty()).then_some(accepted), inventory: kept, ..Self::default() }
    }

    /// Whether it is empty, or all that remains after a removal.
    pub fn is_removed(&self) -> bool {
        self.applied.is_none() && self.accepted.as_ref().is_none_or(|accepted| accepted.uid.is_empty())
    }

    pub fn holds(&self, id: &ObjectId) -> bool {
        self.inventory.binary_search_by(|item| ObjectId::from(&item.key).cmp(id)).is_ok()
    }

    /// See [`Item::spared_keys`].
    pub fn spared_keys(&self, id: &ObjectId) -> Option<&[String]> {
        let index = self.inventory.binary_search_by(|item| ObjectId::from(&item.key).cmp(id)).ok()?;
        self.inventory[index].spared_keys.as_deref()
    }

    /// The run of that revision, if one has begun and has not ended.
    pub fn progress_of(&self, id: &str) -> Option<&Progress> {
        self.progress.as_ref().filter(|progress| progress.revision == id)
    }

    pub fn adoption_stage(&self) -> Option<AdoptionStage> {
        self.adopted.as_ref().map(|adopted| adopted.stage)
    }
}

impl versioned::Format for Record {
    const NEWEST: u32 = 3;

    fn lowest_version(&self) -> u32 {
        if self.applied.iter().chain(&self.removed).any(|revision| revision.decrypted.is_some()) {
            return 3;
        }
        let has_secrets = self.applied.as_ref().is_some_and(|applied| !applied.without_secrets.is_empty());
        let has_runs =
            has_secrets || self.progress.is_some() || self.removed.is_some() || !is_default(&self.past_revisions);
        if has_runs || !is_default(&self.requests) || self.inventory.iter().any(|item| item.wave != 0) { 2 } else { 1 }
    }
}

/// One object in the inventory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    #[serde(flatten)]
    pub key: ResourceKey,
    /// Empty until the object's write is known to have succeeded.
    pub uid: String,
    /// The object did not exist before this deployment.
    pub created: bool,
    /// It is a volume that was left behind when the bundle's namespace or release name changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stranded: bool,
    /// Later waves are deleted first.
    #[serde(skip_serializing_if = "is_default")]
    pub wave: i32,
    /// Its generation after our latest write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// For a ConfigMap or a Secret: the JSON Pointers to the keys that its manifest lacked when an agent first looked,
    /// as after an upgrade or an adoption. No correction removes those. An older agent may drop this safely.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spared_keys: Option<Vec<String>>,
    /// How a Job ended. It is stored because the Job itself may be cleaned up.
    #[serde(rename = "ending", skip_serializing_if = "Option::is_none")]
    pub job_state: Option<JobState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobState {
    Running,
    Complete,
    Failed(String),
    /// It was deleted before it finished.
    #[serde(rename = "Cut")]
    Deleted,
}

impl JobState {
    pub fn of(job: &Value) -> Self {
        let conditions = items(job, "/status/conditions");
        let find = |type_: &str| conditions.iter().find(|found| found["type"] == type_ && found["status"] == "True");
        match find("Failed") {
            Some(failed) => Self::Failed(limits::cut(text(failed, "/message"), limits::DETAIL_BYTES / 2)),
            None if find("Complete").is_some() => Self::Complete,
            None => Self::Running,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    pub id: String,
    pub options: Options,
    /// The hash of the applied objects, which names the Secrets that store them.
    pub sha256sum: String,
    /// The number of those Secrets.
    pub chunks: usize,
    /// `namespace/name:revision` for a chart, and otherwise empty.
    pub release: String,
    pub values_sources: Vec<ValuesSource>,
    /// If it has copies of Secrets, a hash of all else.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub without_secrets: String,
    /// The chart calls `lookup`, so any of its values may have come from a Secret.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub looks_up: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decrypted: Option<Decrypted>,
}

/// What is remembered of a revision that had encrypted files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Decrypted {
    /// The hash of the revision in plain text. It stays the same when a file is only encrypted again.
    pub hash: String,
    /// Plain text may be in objects that are not Secrets.
    pub is_beyond_secrets: bool,
}

/// One key of a ConfigMap or Secret that `valuesFrom` read, and a hash of what it held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValuesSource {
    pub object: ResourceKey,
    pub key: String,
    pub sha256sum: String,
}

/// The name of a Helm release.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

impl Release {
    pub fn of(deployment: &str, options: &Options) -> Self {
        Self { namespace: options.target_namespace().into(), name: release_name(deployment, options) }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The last deployment spec that the agent accepted. It applies while the hub is unreachable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AcceptedSpec {
    /// The UID of the BundleDeployment.
    pub uid: String,
    pub stamp: Stamp,
    pub options: Options,
    /// It is paused, to be removed, or an orphan, so no drift is corrected.
    pub is_idle: bool,
}

/// The deployment was taken over from Rancher Fleet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adopted {
    pub release: Release,
    /// The last revision that Fleet made of that release.
    pub number: u64,
    pub stage: AdoptionStage,
    /// Fleet ran it as its default service account, so it must never run with the agent's own rights.
    pub needs_account: bool,
    /// The objects that Fleet's release had and our first revision lacks.
    pub unclaimed: Vec<ResourceKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AdoptionStage {
    Begun,
    /// Our first revision is applied, but Fleet's agent would still recognize the release.
    Applied,
    Done,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_opens_whole_and_a_newer_one_does_not() {
        let json = include_str!("record-1.json");
        let record: Record = versioned::read(json.as_bytes()).unwrap();
        let parsed = |json: &[u8]| serde_json::from_slice::<Value>(json).unwrap();
        assert_eq!(parsed(&versioned::write(&record)), parsed(json.as_bytes()));

        let newer = json.replace(r#""version": 1"#, r#""version": 9"#);
        assert!(matches!(versioned::read::<Record>(newer.as_bytes()), Err(versioned::ReadError::TooNew { .. })));
    }

    #[test]
    fn a_deleted_job_keeps_its_stored_name() {
        let item = Item { job_state: Some(JobState::Deleted), ..Item::default() };
        assert_eq!(serde_json::json!(item)["ending"], "Cut");
    }
}
