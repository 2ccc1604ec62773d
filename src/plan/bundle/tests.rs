//! The planner's rules for clusters that are targeted.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{State, labels};
use tidegate_model::features::Features;
use tidegate_model::status::conditions::AWAITING_HEIRS;
use tidegate_model::window::{Opening, Phase};

use super::fixture::{Hub, error, revision, revision_needing, states};
use super::{Intent, Resolved};
use crate::rollout::Hold;

#[test]
fn a_commit_that_changes_nothing_writes_nothing() {
    let mut hub = Hub::running(1, "");
    hub.bundle().labels_mut().insert(labels::COMMIT.into(), "c2".into());
    let plan = hub.reconcile();
    assert!(plan.writes.is_empty());
    assert_eq!(states(&plan), [State::Ready]);

    hub.cluster(0).desired = revision("two");
    hub.reconcile();
    assert_eq!(hub.deployment(0).shared_labels[labels::COMMIT], "c2");
    assert_eq!(hub.live(), ["two"]);
}

#[test]
fn a_promotion_that_missed_its_window_waits_for_the_next() {
    let opening = |phase, second| {
        let until = Timestamp::from_second(second).ok();
        Opening { phase, until, opens_at: until }
    };
    let mut hub = Hub::running(1, "");
    hub.cluster(0).desired = revision("two");
    hub.cluster(0).opening = opening(Phase::Open, 60);
    hub.reconcile();
    let promoted = hub.spec(0);
    assert_eq!(promoted.not_after, "1970-01-01T00:01:00Z");

    hub.wait(61);
    hub.cluster(0).opening = opening(Phase::Closed, 120);
    let missed = hub.reconcile();
    assert_eq!(states(&missed), [State::OutOfSync]);
    assert_eq!(missed.rollout.unavailable, 0);

    hub.wait(59);
    hub.cluster(0).opening = opening(Phase::Open, 180);
    hub.reconcile();
    assert_eq!(hub.spec(0).not_after, "1970-01-01T00:03:00Z");
    assert_eq!(hub.spec(0).last_ready, promoted.last_ready);
}

#[test]
fn a_pause_stages_and_holds() {
    for (mut hub, want) in [(Hub::empty(1, ""), State::Pending), (Hub::running(1, ""), State::OutOfSync)] {
        hub.snapshot.intent = Intent::Deploy { paused: true };
        hub.cluster(0).desired = revision("two");
        assert_eq!(states(&hub.reconcile()), [want]);
        let spec = hub.spec(0);
        assert!(spec.paused && spec.staged_deployment_id.starts_with("two") && !spec.deployment_id.starts_with("two"));
    }
}

#[test]
fn an_error_or_an_empty_render_keeps_what_runs() {
    for desired in [error(), revision("empty")] {
        let mut hub = Hub::running(1, "");
        hub.cluster(0).desired = desired;
        let plan = hub.reconcile();
        assert!(plan.writes.is_empty());
        assert_eq!(states(&plan), [State::ErrApplied]);
    }
}

#[test]
fn a_bundle_that_cannot_be_staged_is_its_own_pending_receiver() {
    for desired in [error(), revision_needing("two", "content/v2")] {
        let mut hub = Hub::running(1, "");
        hub.report(0, json!({"conditions": [{"type": "Deployed", "reason": AWAITING_HEIRS}]}));
        hub.cluster(0).desired = desired;
        hub.reconcile();
        assert_eq!(hub.spec(0).heirs, ["the bundle web"]);
        hub.cluster(0).desired = revision("one");
        hub.reconcile();
        assert!(hub.spec(0).heirs.is_empty());
    }
}

#[test]
fn a_promotion_is_revoked_while_fleets_agent_runs() {
    let mut hub = Hub::empty(1, "");
    hub.reconcile();
    hub.report(0, json!({"suspended": "Fleet's agent runs", "adoption": {"waiting": true}}));
    hub.cluster(0).desired = revision("two");
    let plan = hub.reconcile();
    assert_eq!(states(&plan), [State::Pending]);
    assert_eq!(plan.rollout.unavailable, 0);
    assert!(plan.clusters.values().all(|cluster| !cluster.report.offline));
    assert_eq!(hub.live(), [""]);
    hub.report(0, json!({}));
    hub.reconcile();
    assert_eq!(hub.live(), ["two"]);
}

#[test]
fn a_deployment_of_the_same_name_from_another_namespace_is_never_overwritten() {
    let mut hub = Hub::running(1, "");
    std::sync::Arc::make_mut(&mut hub.deployment(0).shared_labels)
        .insert(labels::BUNDLE_NAMESPACE.into(), "tenant".into());
    hub.cluster(0).desired = revision("two");
    let plan = hub.reconcile();
    assert!(plan.writes.is_empty());
    assert_eq!(states(&plan), [State::ErrApplied]);
}

