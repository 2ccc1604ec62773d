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
use crate::member::{DeployError, Seen};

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
        let receivers = Seen::Present(Receivers { all, is_incomplete: false });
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

#[test]
fn an_object_stays_until_the_revision_that_replaces_it_is_applied() {
    let moved_in = "movedIn: [app/ConfigMap/x, other/ConfigMap/y, app/Secret/*db]";
    for (staged, kind, name, is_held) in [
        (2, "ConfigMap", "x", true),
        (2, "ConfigMap", "y", false),
        (2, "Secret", "x", false),
        (2, "Secret", "prod-db-1", true),
        (1, "ConfigMap", "x", false),
    ] {
        let receiver = peer("new", "a", &format!("stagedDeploymentID: '{staged}', {moved_in}"));
        let peers = [peer("app", "a", ""), Peer { shares_objects: true, ..receiver }];
        let all = moves::candidates("app", &peers).into_iter().map(|one| Receiver {
            replaces: one.replaces,
            ..Receiver::new(one.bundle, one.relation, Ok(keys(&[], All)))
        });
        let receivers = Seen::Present(Receivers { all: all.collect(), is_incomplete: false });
        let hold = moves::hold(Movable::Object(&ObjectId::from(&key(kind, name))), &[], &receivers);
        assert_eq!(hold, is_held.then(|| WaitReason::MovingTo("new".into())), "{staged} {kind} {name}");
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
