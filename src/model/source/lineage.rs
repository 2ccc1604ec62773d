//! The stored records by which a renamed GitRepo keeps the default release names of its first name.
//!
//! A chart names its objects after its release, and a release is named after its GitRepo and folder. Under other
//! release names, a renamed GitRepo would replace every object, and start with empty volumes.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidegate_api::{Bundle, GitRepo, GitRepoSpec, labels};

use super::annotations::folder_of;
use crate::base::names::{self, sha256_hex};
use crate::base::paths;
use crate::stored::versioned::{self, Format, ReadError};

/// For how long a deleted GitRepo can be followed by one of another name.
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// With the longest names, this many take a fifth of what an object's annotations may.
const MAX_DELETED: usize = 200;

/// Is equal for two GitRepos that deploy the same folders to the same places. Hubs store it, so it must not change.
pub fn fingerprint(spec: &GitRepoSpec) -> String {
    let mut paths = spec.paths.clone();
    paths.sort();
    let fields =
        json!([spec.repo.trim(), spec.branch, spec.revision, paths, spec.bundles, spec.targets, spec.target_namespace]);
    sha256_hex(fields.to_string())[..32].into()
}

/// The name that `successor` gives to a Bundle of `old`. `None` if its `fleet.yaml` names it.
pub fn name_under(successor: &GitRepo, bundle: &Bundle, old: &GitRepo) -> Option<String> {
    let folder = Some(folder_of(bundle)).filter(|folder| *folder != ".").unwrap_or_default();
    let listed = old.spec.bundles.iter().filter_map(|listed| paths::clean(&listed.options));
    let mut options_files = listed.chain([String::new()]);
    let options = options_files.find(|file| names::bundle(&old.name_any(), folder, file) == bundle.name_any())?;
    Some(names::bundle(&successor.name_any(), folder, &options))
}

/// The annotation `tidegate.io/lineage`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lineage {
    /// The GitRepo that it is on, so that it does not pass to a copy of that one's manifest.
    gitrepo: String,
    releases_of: String,
}

impl Format for Lineage {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

/// The name of the earlier GitRepo whose release names this one is recorded to keep.
pub fn recorded(repo: &GitRepo) -> Result<Option<String>, ReadError> {
    let Some(json) = repo.annotations().get(labels::LINEAGE) else { return Ok(None) };
    let lineage: Lineage = versioned::read(json.as_bytes())?;
    Ok((lineage.gitrepo == repo.name_any()).then_some(lineage.releases_of))
}

/// The annotation that [`recorded`] reads.
pub fn annotation(repo: &GitRepo, releases_of: &str) -> String {
    to_text(&Lineage { gitrepo: repo.name_any(), releases_of: releases_of.into() })
}

/// The annotation `tidegate.io/deleted-gitrepos`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeletedRepos {
    /// The latest comes first.
    gitrepos: Vec<DeletedRepo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletedRepo {
    pub name: String,
    pub fingerprint: String,
    /// The GitRepo that its releases were named after, which may be itself.
    pub releases_of: String,
    pub at: Timestamp,
}

impl Format for DeletedRepos {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

impl DeletedRepos {
    pub fn of_namespace(namespace: &ObjectMeta) -> Result<Self, ReadError> {
        let json = namespace.annotations.as_ref().and_then(|all| all.get(labels::DELETED_GITREPOS));
        json.map_or(Ok(Self::default()), |json| versioned::read(json.as_bytes()))
    }

    pub fn to_annotation(&self) -> String {
        to_text(self)
    }

    /// Those that still count, the latest first.
    pub fn recent(&self, now: Timestamp) -> impl Iterator<Item = &DeletedRepo> {
        self.gitrepos.iter().filter(move |deleted| now.duration_since(deleted.at) < REMEMBERED_FOR)
    }

    /// This record with one more deletion, and without those that no longer count.
    pub fn with(&self, deleted: DeletedRepo, now: Timestamp) -> Self {
        let is_other = |other: &&DeletedRepo| other.name != deleted.name || other.fingerprint != deleted.fingerprint;
        let mut gitrepos: Vec<DeletedRepo> = self.recent(now).filter(is_other).cloned().collect();
        gitrepos.push(deleted);
        gitrepos.sort_by_key(|deleted| std::cmp::Reverse((deleted.at, deleted.name.clone())));
        gitrepos.truncate(MAX_DELETED);
        Self { gitrepos }
    }
}

fn to_text(value: &impl Format) -> String {
    String::from_utf8(versioned::write(value)).expect("JSON is UTF-8")
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn only_what_is_deployed_and_where_goes_into_a_fingerprint() {
        let of = |fields: &str| fingerprint(&parse(&format!("{{repo: r, paths: [a, b], {fields}}}")));
        assert_eq!(of(""), sha256_hex(r#"["r","","",["a","b"],[],[],""]"#)[..32]);
        for (fields, is_same) in [
            ("paths: [b, a], paused: true, pollingInterval: 1m, clientSecretName: s", true),
            ("repo: other", false),
            ("branch: b", false),
            ("revision: v1", false),
            ("paths: [a]", false),
            ("bundles: [{base: a}]", false),
            ("targets: [{clusterName: a}]", false),
            ("targetNamespace: shop", false),
        ] {
            assert_eq!(of(fields) == of(""), is_same, "{fields}");
        }
    }

    #[test]
    fn a_lineage_holds_for_the_gitrepo_that_it_names() {
        let json = r#"{"version":1,"gitrepo":"new","releasesOf":"old"}"#;
        let repo = |name: &str| -> GitRepo {
            parse(&format!(
                "{{metadata: {{name: {name}, annotations: {{tidegate.io/lineage: '{json}'}}}}, spec: {{repo: r}}}}"
            ))
        };
        assert_eq!(annotation(&repo("new"), "old"), json);
        assert_eq!(recorded(&repo("new")), Ok(Some("old".into())));
        assert_eq!(recorded(&repo("copy")), Ok(None));
    }

    #[test]
    fn deletions_are_remembered_for_a_week_and_up_to_a_bound() {
        let json =
            r#"{"version":1,"gitrepos":[{"name":"a","fingerprint":"f","releasesOf":"o","at":"2027-01-01T00:00:00Z"}]}"#;
        let namespace = parse(&format!("annotations: {{tidegate.io/deleted-gitrepos: '{json}'}}"));
        let record = DeletedRepos::of_namespace(&namespace).unwrap();
        assert_eq!(record.to_annotation(), json);
        let first = record.gitrepos[0].clone();
        let now = first.at;
        assert_eq!(record.with(first.clone(), now), record);
        assert_eq!(record.recent(now + REMEMBERED_FOR).count(), 0);
        let add = |record: DeletedRepos, index: usize| {
            record.with(DeletedRepo { name: index.to_string(), ..first.clone() }, now)
        };
        assert_eq!((0..MAX_DELETED).fold(record, add).recent(now).count(), MAX_DELETED);
    }
}