#[test]
fn an_agent_gets_nothing_that_it_would_misread_and_holds_no_other_cluster() {
    let gated = "partitions: [{name: canary, gate: {}}, {name: rest}]";
    for strategy in ["", "maxUnavailable: 1", "maxNew: 1", "offline: Wait, maxUnavailable: 1", gated] {
        for (is_running, state, kept) in [(true, State::OutOfSync, "one"), (false, State::Pending, "-")] {
            let mut hub = Hub::empty(3, strategy);
            (0..3).for_each(|index| hub.cluster(index).partitions = vec![index / 2]);
            if is_running {
                hub.settle();
            }
            let before = hub.cluster(0).existing.clone();
            (0..3).for_each(|index| hub.cluster(index).desired = revision_needing("two", "content/v1,content/v2"));
            (1..3).for_each(|index| hub.cluster(index).agent_features = Features::parse("content/v1,content/v2"));
            let plan = hub.settle();
            assert_eq!(hub.live(), [kept, "two", "two"], "{strategy}");
            assert_eq!(hub.cluster(0).existing, before);
            assert_eq!(states(&plan), [state, State::Ready, State::Ready]);
            let holds: Vec<&Hold> = plan.holds().map(|(_, hold, _)| hold).collect();
            assert_eq!(holds, [&Hold::AgentUpgrade { missing: Features::parse("content/v2") }]);
            assert_eq!(plan.outdated_agents.clusters.clusters, ["fleet/c0"]);

            hub.cluster(0).agent_features = Features::parse("content/v1,content/v2");
            assert_eq!(hub.settle().outdated_agents, Default::default());
            assert_eq!(hub.live(), ["two"; 3]);
        }
    }
}

#[test]
fn the_upgrade_of_an_agent_does_not_undo_a_rollback() {
    let set_inputs = |hub: &mut Hub, inputs: &str| {
        hub.snapshot.resolved = Arc::new(Resolved { inputs: Some(inputs.into()), ..Resolved::default() });
    };
    let mut hub = Hub::running(2, "");
    set_inputs(&mut hub, "a bad commit");
    (0..2).for_each(|index| hub.cluster(index).desired = revision_needing("two", "content/v2"));
    hub.cluster(0).agent_features = Features::parse("content/v1,content/v2");
    let revision = hub.settle().rollout.status.revision;
    hub.annotate(labels::REQUESTS, &json!({"revision": revision, "rollback": true}).to_string());
    hub.settle();
    set_inputs(&mut hub, "a comment");
    hub.settle();

    hub.cluster(1).agent_features = Features::parse("content/v1,content/v2");
    assert_eq!(hub.settle().rollout.status.revision, revision);
    assert_eq!(hub.live(), ["one", "one"]);
}

#[test]
fn what_an_agent_already_has_is_not_held_when_its_features_shrink() {
    let mut hub = Hub::running(1, "");
    hub.cluster(0).agent_features = Features::default();
    let plan = hub.reconcile();
    assert!(plan.writes.is_empty() && plan.holds().next().is_none());
}

#[test]
fn a_rollback_returns_to_the_last_revision_that_passed_its_gate() {
    let strategy = "partitions: [{name: canary, gate: {approval: true}}, {name: rest}]";
    let mut hub = Hub::empty(2, strategy);
    hub.bundle().spec.rollout_strategy = tidegate_testing::parse(&format!("{{{strategy}}}"));
    let mut push = |contents: [&str; 2], request: serde_json::Value| {
        let strategy = hub.snapshot.resolved.strategy.clone();
        hub.snapshot.resolved = Arc::new(Resolved { inputs: Some(contents.concat()), strategy, ..Resolved::default() });
        for (index, content) in contents.into_iter().enumerate() {
            hub.cluster(index).partitions = vec![index];
            hub.cluster(index).desired = revision(content);
        }
        let mut request = request;
        request["revision"] = hub.settle().rollout.status.revision.into();
        hub.annotate(labels::REQUESTS, &request.to_string());
        hub.settle();
        hub.live().join(" ")
    };
    assert_eq!(push(["a", "a"], json!({"approved": ["canary"]})), "a a");
    assert_eq!(push(["b", "b"], json!({})), "b a");
    assert_eq!(push(["c", "c"], json!({"rollback": true})), "a a");

    // The canary's deployment passes the gate of a later revision, which leaves it alone.
    assert_eq!(push(["d", "d"], json!({})), "d a");
    assert_eq!(push(["d", "e"], json!({"approved": ["canary"]})), "d e");
    assert_eq!(push(["f", "f"], json!({"rollback": true})), "d e");
}

#[test]
fn an_old_agent_confirms_a_soak_by_a_heartbeat_and_a_new_one_by_its_answer() {
    for is_old in [true, false] {
        let mut hub = Hub::empty(2, "partitions: [{name: canary, gate: {soak: 30s}}, {name: rest}]");
        Arc::get_mut(&mut hub.snapshot.resolved).unwrap().inputs = Some("inputs".into());
        (0..2).for_each(|index| hub.cluster(index).partitions = vec![index]);
        if !is_old {
            hub.cluster(0).agent_features = Features::of_this_release();
        }
        hub.settle();
        hub.cluster(0).heard_at = Some(hub.now);
        hub.wait(31);
        hub.settle();
        assert_eq!(hub.live(), ["one", ""]);
        assert_eq!(hub.spec(0).confirmation_request.is_empty(), is_old);

        hub.cluster(0).heard_at = Some(hub.now);
        hub.settle();
        assert_eq!(hub.live()[1] == "one", is_old);
        let spec = hub.spec(0);
        let confirmation = json!({"request": spec.confirmation_request, "readyMilliseconds": 30_000});
        hub.report(0, json!({"appliedDeploymentID": spec.deployment_id, "ready": true, "confirmation": confirmation}));
        hub.reconcile();
        assert_eq!(hub.live(), ["one", "one"]);
    }
}
