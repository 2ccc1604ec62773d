//! What `approve`, `rollback` and `retry` write, also when another writer gets in between.

use std::sync::{Arc, Mutex};

use axum::http::{Method, StatusCode};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{Bundle, Requests, labels};

use super::annotate;
use super::decide::{self, Action, Change, Refusal};
use super::latest;

/// A Bundle at the revision `r2` with two closed gates, after a merge patch.
fn bundle(change: &Value) -> Bundle {
    let mut bundle = json!({
        "metadata": {"name": "web", "namespace": "shop", "uid": "u", "generation": 1, "resourceVersion": "1"},
        "spec": {},
        "status": {
            "rollout": {"revision": "r2", "missingApprovals": [{"name": "canary"}, {"name": "prod"}], "history": [{"commit": "c2"}, {"commit": "c1"}]},
            "heldRemovals": {"count": 1, "latest": "2027-01-01T00:00:01Z"},
        },
    });
    json_patch::merge(&mut bundle, change);
    serde_json::from_value(bundle).unwrap()
}

fn rollout(fields: Value) -> Value {
    json!({"status": {"rollout": fields}})
}

fn requests(mut fields: Value) -> Requests {
    fields["revision"] = "r2".into();
    serde_json::from_value(fields).unwrap()
}

fn requested(fields: Value) -> Value {
    json!({"metadata": {"annotations": {labels::REQUESTS: json!(requests(fields)).to_string()}}})
}

/// A history in which a change from the Cluster `a` came last.
fn relabelled() -> Value {
    json!([{"revision": "own", "clusters": ["shop/a"], "awaitsApproval": true}, {"commit": "c2"}, {"commit": "c1"}])
}

fn bypass(clusters: &[&str]) -> Action {
    Action::Bypass { clusters: clusters.iter().map(ToString::to_string).collect() }
}

fn rollback(commit: &str) -> Action {
    Action::Rollback(Change::Commit(commit.into()))
}

fn retry(commit: &str) -> Action {
    Action::Retry { commit: commit.into() }
}

#[test]
fn each_action_applies_only_in_its_state() {
    let halted = || rollout(json!({"halted": "failed", "retries": 1}));
    let mut rolled_back_by_hand = requested(json!({"rollback": true}));
    json_patch::merge(&mut rolled_back_by_hand, &rollout(json!({"rolledBack": true})));
    let canary_passed = rollout(json!({"missingApprovals": [{"name": "prod"}]}));
    for (action, state, want) in [
        (Action::Approve, json!({}), Ok(json!({"approved": ["canary"]}))),
        (Action::Approve, canary_passed, Ok(json!({"approved": ["prod"]}))),
        (Action::Approve, halted(), Err(Refusal::Halted)),
        (Action::Approve, rollout(json!({"rolledBack": true})), Err(Refusal::RolledBack)),
        (Action::Approve, rollout(json!({"missingApprovals": []})), Err(Refusal::NothingWaits)),
        (
            Action::Approve,
            rollout(json!({"complete": true, "history": relabelled()})),
            Ok(json!({"approvedChanges": ["own"]})),
        ),
        (Action::Loosen, json!({}), Err(Refusal::NotLoosened)),
        (Action::Loosen, rollout(json!({"loosened": "hash"})), Ok(json!({"loosened": "hash"}))),
        (retry("c2"), rollout(json!({"refused": 1})), Ok(json!({"retries": 1}))),
        (rollback("c2"), rollout(json!({"rolledBack": true})), Ok(json!({"rollback": true}))),
        (rollback("c2"), rolled_back_by_hand, Err(Refusal::AlreadyRolledBack)),
        (bypass(&[]), requested(json!({"rollback": true})), Ok(json!({"now": ["*"]}))),
        (bypass(&[]), rollout(json!({"complete": true})), Err(Refusal::Complete)),
        (bypass(&["shop/a"]), rollout(json!({"complete": true})), Ok(json!({"now": ["shop/a"]}))),
        (rollback("c2"), json!({}), Ok(json!({"rollback": true}))),
        (rollback("c3"), json!({}), Err(Refusal::OlderCommit)),
        (
            rollback("c2"),
            rollout(json!({"history": [{"commit": "c2"}], "irreversible": true})),
            Err(Refusal::FirstRevision),
        ),
        // A renamed GitRepo's first revision returns to what its clusters ran under the old name.
        (rollback("c2"), rollout(json!({"history": [{"commit": "c2"}]})), Ok(json!({"rollback": true}))),
        (rollback("c2"), rollout(json!({"irreversible": true, "complete": true})), Err(Refusal::Irreversible)),
        (retry("c2"), halted(), Ok(json!({"retries": 2}))),
        (retry("c3"), halted(), Err(Refusal::OlderCommit)),
        (retry("c2"), json!({}), Err(Refusal::NotHalted)),
    ] {
        let decision = decide::request(&action, &bundle(&state), &bundle(&state));
        assert_eq!(decision.map(|decision| decision.requests), want.map(requests), "{state}");
    }
}

