//! The rules for a renamed GitRepo: whose release names the new one keeps, and when the old one's Bundles may go.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Map, Value, json};
use tidegate_api::{Bundle, GitRepo, GitRepoSpec, labels};
use tidegate_model::relations::is_deleted;
use tidegate_model::source::is_retired;
use tidegate_model::source::lineage::{self, DeletedRepos, fingerprint};
use tidegate_model::status::conditions::{self, SYNCED};

/// A GitRepo with its Bundles.
pub struct Repo {
    pub object: Arc<GitRepo>,
    pub bundles: Vec<Arc<Bundle>>,
}

impl Repo {
    /// The GitRepo that its releases are named after. `None` for a new one, for which that is still open.
    ///
    /// The Bundles repeat the record, as `kubectl replace` takes it off the GitRepo.
    pub fn releases_of(&self) -> Option<String> {
        let of_bundles =
            || self.bundles.iter().find_map(|bundle| bundle.annotations().get(labels::RELEASES_OF).cloned());
        let own = || (!self.bundles.is_empty()).then(|| self.object.name_any());
        lineage::recorded(&self.object).ok().flatten().or_else(of_bundles).or_else(own)
    }

    /// Two GitRepos that are created together, as when a hub is restored, are not a rename.
    fn had_bundles_before(&self, new: &GitRepo) -> bool {
        self.bundles.iter().any(|bundle| bundle.creation_timestamp() <= new.creation_timestamp())
    }
}

/// The GitRepo that the releases of a new one are named after. `twins` are the others with its fingerprint.
///
/// One that is created again under its own name comes first, and one that stays comes last.
pub fn inherited(new: &GitRepo, twins: &[Repo], deleted: &DeletedRepos, now: Timestamp) -> String {
    let fingerprint = fingerprint(&new.spec);
    let remembered = || deleted.recent(now).filter(|old| old.fingerprint == fingerprint);
    let of_twin = |is_going: bool| {
        let earlier = twins.iter().filter(|twin| is_deleted(&*twin.object) == is_going && twin.had_bundles_before(new));
        earlier.min_by_key(|twin| twin.object.creation_timestamp())?.releases_of()
    };
    let itself = remembered().find(|old| old.name == new.name_any());
    itself
        .map(|old| old.releases_of.clone())
        .or_else(|| of_twin(true))
        .or_else(|| remembered().next().map(|old| old.releases_of.clone()))
        .or_else(|| of_twin(false))
        .unwrap_or_else(|| new.name_any())
}

/// The twin that carries on the releases of a deleted GitRepo, or is so new that it may.
pub fn successor<'a>(old: &Repo, twins: &'a [Repo]) -> Option<&'a Repo> {
    let living = || twins.iter().filter(|twin| !is_deleted(&*twin.object));
    let is_new = |twin: &&Repo| twin.releases_of().is_none() && old.had_bundles_before(&twin.object);
    living().find(|twin| twin.releases_of() == old.releases_of()).or_else(|| living().find(is_new))
}

/// The twin that a GitRepo is to take over from: an older one with the same release names.
pub fn predecessor<'a>(new: &GitRepo, twins: &'a [Repo]) -> Option<&'a Repo> {
    let releases_of = lineage::recorded(new).ok()??;
    let older = twins.iter().filter(|twin| twin.object.creation_timestamp() < new.creation_timestamp());
    let related = older.filter(|twin| twin.releases_of().as_ref() == Some(&releases_of));
    related.min_by_key(|twin| twin.object.creation_timestamp())
}

/// The fields that hold commits back in the old spec, and that the new one does not set.
pub fn lacking_safeguards(new: &GitRepoSpec, old: &GitRepoSpec) -> Map<String, Value> {
    let new = json!(new);
    let old = json!(old);
    let lacking =
        ["paused", "stages", "verify"].into_iter().filter(|field| new[field].is_null() && !old[field].is_null());
    lacking.map(|field| (field.into(), old[field].clone())).collect()
}

