//! What the member remembers of one deployment, in its stored form.

use serde::{Deserialize, Serialize};
use tidegate_api::{Options, ResourceKey, Stamp};
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::{gzip, limits};
use tidegate_model::manifest::chart::release_name;
use tidegate_model::stored::versioned;

use super::Ending;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The revision that was last applied in full.
    pub applied: Option<Revision>,
    /// Another revision has been begun since, so the cluster may hold parts of both.
    pub unfinished: bool,
    /// Every object that we may have written and have not yet let go of. An object is entered before it is written.
    pub inventory: Vec<Item>,
    /// The Helm releases that we may have written, likewise.
    pub releases: Vec<Release>,
    /// The namespace that may carry this deployment's `namespaceLabels` and `namespaceAnnotations`.
    pub marked_namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted: Option<Adopted>,
}

/// The deployment was Fleet's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adopted {
    pub release: Release,
    /// The last revision that Fleet made of it.
    pub number: u64,
    pub stage: Stage,
    /// Fleet ran it as its default account, so it must never run as the agent.
    pub needs_account: bool,
    /// What that release had and our first revision has not.
    pub unclaimed: Vec<ResourceKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Begun,
    /// Fleet's agent would still know the release.
    Applied,
    Done,
}

/// The last order that was taken, which holds while the hub is out of reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    /// That of the BundleDeployment.
    pub uid: String,
    pub stamp: Stamp,
    pub options: Options,
    /// It is paused, to be removed, or an orphan, so nothing is corrected.
    pub is_idle: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    pub id: String,
    pub options: Options,
    /// Names the stored objects, which take this many Secrets.
    pub sha256sum: String,
    pub chunks: usize,
    /// `namespace/name:revision`, for a chart.
    pub release: String,
    pub values_sources: Vec<ValuesSource>,
    /// Any of its values may have come from a Secret, by `lookup`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub looks_up: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Release {
    pub fn of(deployment: &str, options: &Options) -> Self {
        Self { namespace: options.target_namespace().into(), name: release_name(deployment, options) }
    }
}

/// One key of a ConfigMap or Secret that `valuesFrom` read, and a hash of what it held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValuesSource {
    pub object: ResourceKey,
    pub key: String,
    pub sha256sum: String,
}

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
    /// After our latest write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// How a Job has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

impl versioned::Format for Record {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

impl Record {
    /// Empty if nothing is applied.
    pub fn applied_id(&self) -> &str {
        self.applied.as_ref().map_or("", |revision| &revision.id)
    }

    /// The inventory is sorted.
    pub(super) fn holds(&self, id: &ObjectId) -> bool {
        self.inventory.binary_search_by(|item| ObjectId::from(&item.key).cmp(id)).is_ok()
    }

    pub(super) fn pack(&self) -> Vec<u8> {
        gzip::pack(&versioned::write(self))
    }

    pub(super) fn unpack(packed: &[u8]) -> Result<Self, String> {
        let json = gzip::unpack(packed, limits::BUNDLE_BYTES).map_err(|error| format!("is damaged: {error}"))?;
        versioned::read(&json).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_opens_whole_and_a_newer_one_does_not() {
        let json = include_str!("record-1.json");
        let record = Record::unpack(&gzip::pack(json.as_bytes())).unwrap();
        let parsed = |json: &[u8]| serde_json::from_slice::<serde_json::Value>(json).unwrap();
        assert_eq!(parsed(&gzip::unpack(&record.pack(), 10_000).unwrap()), parsed(json.as_bytes()));
        let newer = json.replace(r#""version": 1"#, r#""version": 2"#);
        assert!(Record::unpack(&gzip::pack(newer.as_bytes())).unwrap_err().contains("upgrade"));
    }
}
