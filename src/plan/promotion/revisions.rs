//! The SourceRevisions of one GitRepo: their order, and which of them are kept.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{AssignmentSpec, Bundle, SourceRevision};
use tidegate_model::base::syntax;
use tidegate_model::source::{is_behind, is_retired, read_time, retired_time};
use tidegate_model::stored::revision;

/// The newest commit and the 20 before it, of the branch and of each stage.
pub(super) const KEPT: usize = 21;
/// How many hotfixes are kept that no stage has taken, such as those that were only previewed.
const KEPT_HOTFIXES: usize = 5;

/// Newest first.
#[derive(Clone, Default)]
pub struct Revisions(Vec<Arc<SourceRevision>>);

impl Revisions {
    pub fn new(mut all: Vec<Arc<SourceRevision>>) -> Self {
        all.sort_by(|one, other| other.spec.read_at.cmp(&one.spec.read_at));
        Self(all)
    }

    pub fn iter(&self) -> impl Iterator<Item = &SourceRevision> {
        self.0.iter().map(Arc::as_ref)
    }

    pub fn get(&self, name: &str) -> Option<&SourceRevision> {
        self.iter().find(|revision| revision.metadata.name.as_deref() == Some(name))
    }

    /// The latest that was read from the GitRepo's branch.
    pub fn head(&self) -> Option<&SourceRevision> {
        self.iter().find(|revision| !revision.spec.hotfix)
    }

    /// The head, if it has been read since the Bundle was last written, and so has that Bundle as it is.
    pub fn head_with(&self, bundle: &Bundle) -> Option<&SourceRevision> {
        self.head().filter(|head| !is_retired(bundle) && !is_behind(bundle) && !Self::is_later(bundle, head))
    }

    /// Whether a Bundle was written or retired after a revision was read.
    pub fn is_later(bundle: &Bundle, revision: &SourceRevision) -> bool {
        retired_time(bundle).or(read_time(bundle)) > revision.spec.read_at.parse().ok()
    }

    /// Those whose commit starts so, or that have this version. One commit has several if it was read with other settings or chart versions.
    pub fn of_commit(&self, commit: &str) -> Vec<&SourceRevision> {
        self.iter().filter(|it| syntax::names_commit(commit, &it.spec.commit, &it.spec.version)).collect()
    }

    /// The same, for a stage that runs `like`. A hotfix passes no stage, so it must not bring other settings along.
    pub fn of_commit_for(&self, commit: &str, like: Option<&SourceRevision>) -> Vec<&SourceRevision> {
        let settings = like.and_then(|like| like.spec.settings.as_ref());
        let fits =
            |it: &&SourceRevision| !it.spec.hotfix || settings.is_none() || it.spec.settings.as_ref() == settings;
        self.of_commit(commit).into_iter().filter(fits).collect()
    }

    /// The time for a new one, which must sort first even if the clock was set back.
    pub fn next_read_at(&self, now: Timestamp) -> Timestamp {
        not_before(now, self.0.first().map(|newest| newest.spec.read_at.as_str()))
    }

    /// The other commits of the branch that were read after this one.
    pub fn commits_after(&self, revision: &SourceRevision) -> BTreeSet<String> {
        let later = self.iter().take_while(|other| other.spec.read_at > revision.spec.read_at);
        let others = later.filter(|other| !other.spec.hotfix && other.spec.commit != revision.spec.commit);
        // A branch that is reset comes back to commits from before this one.
        let others = others.filter(|other| !revision.spec.ancestors.contains(&other.spec.commit));
        others.map(|other| other.spec.commit.clone()).collect()
    }

    /// Whether `commit` starts with `wanted`, or is known to descend from one that does.
    pub fn includes(&self, commit: &str, wanted: &str) -> bool {
        let mut known = BTreeSet::from([commit]);
        for revision in self.iter() {
            if known.contains(revision.spec.commit.as_str()) {
                known.extend(revision.spec.ancestors.iter().map(String::as_str));
            }
        }
        known.iter().any(|known| known.starts_with(wanted))
    }

    /// The Bundles that differ between two revisions, or that only one has.
    pub(crate) fn changed_between(old: &SourceRevision, new: &SourceRevision) -> BTreeSet<String> {
        let (Ok(old), Ok(new)) = (revision::open(old), revision::open(new)) else { return BTreeSet::new() };
        let differs = |name: &&String| old.get(*name).map(|it| &it.spec) != new.get(*name).map(|it| &it.spec);
        old.keys().chain(new.keys()).filter(differs).cloned().collect()
    }

    /// The names of those that nothing can go back to any more.
    pub fn expired(&self, assignment: &AssignmentSpec) -> Vec<String> {
        let histories = assignment.stages.iter().flat_map(|stage| &stage.history).map(|entry| &entry.revision);
        let pinned = assignment.pins.iter().map(|pin| &pin.assigned.revision);
        let in_use: BTreeSet<&String> = histories.chain(pinned).collect();
        let mut commits = BTreeSet::new();
        let mut hotfixes = 0;
        let mut expired = Vec::new();
        for revision in self.iter() {
            let commit = &revision.spec.commit;
            hotfixes += usize::from(revision.spec.hotfix);
            let is_recent = match revision.spec.hotfix {
                true => hotfixes <= KEPT_HOTFIXES,
                false => commits.len() < KEPT && commits.insert(commit),
            };
            let is_approved = assignment.stages.iter().any(|stage| stage.approved_revision == revision.name_any());
            if !is_recent && !is_approved && !in_use.contains(&revision.name_any()) {
                expired.push(revision.name_any());
            }
        }
        expired
    }
}

/// `time`, or a millisecond after `last` if that is later.
pub(super) fn not_before(time: Timestamp, last: Option<&str>) -> Timestamp {
    let last = last.and_then(|last| last.parse::<Timestamp>().ok());
    last.map_or(time, |last| time.max(last + std::time::Duration::from_millis(1)))
}