/// What becomes of one Bundle of a deleted GitRepo that has a successor.
#[derive(Debug, PartialEq)]
pub enum Handover {
    Delete,
    /// Delete the Bundle, and leave its deployments as orphans.
    Abandon,
    /// The agents cannot see yet that the successor wants the objects, and would delete them.
    Wait,
    /// The successor's Bundle has the same name, so this one becomes that.
    Relabel,
}

/// How far a Bundle of the successor has been staged beside the deployments of the old one. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    Unfinished,
    /// It is not for some cluster that runs the old one, as when a removal from that cluster waits.
    Partial,
    Whole,
}

pub fn handover(bundle: &Bundle, old: &GitRepo, successor: &Repo, coverage: impl Fn(&Bundle) -> Coverage) -> Handover {
    if successor.releases_of().is_none() {
        return Handover::Wait;
    }
    let Some(name) = lineage::name_under(&successor.object, bundle, old) else { return Handover::Relabel };
    match successor.bundles.iter().find(|other| other.name_any() == name).map(|counterpart| coverage(counterpart)) {
        Some(Coverage::Whole) => Handover::Delete,
        Some(Coverage::Unfinished) => Handover::Wait,
        None if !is_retired(bundle) && !has_read_every_folder(&successor.object) => Handover::Wait,
        // A removal has gates to pass, and a new name for the GitRepo must not carry it out.
        Some(Coverage::Partial) | None => Handover::Abandon,
    }
}

fn has_read_every_folder(repo: &GitRepo) -> bool {
    let synced = repo.status.as_ref().and_then(|status| conditions::find(&status.conditions, SYNCED));
    synced.is_some_and(|synced| synced.is_true())
}

#[cfg(test)]
mod tests {
    use tidegate_model::source::lineage::DeletedRepo;
    use tidegate_testing::parse;

    use super::*;

    const NOON: &str = "2027-01-01T12:00:00Z";

    fn bundle(name: &str, hour: u8, annotations: &str) -> Arc<Bundle> {
        let metadata = format!("name: {name}, creationTimestamp: '2027-01-01T{hour}:00:00Z'");
        Arc::new(parse(&format!(
            "{{metadata: {{{metadata}, annotations: {{tidegate.io/folder: db, {annotations}}}}}, spec: {{}}}}"
        )))
    }

    fn repo(name: &str, bundles: &[Arc<Bundle>]) -> Repo {
        let object = parse(&format!("{{metadata: {{name: {name}, creationTimestamp: '{NOON}'}}, spec: {{repo: r}}}}"));
        Repo { object: Arc::new(object), bundles: bundles.to_vec() }
    }

    fn running(name: &str) -> Repo {
        repo(name, &[bundle(&format!("{name}-db"), 11, "")])
    }

    fn going(mut repo: Repo) -> Repo {
        Arc::make_mut(&mut repo.object).metadata.deletion_timestamp = Some(parse(NOON));
        repo
    }

    fn keeping(earlier: &str, mut repo: Repo) -> Repo {
        let record = lineage::annotation(&repo.object, earlier);
        Arc::make_mut(&mut repo.object).annotations_mut().insert(labels::LINEAGE.into(), record);
        repo
    }

    #[test]
    fn a_gitrepo_that_has_bundles_keeps_its_release_names() {
        for (repo, want) in [
            (repo("b", &[]), None),
            (running("b"), Some("b")),
            (keeping("a", repo("b", &[])), Some("a")),
            (repo("b", &[bundle("b-db", 11, "tidegate.io/releases-of: a")]), Some("a")),
        ] {
            assert_eq!(repo.releases_of().as_deref(), want);
        }
    }

