use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{Options, State, labels};
use tidegate_model::Key;
use tidegate_model::status::conditions::{AWAITING_HEIRS, exact_time};
use tidegate_model::stored::DeploymentId;
use tidegate_model::window::{Opening, Phase};

use super::Deployment;
use super::decide::{BundleContext, Decision, Intent, Write, decide};
use super::places::ClusterState;
use super::siblings::Siblings;
use super::targets::{DesiredDeployment, Stored};

const DEPLOY: Intent = Intent::Deploy { paused: false };

fn wanted(content: &str, objects: usize) -> Option<Result<Arc<DesiredDeployment>, String>> {
    let variant = Arc::new(Stored { content: content.into(), is_empty: objects == 0, ..Stored::default() });
    Some(Ok(Arc::new(DesiredDeployment { id: DeploymentId::new(content, &Options::default()), variant, values: None })))
}

fn pass(
    intent: Intent,
    commit: &str,
    wanted: Option<Result<Arc<DesiredDeployment>, String>>,
    existing: Option<&Deployment>,
) -> Decision {
    let (cluster, existing) = (Key::new("fleet", "edge"), existing.cloned().map(Arc::new));
    let place = ClusterState {
        cluster,
        namespace: "cluster-edge".into(),
        prepared: true,
        wanted,
        existing,
        ..ClusterState::default()
    };
    pass_over(place, intent, commit, 0)
}

fn pass_over(place: ClusterState, intent: Intent, commit: &str, second: i64) -> Decision {
    let (bundle, labels) =
        (&Key::new("fleet", "web"), &BTreeMap::from([(labels::COMMIT.to_owned(), commit.to_owned())]));
    let (memory, requests, resolved) = Default::default();
    let (now, keep) = (Timestamp::from_second(second).unwrap(), commit == "keep");
    decide(
        &BundleContext {
            bundle,
            labels,
            depends_on: &[],
            intent,
            keep,
            resolved: &resolved,
            memory,
            requests,
            now,
            seeing_since: now,
            siblings: &Siblings::default(),
            read_at: exact_time(now),
            renamed_at: String::new(),
            approved_until: String::new(),
        },
        &[place],
    )
}

#[test]
fn a_promotion_that_missed_its_window_waits_for_the_next() {
    let at = |second| Timestamp::from_second(second).ok();
    let pass = |existing: &Deployment, second, phase, until| {
        let (opening, existing) =
            (Opening { phase, until: at(until), opens_at: at(until) }, Some(Arc::new(existing.clone())));
        let place = ClusterState {
            cluster: Key::new("fleet", "edge"),
            namespace: "cluster-edge".into(),
            wanted: wanted("s-2", 1),
            existing,
            opening,
            ..ClusterState::default()
        };
        pass_over(place, DEPLOY, "c2", second)
    };
    let promoted = written(pass(&running(), 0, Phase::Open, 60));
    assert_eq!(promoted.spec.not_after, "1970-01-01T00:01:00Z");
    let missed = pass(&promoted, 61, Phase::Closed, 120);
    assert_eq!((state(&missed), missed.plan.unavailable), (State::OutOfSync, 0));
    let again = written(pass(&written(missed), 120, Phase::Open, 180)).spec;
    assert_eq!((again.not_after.as_str(), &again.last_ready), ("1970-01-01T00:03:00Z", &promoted.spec.last_ready));
}

fn written(mut decision: Decision) -> Deployment {
    let (Write::Create(next) | Write::Update(next) | Write::Withdraw(next) | Write::Delete(next)) =
        decision.writes.remove(0).1;
    next
}

fn state(decision: &Decision) -> State {
    decision.reports.values().next().unwrap().state
}

fn running() -> Deployment {
    let mut deployment = written(pass(DEPLOY, "c1", wanted("s-1", 1), None));
    let status = json!({"appliedDeploymentID": deployment.spec.deployment_id, "ready": true, "nonModified": true});
    (**deployment.status.get_or_insert_default(), deployment.metadata.generation) =
        (serde_json::from_value(status).unwrap(), Some(1));
    deployment
}

