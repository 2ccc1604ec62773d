//! The hub's part in keeping volumes: approvals, and agents that are too old to keep them.

use std::sync::Arc;

use serde_json::{Value, json};
use tidegate_api::{Options, labels};
use tidegate_model::features::Features;
use tidegate_model::stored::DeploymentId;
use tidegate_model::volumes;

use super::fixture::{Hub, revision};
use super::{DesiredDeployment, Intent, Objects, StoredVariant};

fn claim() -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": "shop", "name": "data", "uid": "u1"})
}

/// The agent reports Ready, with the claim in the list `field`.
fn report_claim(hub: &mut Hub, field: &str) {
    let id = hub.spec(0).deployment_id;
    let counts = json!({"desiredReady": 1});
    hub.report(0, json!({"appliedDeploymentID": id, "ready": true, "resourceCounts": counts, field: [claim()]}));
}

#[test]
fn an_approval_names_one_volume_and_ends_with_the_next_revision() {
    let mut hub = Hub::running(1, "");
    report_claim(&mut hub, "keptVolumes");
    let stamp = hub.spec(0).stamp;
    hub.annotate(labels::VOLUMES_APPROVED, &volumes::approval("u2", &stamp));
    assert!(hub.reconcile().writes.is_empty());
    hub.annotate(labels::VOLUMES_APPROVED, &volumes::approval("u1", &stamp));
    hub.settle();
    assert_eq!(hub.spec(0).approved_volumes, ["u1"]);

    // The claim is taken back before the agent has deleted it, and is then dropped again.
    for content in ["two", "three"] {
        hub.cluster(0).desired = revision(content);
        hub.settle();
    }
    report_claim(&mut hub, "keptVolumes");
    hub.reconcile();
    assert!(hub.spec(0).approved_volumes.is_empty());
}

#[test]
fn an_old_agent_gets_every_change_but_one_that_may_take_a_volume() {
    let with_claim = || Objects::Rendered(vec![serde_json::from_value(claim()).unwrap()]);
    for (features, objects, delete_volumes, want) in [
        ("deployment/v1", with_claim(), None, "two"),
        ("deployment/v1", Objects::Rendered(Vec::new()), None, "one"),
        ("deployment/v1", Objects::Rendered(Vec::new()), Some(true), "two"),
        ("deployment/v1", Objects::OnMember, None, "one"),
        ("deployment/v2", Objects::Rendered(Vec::new()), None, "two"),
        ("deployment/v2", Objects::OnMember, None, "two"),
    ] {
        let mut hub = Hub::running(1, "");
        report_claim(&mut hub, "appliedObjects");
        let case = format!("{features} {objects:?} {delete_volumes:?}");
        let options = Options { delete_volumes, ..Options::default() };
        let id = DeploymentId::new("two", &options);
        let variant = Arc::new(StoredVariant { content: "two".into(), options, objects, ..Default::default() });
        let desired = DesiredDeployment { id, variant, values: None, needs: Features::default() };
        hub.cluster(0).desired = Some(Ok(Arc::new(desired)));
        hub.cluster(0).agent_features = Features::parse(features);
        hub.reconcile();
        assert_eq!(hub.live(), [want], "{case}");
    }
}

#[test]
fn an_old_agent_is_asked_for_no_removal_that_takes_a_volume() {
    for (intent, waits) in [(Intent::Deploy { paused: false }, true), (Intent::Remove, false)] {
        let mut hub = Hub::running(1, "");
        report_claim(&mut hub, "appliedObjects");
        hub.snapshot.intent = intent;
        hub.cluster(0).desired = None;
        let plan = hub.reconcile();
        assert!(plan.writes.is_empty());
        assert_eq!(plan.removal_waits, waits);

        hub.cluster(0).agent_features = Features::of_this_release();
        hub.reconcile();
        assert!(hub.spec(0).remove);
    }
}
