//! Which kept version of each Bundle a cluster runs. While a gate or a window holds a change, that is not the version
//! in the cluster's assigned commit.

use std::collections::BTreeMap;

use kube::ResourceExt;
use tidegate_api::{Bundle, BundleSpec, SourceRevision};
use tidegate_model::stored::revision;

use super::revisions::Revisions;
use crate::bundle::Deployment;

/// What the hub has told one cluster to run of one Bundle.
pub struct Deployed {
    pub bundle: String,
    /// The commit that brought it. `None` if the Bundle has yet to reach the cluster, or is leaving it.
    pub commit: Option<String>,
    /// Another version, or the removal, waits for this cluster.
    pub is_behind: bool,
}

impl Deployed {
    pub fn of(deployment: &Deployment) -> Self {
        let spec = &deployment.spec;
        Self {
            bundle: deployment.name_any(),
            commit: (!spec.remove && !spec.deployment_id.is_empty()).then(|| deployment.live().commit),
            is_behind: !spec.remove && spec.deployment_id != spec.staged_deployment_id,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Version<'a> {
    Absent,
    /// The Bundle as this revision has it.
    Of(&'a SourceRevision),
    /// No kept revision is known to give what the cluster runs.
    Unknown,
}

/// The Bundles of the kept revisions, newest first.
pub struct Versions<'a>(Vec<(&'a SourceRevision, BTreeMap<String, Bundle>)>);

impl<'a> Versions<'a> {
    pub fn new(revisions: &'a Revisions) -> Self {
        Self(revisions.iter().filter_map(|kept| Some((kept, revision::open(kept).ok()?))).collect())
    }

    /// `None` if the revision cannot be read.
    pub fn bundles(&self, revision: &SourceRevision) -> Option<&BTreeMap<String, Bundle>> {
        self.0.iter().find(|(kept, _)| kept.metadata.name == revision.metadata.name).map(|(_, bundles)| bundles)
    }

    fn spec(&self, revision: &SourceRevision, bundle: &str) -> Option<&BundleSpec> {
        Some(&self.bundles(revision)?.get(bundle)?.spec)
    }

    /// `assigned` is the revision that the cluster has by its stage or its pin.
    pub fn running(&self, assigned: Option<&'a SourceRevision>, deployed: &Deployed) -> Version<'a> {
        let Deployed { bundle, commit, is_behind } = deployed;
        let Some(commit) = commit else { return Version::Absent };
        let wanted = assigned.and_then(|assigned| self.spec(assigned, bundle));
        if let Some(assigned) = assigned.filter(|_| wanted.is_some() && !is_behind) {
            return Version::Of(assigned);
        }
        // An edit of the GitRepo makes another revision of the same commit.
        let mut found = self.0.iter().filter(|(kept, _)| kept.spec.commit == *commit).filter_map(|(kept, bundles)| {
            Some((*kept, &bundles.get(bundle)?.spec)).filter(|(_, spec)| Some(*spec) != wanted)
        });
        match found.next() {
            Some((kept, spec)) if found.all(|(_, other)| other == spec) => Version::Of(kept),
            _ => Version::Unknown,
        }
    }

    /// The revision that would change nothing on a cluster. `is_target` tells whether a Bundle is for that cluster.
    pub fn unchanged(
        &self,
        assigned: Option<&'a SourceRevision>,
        deployed: &[Deployed],
        is_target: impl Fn(&BundleSpec) -> bool,
    ) -> Option<&'a SourceRevision> {
        let keeps = |revision: &SourceRevision, own: &Deployed| {
            let Some(spec) = self.spec(revision, &own.bundle) else { return own.commit.is_none() };
            // A later commit may have changed the Bundle for other clusters alone.
            let brought = (!own.is_behind).then(|| self.running(None, own));
            [self.running(assigned, own)].into_iter().chain(brought).any(|version| match version {
                Version::Absent => !is_target(spec),
                Version::Of(running) => self.spec(running, &own.bundle) == Some(spec),
                Version::Unknown => false,
            })
        };
        let fits = |revision: &&SourceRevision| {
            let mut bundles = self.bundles(revision).into_iter().flatten();
            let is_new = |name: &String| deployed.iter().all(|own| own.bundle != *name);
            deployed.iter().all(|own| keeps(revision, own))
                && !bundles.any(|(name, bundle)| is_new(name) && is_target(&bundle.spec))
        };
        let settled = assigned.filter(|_| deployed.iter().all(|own| !own.is_behind));
        settled.or_else(|| self.0.iter().map(|(kept, _)| *kept).find(fits))
    }

