//! Which revisions are looked at before a deletion, and what each kind of look-ahead allows.

use std::sync::Arc;

use tidegate_api::{BundleDeployment, labels};
use tidegate_model::Key;
use tidegate_model::base::object::ObjectId;
use tidegate_model::source::Source;
use tidegate_testing::parse;

use super::fixtures::*;
use crate::member::leftover::WaitReason;
use crate::member::moves::Relation::{Itself, OtherSource, SameSource};
use crate::member::moves::ValuesRead::{All, SomeAbsent, SomeUnreadable};
use crate::member::moves::{self, Movable, Peer, Receiver, Receivers};
use crate::member::{DeployError, Seen, replacements};

#[test]
fn a_render_that_failed_or_lacked_values_allows_no_deletion_in_its_source() {
    let x = [key("ConfigMap", "x")];
    let moving = Some(WaitReason::MovingTo("b".into()));
    let unknown = Some(WaitReason::ReceiverUnknown("b".into()));
    let broken = || Err(DeployError::invalid("broken"));
    for (relation, rendered, want) in [
        (SameSource, Ok(keys(&[], All)), &None),
        (SameSource, Ok(keys(&x, All)), &moving),
        (SameSource, Ok(keys(&[], SomeAbsent)), &unknown),
        (SameSource, Ok(keys(&[], SomeUnreadable)), &unknown),
        (SameSource, broken(), &unknown),
        (Itself, Ok(keys(&[], SomeAbsent)), &unknown),
        (Itself, broken(), &None),
        (OtherSource, Ok(keys(&x, SomeAbsent)), &moving),
        (OtherSource, Ok(keys(&[], SomeAbsent)), &None),
        (OtherSource, broken(), &None),
        (OtherSource, Err(api_error(503)), &unknown),
    ] {
        let all = vec![Receiver::new("b".into(), relation, rendered)];
        let receivers = Seen::Present(Receivers { all, ..Receivers::default() });
        assert_eq!(&moves::hold(Movable::Object(&ObjectId::from(&x[0])), &[], &receivers), want, "{receivers:?}");
    }
}

#[test]
fn absent_values_allow_a_claim_and_unreadable_ones_do_not() {
    let x = [key("ConfigMap", "x")];
    for (newest, want) in [
        (Seen::Present(keys(&x, All)), true),
        (Seen::Present(keys(&[], All)), false),
        (Seen::Present(keys(&[], SomeAbsent)), false),
        (Seen::Present(keys(&[], SomeUnreadable)), true),
        (Seen::Absent, false),
        (failed(403), true),
    ] {
        assert_eq!(moves::may_want(&newest, Movable::Object(&ObjectId::from(&x[0]))), want, "{newest:?}");
    }
}

/// A deployment from this GitRepo, whose revision `1` is applied.
fn peer(name: &str, repo: &str, spec: &str) -> Peer {
    let mut deployment = BundleDeployment::new(name, parse(&format!("{{deploymentID: '1', {spec}}}")));
    let source = Source::GitRepo(Key::new("team", repo));
    let labels = [source.label(), (labels::BUNDLE_NAMESPACE, "team")];
    deployment.metadata.labels = Some(labels.map(|(key, value)| (key.into(), value.into())).into());
    Peer { deployment: Arc::new(deployment), applied_id: Some("1".into()), is_unfinished: false, shares_objects: false }
}

#[test]
fn only_revisions_that_may_still_claim_something_are_rendered() {
    let staged = "stagedDeploymentID: '2'";
    let peers = [
        peer("app", "a", staged),
        peer("applied", "a", ""),
        peer("sibling", "a", staged),
        peer("stranger", "b", staged),
        peer("removed", "a", "stagedDeploymentID: '2', remove: true"),
        Peer { is_unfinished: true, ..peer("unfinished", "a", "") },
        Peer { shares_objects: true, ..peer("reverted", "a", "") },
    ];
    let candidates = moves::candidates("app", &peers);
    let found: Vec<_> = candidates.iter().map(|one| (one.bundle.as_str(), one.relation, one.revision.id)).collect();
    let want = [
        ("app", Itself, "2"),
        ("sibling", SameSource, "2"),
        ("stranger", OtherSource, "2"),
        ("unfinished", SameSource, "1"),
        ("reverted", SameSource, "1"),
    ];
    assert_eq!(found, want);
    assert!(moves::candidates("app", &[peer("app", "a", "stagedDeploymentID: '2', rollback: true")]).is_empty());
}