#[test]
fn a_request_neither_erases_nor_extends_to_what_came_in_between() {
    let canary_passed = rollout(json!({"missingApprovals": [{"name": "prod"}]}));
    for (action, in_between, want) in [
        (Action::Approve, canary_passed, Ok(json!({"approved": ["canary"]}))),
        (Action::Approve, requested(json!({"retries": 1})), Err(Refusal::ConflictingRequest)),
        (Action::Approve, rollout(json!({"revision": "r3"})), Err(Refusal::RevisionChanged)),
        (Action::Approve, json!({"metadata": {"generation": 2}}), Err(Refusal::RevisionChanged)),
        (Action::Approve, json!({"metadata": {"uid": "new"}}), Err(Refusal::RevisionChanged)),
        (bypass(&[]), requested(json!({"rollback": true})), Err(Refusal::ConflictingRequest)),
        (bypass(&["shop/a"]), requested(json!({"now": ["shop/b"]})), Ok(json!({"now": ["shop/b", "shop/a"]}))),
        (rollback("c2"), requested(json!({"approved": ["a"]})), Ok(json!({"approved": ["a"], "rollback": true}))),
    ] {
        let decision = decide::request(&action, &bundle(&json!({})), &bundle(&in_between));
        assert_eq!(decision.map(|decision| decision.requests), want.map(requests), "{in_between}");
    }

    let halted = bundle(&rollout(json!({"halted": "failed"})));
    let metadata = bundle(&requested(json!({"rollback": true}))).metadata;
    let rolled_back = Bundle { metadata, ..halted.clone() };
    assert_eq!(decide::request(&retry("c2"), &halted, &rolled_back), Err(Refusal::ConflictingRequest));
}

#[test]
fn an_approval_of_removals_covers_those_that_its_user_saw() {
    let seen = "2027-01-01T00:00:01Z";
    let later = "2027-01-01T00:00:01.500Z";
    let approved = |time| json!({"metadata": {"annotations": {labels::REMOVALS_APPROVED: time}}});
    for (first, current, want) in [
        (json!({}), json!({"status": {"heldRemovals": {"latest": later}}}), Ok(seen)),
        (json!({}), approved(later), Ok(later)),
        (json!({}), approved("true"), Ok(seen)),
        (approved("2999-01-01T00:00:00Z"), approved("2999-01-01T00:00:00Z"), Ok(seen)),
        (json!({}), rollout(json!({"revision": "r3"})), Err(Refusal::RevisionChanged)),
    ] {
        let until = decide::removals_approved_until(&bundle(&first), &bundle(&current));
        assert_eq!(until, want.map(String::from), "{current}");
    }
}

/// Approves the Bundle as it was before `in_between`, against an API server in memory. Returns what is stored then.
async fn approve_after(in_between: &Value) -> (anyhow::Result<String>, Requests) {
    let mut changed = json!(bundle(in_between));
    changed["metadata"]["resourceVersion"] = "2".into();
    let stored = Arc::new(Mutex::new(changed));
    let shared = stored.clone();
    let server = axum::Router::new().fallback(async move |method: Method, body: String| {
        let mut stored = shared.lock().unwrap();
        if method == Method::PATCH {
            let patch: Value = serde_json::from_str(&body).unwrap();
            if patch["metadata"]["resourceVersion"].as_str().is_some_and(|version| version != "2") {
                return (StatusCode::CONFLICT, json!({"code": 409}).to_string());
            }
            json_patch::merge(&mut stored, &patch);
        }
        (StatusCode::OK, stored.to_string())
    });
    let result =
        annotate::request(&Client::new(server, "shop"), &Default::default(), &bundle(&json!({})), &Action::Approve)
            .await;
    let stored: Bundle = serde_json::from_value(stored.lock().unwrap().clone()).unwrap();
    let annotation = stored.annotations().get(labels::REQUESTS);
    (result, annotation.map(|json| serde_json::from_str(json).unwrap()).unwrap_or_default())
}

#[tokio::test]
async fn a_rollback_between_the_read_and_the_write_of_an_approval_survives() {
    let (result, stored) = approve_after(&requested(json!({"rollback": true}))).await;
    assert!(result.is_ok(), "{result:?}");
    assert_eq!(stored, requests(json!({"approved": ["canary"], "rollback": true})));
}

#[tokio::test]
async fn an_approval_stops_when_the_revision_has_changed() {
    let (result, stored) = approve_after(&rollout(json!({"revision": "r3"}))).await;
    assert_eq!(result.unwrap_err().downcast_ref(), Some(&Refusal::RevisionChanged));
    assert_eq!(stored, Requests::default());
}

#[test]
fn a_rollback_means_the_commit_under_way_or_else_the_latest_change() {
    for (complete, want) in [(false, Change::Commit("c2".into())), (true, Change::OfClusters(vec!["own".into()]))] {
        assert_eq!(latest::change(&[bundle(&rollout(json!({"complete": complete, "history": relabelled()})))]), want);
    }
}

#[test]
fn a_commit_that_reached_no_cluster_is_not_rolled_back() {
    let at = |commit: &str, status: Value| {
        bundle(&json!({"metadata": {"labels": {labels::COMMIT: commit}}, "status": status}))
    };
    let behind = |status: Value| {
        let metadata = json!({"labels": {labels::COMMIT: "c2"}, "annotations": {labels::BEHIND: "true"}});
        bundle(&json!({"metadata": metadata, "status": status}))
    };
    let unrendered = || json!({"unrendered": {"allBut": true}});
    for (bundle, read, synced, want) in [
        (at("c3", unrendered()), "c3", "True", true),
        (behind(json!({})), "c3", "False", true),
        // Another folder cannot be read, and the commit has left this one as it was.
        (at("c2", json!({})), "c3", "False", false),
        (at("c3", json!({})), "c3", "True", false),
        (at("c3", json!({})), "c3", "False", false),
        (at("c2", unrendered()), "c2", "True", false),
        (behind(json!({"rollout": {"halted": "failed"}})), "c3", "False", false),
    ] {
        let status = json!({"commit": read, "conditions": [{"type": "Synced", "status": synced}]});
        let repo = serde_json::from_value(json!({"metadata": {}, "spec": {"repo": "a"}, "status": status})).unwrap();
        let found = latest::undeployed_commit(
            std::slice::from_ref(&bundle),
            Some(&tidegate_model::source::SourceObject::GitRepo(repo)),
        );
        assert_eq!(found.is_some(), want, "{read} {synced} {:?}", bundle.status);
    }
}