    /// Whether going to `to` gives the cluster a change that has been waiting for it.
    pub fn releases(&self, assigned: Option<&'a SourceRevision>, deployed: &Deployed, to: &SourceRevision) -> bool {
        let spec = self.spec(to, &deployed.bundle);
        let is_wanted = || spec == assigned.and_then(|assigned| self.spec(assigned, &deployed.bundle));
        deployed.is_behind
            && match self.running(assigned, deployed) {
                Version::Of(own) => own.spec.read_at < to.spec.read_at && self.spec(own, &deployed.bundle) != spec,
                Version::Absent => spec.is_some(),
                Version::Unknown => is_wanted(),
            }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tidegate_api::SourceRevisionSpec;

    use super::*;

    /// Oldest first. Each word is a commit, and then the versions of the Bundles `a` and `b`, or `-` for none.
    fn revisions(words: &str) -> Revisions {
        let one = |(index, word): (usize, &str)| {
            let versions = ["a", "b"].into_iter().zip(word.chars().skip(1)).filter(|(_, version)| *version != '-');
            let spec = |version: char| BundleSpec { contents_id: version.into(), ..BundleSpec::default() };
            let (bundles, _) = revision::pack(versions.map(|(name, it)| Bundle::new(name, spec(it)))).unwrap();
            let commit = word[..1].into();
            let read_at = index.to_string();
            Arc::new(SourceRevision::new(word, SourceRevisionSpec { commit, read_at, bundles, ..Default::default() }))
        };
        Revisions::new(words.split(' ').enumerate().map(one).collect())
    }

    /// For `a` and `b`: the commit that brought it, or `-`, and then `!` if a change waits.
    fn deployed(words: &str) -> Vec<Deployed> {
        let one = |(bundle, word): (&str, &str)| Deployed {
            bundle: bundle.into(),
            commit: Some(word[..1].into()).filter(|commit| commit != "-"),
            is_behind: word.ends_with('!'),
        };
        ["a", "b"].into_iter().zip(words.split(' ')).map(one).collect()
    }

    #[test]
    fn a_cluster_is_at_a_commit_only_if_all_its_bundles_are() {
        for (kept, runs, want) in [
            ("x11 y22", "y y", Some("y22")),
            ("x11 y22", "x! x!", Some("x11")),
            ("x11 y22", "x! y", None),
            ("x11 y22", "x! x", Some("x11")),
            ("x11 y21 z22", "x! z", None),
            ("x11 y12 z22", "x! y", Some("y12")),
            ("x11 y-1", "x! x", Some("x11")),
            ("x11 y-2", "x! y", None),
            ("x1- y11", "x -!", Some("x1-")),
            ("x11 y1- z2-", "x!", Some("y1-")),
            ("x11 x21", "x! x", Some("x11")),
            ("x11 x21 x31", "x! x", None),
            ("x11", "x! x", None),
            ("y21", "x! x", None),
        ] {
            let revisions = revisions(kept);
            let found = Versions::new(&revisions).unchanged(revisions.head(), &deployed(runs), |_| true);
            assert_eq!(found.map(ResourceExt::name_any).as_deref(), want, "{kept}: {runs}");
        }
    }

    #[test]
    fn a_rollback_to_a_commit_that_has_yet_to_arrive_releases_its_change() {
        for (kept, runs, to, want) in [
            ("x11 y21 z22", "x!", "y21", true),
            ("x11 y21 z22", "x!", "x11", false),
            ("x11 y12 z22", "x!", "y12", false),
            ("w01 x11 y21", "x!", "w01", false),
            ("x11 y21 z31", "z", "y21", false),
            ("x11 y-1 z-2", "x!", "y-1", true),
            ("x-1 y11 z12", "-!", "y11", true),
            ("y21 z22", "x!", "y21", true),
        ] {
            let revisions = revisions(kept);
            let found =
                Versions::new(&revisions).releases(revisions.head(), &deployed(runs)[0], revisions.get(to).unwrap());
            assert_eq!(found, want, "{kept}: {runs} to {to}");
        }
    }
}