#[test]
fn a_commit_that_changes_nothing_writes_nothing() {
    let decision = pass(DEPLOY, "c2", wanted("s-1", 1), Some(&running()));
    assert_eq!((decision.writes.len(), state(&decision)), (0, State::Ready));
    let next = written(pass(DEPLOY, "c2", wanted("s-2", 1), Some(&running())));
    assert_eq!(
        (next.labels()[labels::COMMIT].as_str(), &next.spec.deployment_id),
        ("c2", &next.spec.staged_deployment_id)
    );
}

#[test]
fn a_pause_stages_and_holds() {
    for (existing, want) in [(None, State::Pending), (Some(running()), State::OutOfSync)] {
        let decision = pass(Intent::Deploy { paused: true }, "c2", wanted("s-2", 1), existing.as_ref());
        assert_eq!(state(&decision), want);
        let next = written(decision).spec;
        assert!(next.paused && next.staged_deployment_id.starts_with("s-2") && !next.deployment_id.starts_with("s-2"));
    }
}

#[test]
fn an_error_or_an_empty_render_keeps_what_runs() {
    for wanted in [Some(Err("bad".into())), wanted("s-empty", 0)] {
        let decision = pass(DEPLOY, "c2", wanted, Some(&running()));
        assert_eq!((decision.writes.len(), state(&decision)), (0, State::ErrApplied));
    }
}

#[test]
fn a_giver_that_cannot_be_staged_deletes_nothing() {
    let mut giver = running();
    giver.spec.heirs = vec!["the bundle other".into()];
    giver.status.as_mut().unwrap().conditions =
        serde_json::from_value(json!([{"type": "Deployed", "reason": AWAITING_HEIRS}])).unwrap();
    let held = written(pass(DEPLOY, "c2", Some(Err("bad".into())), Some(&giver)));
    assert_eq!(held.spec.heirs, ["the bundle web"]);
    assert!(written(pass(DEPLOY, "c2", wanted("s-1", 1), Some(&held))).spec.heirs.is_empty());
}

#[test]
fn a_cluster_that_is_still_fleets_gives_its_promotion_back() {
    let mut first = written(pass(DEPLOY, "c1", wanted("s-1", 1), None));
    **first.status.get_or_insert_default() =
        serde_json::from_value(json!({"suspended": "Fleet's agent runs", "adoption": {"waiting": true}})).unwrap();
    let decision = pass(DEPLOY, "c2", wanted("s-2", 1), Some(&first));
    assert_eq!((state(&decision), decision.plan.unavailable), (State::Pending, 0));
    assert!(decision.reports.values().all(|report| !report.offline));
    let mut waiting = written(decision);
    assert_eq!(waiting.spec.deployment_id, "");
    waiting.status = None;
    assert!(written(pass(DEPLOY, "c2", wanted("s-2", 1), Some(&waiting))).spec.deployment_id.starts_with("s-2"));
}

#[test]
fn a_deployment_is_deleted_only_once_this_very_order_is_carried_out() {
    assert!(pass(Intent::Abandon, "c1", None, Some(&running())).writes.is_empty());
    let mut ordered = written(pass(DEPLOY, "c1", None, Some(&running())));
    assert!(ordered.spec.remove);
    assert_eq!(written(pass(DEPLOY, "keep", None, Some(&running()))).spec.options.keep_resources, Some(true));
    assert!(!written(pass(DEPLOY, "c1", Some(Err("bad".into())), Some(&ordered))).spec.remove);
    assert!(!written(pass(DEPLOY, "c1", wanted("s-1", 1), Some(&ordered))).spec.remove);

    ordered.metadata.generation = Some(4);
    ordered.status.as_mut().unwrap().removed_generation = Some(2);
    assert!(pass(Intent::Abandon, "c1", None, Some(&ordered)).writes.is_empty());
    ordered.status.as_mut().unwrap().removed_generation = Some(4);
    assert!(matches!(pass(Intent::Abandon, "c1", None, Some(&ordered)).writes[..], [(_, Write::Delete(_))]));
}

#[test]
fn a_namesake_from_another_namespace_is_never_overwritten() {
    let mut foreign = running();
    foreign.labels_mut().insert(labels::BUNDLE_NAMESPACE.into(), "tenant".into());
    let decision = pass(DEPLOY, "c1", wanted("s-2", 1), Some(&foreign));
    assert_eq!((decision.writes.len(), state(&decision)), (0, State::ErrApplied));
}