    #[test]
    fn a_new_gitrepo_inherits_from_the_likeliest_predecessor() {
        let new = repo("new", &[]).object;
        let now = NOON.parse().unwrap();
        let same = fingerprint(&new.spec);
        for (what, twins, deleted, want) in [
            ("nothing like it", vec![], vec![("a", "other", "a")], "new"),
            ("created first", vec![running("a")], vec![], "a"),
            ("deleted first", vec![], vec![("a", &*same, "a")], "a"),
            ("renamed twice", vec![keeping("a", running("b"))], vec![], "a"),
            ("created together", vec![repo("a", &[]), repo("b", &[bundle("b-db", 13, "")])], vec![], "new"),
            ("one twin goes", vec![running("a"), going(running("b"))], vec![("c", &same, "c")], "b"),
            ("one twin went", vec![running("a")], vec![("b", &same, "b")], "b"),
            ("created again", vec![going(running("a"))], vec![("new", &same, "new"), ("z", &same, "z")], "new"),
        ] {
            let record = deleted.into_iter().fold(DeletedRepos::default(), |record, (name, fingerprint, earlier)| {
                let name = name.into();
                let fingerprint = fingerprint.into();
                let releases_of = earlier.into();
                record.with(DeletedRepo { name, fingerprint, releases_of, at: now }, now)
            });
            assert_eq!(inherited(&new, &twins, &record, now), want, "{what}");
        }
    }

    #[test]
    fn only_a_twin_that_keeps_the_releases_or_is_new_is_a_successor() {
        for (twin, want) in [
            (keeping("a", running("b")), true),
            (repo("b", &[]), true),
            (running("b"), false),
            (going(keeping("a", running("b"))), false),
        ] {
            assert_eq!(successor(&going(running("a")), &[twin]).is_some(), want);
        }
    }

    #[test]
    fn only_an_older_twin_with_the_same_releases_is_a_predecessor() {
        let older = |mut repo: Repo| {
            Arc::make_mut(&mut repo.object).metadata.creation_timestamp = Some(parse("2027-01-01T10:00:00Z"));
            repo
        };
        for (new, twin, want) in [
            (keeping("a", repo("b", &[])), older(running("a")), true),
            (keeping("a", repo("b", &[])), going(older(running("a"))), true),
            (keeping("a", repo("c", &[])), older(keeping("a", running("b"))), true),
            (keeping("a", repo("b", &[])), older(running("z")), false),
            (keeping("a", running("b")), keeping("a", running("c")), false),
            (running("b"), older(running("a")), false),
        ] {
            assert_eq!(predecessor(&new.object, &[twin]).is_some(), want);
        }
    }

    #[test]
    fn a_bundle_goes_only_once_the_agents_can_see_its_successor() {
        let unread = || keeping("a", repo("b", &[]));
        let mut read = unread();
        Arc::make_mut(&mut read.object).status = Some(parse("conditions: [{type: Synced, status: 'True'}]"));
        let db = bundle("a-db", 11, "");
        let retired = bundle("a-db", 11, "tidegate.io/retired: x");
        let staging = || keeping("a", running("b"));
        for (what, bundle, successor, coverage, want) in [
            ("not looked at", db.clone(), repo("b", &[]), Coverage::Whole, Handover::Wait),
            ("not read", db.clone(), unread(), Coverage::Whole, Handover::Wait),
            ("not staged", db.clone(), staging(), Coverage::Unfinished, Handover::Wait),
            ("staged", db.clone(), staging(), Coverage::Whole, Handover::Delete),
            ("a removal waits", db.clone(), staging(), Coverage::Partial, Handover::Abandon),
            ("its folder is gone", db, read, Coverage::Whole, Handover::Abandon),
            ("retired", retired.clone(), unread(), Coverage::Whole, Handover::Abandon),
            ("retired, and still in a stage", retired, staging(), Coverage::Whole, Handover::Delete),
            ("named in fleet.yaml", bundle("fixed", 11, ""), unread(), Coverage::Unfinished, Handover::Relabel),
        ] {
            assert_eq!(handover(&bundle, &running("a").object, &successor, |_| coverage), want, "{what}");
        }
    }
}