/// Whether the deployment `app` keeps an object, beside `other`, whose newest revision has the Deployment `site`.
fn is_kept(own: &str, other: Peer, status: &str, kind: &str, name: &str) -> bool {
    let mut deployment = BundleDeployment::clone(&other.deployment);
    deployment.status = Some(parse(&format!("{{appliedDeploymentID: '1', {status}}}")));
    let peers = [peer("app", "a", own), Peer { deployment: Arc::new(deployment), ..other }];
    let rendered = || Ok(keys(&[key("Deployment", "site")], All));
    let candidates = moves::candidates("app", &peers).into_iter();
    let all: Vec<_> = candidates.map(|one| Receiver::new(one.bundle, one.relation, rendered())).collect();
    let replacements = replacements::awaited("app", &peers, &all);
    let receivers = Seen::Present(Receivers { all, replacements, is_incomplete: false });
    moves::hold(Movable::Object(&ObjectId::from(&key(kind, name))), &[], &receivers).is_some()
}

#[test]
fn an_object_stays_until_the_revision_that_replaces_it_is_applied() {
    let moved_in = "movedIn: [app/ConfigMap/x, third/ConfigMap/y, app/Secret/*db]";
    for (staged, kind, name, want) in [
        (2, "ConfigMap", "x", true),
        (2, "ConfigMap", "y", false),
        (2, "Secret", "x", false),
        (2, "Secret", "prod-db-1", true),
        (1, "ConfigMap", "x", false),
    ] {
        let other = peer("other", "a", &format!("stagedDeploymentID: '{staged}', {moved_in}"));
        assert_eq!(is_kept("", other, "", kind, name), want, "{staged} {kind} {name}");
    }
}

#[test]
fn a_workload_stays_while_its_repository_has_a_new_one_that_does_not_run() {
    let site = "kind: Deployment, name: site";
    let failing =
        |generation| format!("nonReadyStatus: [{{{site}}}], appliedObjects: [{{{site}, generation: {generation}}}]");
    for (what, repo, staged, status, kind, want) in [
        ("it waits", "a", 2, String::new(), "Deployment", true),
        ("another kind", "a", 2, String::new(), "StatefulSet", false),
        ("another repository", "b", 2, String::new(), "Deployment", false),
        ("only an update waits", "a", 2, format!("appliedObjects: [{{{site}}}]"), "Deployment", false),
        ("it is not Ready", "a", 1, failing(1), "Deployment", true),
        ("an update is not Ready", "a", 1, failing(2), "Deployment", false),
        ("it has been Ready", "a", 1, format!("{}, readyDeploymentID: '1'", failing(1)), "Deployment", false),
    ] {
        let other = peer("other", repo, &format!("stagedDeploymentID: '{staged}'"));
        assert_eq!(is_kept("", other, &status, kind, "web"), want, "{what}");
    }
}

#[test]
fn a_rollback_keeps_what_moved_in_until_the_old_bundle_is_rolled_back_too() {
    let own = "rollback: true, movedIn: [other/Service/old]";
    for (giver, want) in [("", true), ("rollback: true", false)] {
        assert_eq!(is_kept(own, peer("other", "a", giver), "", "Service", "new"), want, "{giver}");
    }
}

#[test]
fn a_deployment_is_behind_only_a_later_change_to_its_own_source() {
    let at = |second: u8| format!("stagedAt: '2026-01-01T00:00:0{second}.000Z'");
    for (repo, second, want) in [("a", 6, true), ("a", 5, false), ("a", 4, false), ("b", 6, false)] {
        let peers = [peer("app", "a", &at(5)), peer("other", repo, &at(second))];
        assert_eq!(moves::is_behind("app", &peers), want, "{repo} {second}");
    }
}
