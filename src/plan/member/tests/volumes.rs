//! Nothing that stores data is deleted unless someone has asked for that.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tidegate_api::{BundleDeployment, State};
use tidegate_model::status::{Report, state};
use tidegate_testing::parse;

use super::fixtures::*;
use crate::member::{
    BoundClaims, Disposition, Item, KeepReason, Leftover, NamespaceUse, Outcome, PruneContext, Record, Revision, Seen,
    Trigger, WaitReason, disposition, status,
};

const CLAIM: &str = "PersistentVolumeClaim";

fn with_fields(kind: &str, name: &str, fields: &str) -> Value {
    let mut live = live(&key(kind, name), "annotations: {tidegate.io/made-by: agent, tidegate.io/replace: 'true'}");
    live.as_object_mut().unwrap().extend(parse::<serde_json::Map<_, _>>(&format!("{{{fields}}}")));
    live
}

fn outcome(disposition: Disposition) -> &'static str {
    match disposition {
        Disposition::Delete(_) => "delete",
        Disposition::Wait(WaitReason::KeptVolume { .. }) | Disposition::Keep(KeepReason::BoundVolume) => "keep",
        Disposition::Wait(WaitReason::MovingTo(_)) => "move",
        Disposition::Wait(_) => "wait",
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_bound_claim_or_a_volume_needs_delete_volumes_or_an_approval_of_its_uid() {
    let bound = "status: {phase: Bound}";
    let manifest = with_fields(CLAIM, "x", "");
    let replace = Trigger::Replace { manifest: &manifest, is_forced: true };
    for (trigger, kind, fields, settings, approved, want) in [
        (Trigger::Prune, CLAIM, "status: {phase: Pending}", "", "", "delete"),
        (Trigger::Prune, CLAIM, bound, "", "", "keep"),
        (Trigger::Prune, CLAIM, "status: {phase: Lost}", "", "", "keep"),
        (Trigger::Prune, CLAIM, "spec: {volumeName: disk}", "", "", "keep"),
        (Trigger::Prune, "PersistentVolume", "status: {phase: Released}", "", "", "keep"),
        (Trigger::Prune, CLAIM, bound, "deleteVolumes: true", "", "delete"),
        (Trigger::Prune, CLAIM, bound, "", "u1", "delete"),
        (Trigger::Prune, CLAIM, bound, "", "u2", "keep"),
        (Trigger::Removal, CLAIM, bound, "deleteNamespace: true", "", "keep"),
        (Trigger::Removal, CLAIM, bound, "", "u1", "delete"),
        (Trigger::Rollback, CLAIM, bound, "deleteVolumes: true", "", "wait"),
        (Trigger::Rollback, CLAIM, bound, "", "u1", "delete"),
        (replace, CLAIM, bound, "", "", "keep"),
        (replace, CLAIM, bound, "deleteVolumes: true", "", "delete"),
    ] {
        let options = options(settings);
        let cx = PruneContext { approved_volumes: &[approved.into()], ..context(trigger, &options, &Seen::Absent) };
        let found = disposition(&item(kind, "x"), Seen::Present(&with_fields(kind, "x", fields)), &cx);
        assert_eq!(outcome(found), want, "{kind} {fields} {settings} {approved}");
    }
}

#[test]
fn a_kept_claim_waits_for_no_other_bundle_unless_that_takes_it() {
    let item = item(CLAIM, "x");
    let live = with_fields(CLAIM, "x", "status: {phase: Bound}");
    let options = options("");
    let wanted = wanted_by_other(std::slice::from_ref(&item.key));
    let prune = context(Trigger::Prune, &options, &Seen::Absent);
    let approved = ["u1".to_owned()];
    let pending = ["other".to_owned()];
    for (cx, want) in [
        (PruneContext { pending_receivers: &pending, ..prune }, "keep"),
        (PruneContext { is_window_closed: true, ..prune }, "keep"),
        (PruneContext { receivers: &wanted, ..prune }, "move"),
        (PruneContext { receivers: &wanted, approved_volumes: &approved, ..prune }, "move"),
        (PruneContext { pending_receivers: &pending, approved_volumes: &approved, ..prune }, "wait"),
        (PruneContext { is_window_closed: true, approved_volumes: &approved, ..prune }, "wait"),
    ] {
        assert_eq!(outcome(disposition(&item, Seen::Present(&live), &cx)), want);
    }
}

#[test]
fn the_owner_and_the_namespace_of_a_bound_claim_stay_with_it() {
    let seen = |phase: &str, owner: Value| {
        let mut claim = with_fields(CLAIM, "data-db-0", &format!("status: {{phase: {phase}}}"));
        claim["metadata"]["ownerReferences"] = json!([owner]);
        let mut claims = BoundClaims::default();
        claims.add(&claim);
        Seen::Present(claims)
    };
    let unused = NamespaceUse { agent_namespace: "agent", is_used: false, kept_objects: Seen::Absent };
    let options = options("deleteNamespace: true");
    for (claims, owner, namespace) in [
        (seen("Bound", json!({"kind": "StatefulSet", "uid": "u1"})), "keep", "keep"),
        (seen("Bound", json!({"kind": "StatefulSet", "uid": "u2"})), "delete", "keep"),
        (seen("Pending", json!({"kind": "StatefulSet", "uid": "u1"})), "delete", "delete"),
        (seen("Bound", json!({"kind": "Pod", "uid": "u1", "controller": true})), "delete", "delete"),
        (failed(503), "wait", "wait"),
    ] {
        let decide = |kind, name, trigger| {
            let cx = PruneContext { bound_claims: &claims, ..context(trigger, &options, &Seen::Absent) };
            outcome(disposition(&item(kind, name), Seen::Present(&with_fields(kind, name, "")), &cx))
        };
        assert_eq!(decide("StatefulSet", "db", Trigger::Prune), owner, "{claims:?}");
        assert_eq!(decide("Namespace", "shop", Trigger::NamespaceCleanup(&unused)), namespace, "{claims:?}");
    }
}

#[test]
fn an_owner_of_an_owner_stays_too_and_an_unreadable_one_holds_what_could_own_it() {
    let reference = |name: &str| json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": name}]);
    let owned = |uid: &str, owner: &str| {
        Seen::Present(json!({"metadata": {"namespace": "shop", "uid": uid, "ownerReferences": reference(owner)}}))
    };
    let options = options("");
    // The claim's owner is `db`, and the object in question has the UID `u1`.
    for (case, db, middle, namespace, want) in [
        ("two steps", owned("db", "u1"), Seen::Absent, "shop", "keep"),
        ("three steps", owned("db", "middle"), owned("middle", "u1"), "shop", "keep"),
        ("a cycle", owned("db", "middle"), owned("middle", "db"), "shop", "delete"),
        ("another object has the owner's name", owned("other", "u1"), Seen::Absent, "shop", "delete"),
        ("the owner is gone", Seen::Absent, Seen::Absent, "shop", "delete"),
        ("unreadable, in the same namespace", owned("db", "middle"), failed(503), "shop", "wait"),
        ("unreadable, and cluster-scoped", failed(503), Seen::Absent, "", "wait"),
        ("unreadable, in another namespace", failed(503), Seen::Absent, "till", "delete"),
    ] {
        let mut claim = with_fields(CLAIM, "data-db-0", "status: {phase: Bound}");
        claim["metadata"]["ownerReferences"] = reference("db");
        claim["metadata"]["namespace"] = "shop".into();
        let mut claims = BoundClaims::default();
        claims.add(&claim);
        while let Some(owner) = claims.next_unread_owner() {
            let live = match owner.key.name.as_str() {
                "db" => db.as_ref(),
                "middle" => middle.as_ref(),
                _ => Seen::Absent,
            };
            claims.add_owner(owner, live);
        }
        let claims = Seen::Present(claims);
        let cx = PruneContext { bound_claims: &claims, ..context(Trigger::Prune, &options, &Seen::Absent) };
        let mut item = item("Database", "x");
        item.key.namespace = namespace.into();
        assert_eq!(outcome(disposition(&item, Seen::Present(&with_fields("Database", "x", "")), &cx)), want, "{case}");
    }
}

#[test]
fn a_kept_claim_is_a_warning_on_a_ready_deployment_until_it_is_gone_or_back() {
    let claim = item(CLAIM, "x");
    let mut deployment = BundleDeployment::new("app", parse("{deploymentID: '1', stagedDeploymentID: '1'}"));
    let outcome = |inventory: &[Item]| {
        let applied = Some(Revision { id: "1".into(), ..Revision::default() });
        Outcome { record: Record { applied, inventory: inventory.into(), ..Record::default() }, ..Outcome::default() }
    };
    let inventory = [claim.clone()];
    let kept = Leftover { key: claim.key.clone(), reason: WaitReason::KeptVolume { uid: "u1".into() } };
    let first =
        status::status(&deployment, &Outcome { leftovers: vec![kept], ..outcome(&inventory) }, Timestamp::UNIX_EPOCH);
    assert_eq!(state(&deployment.spec, &first), State::Ready);
    let report = Report::new(&deployment.spec, &first);
    assert!(report.message.is_empty() && report.notice.contains("shop/x"), "{report:?}");

    deployment.status = Some(first);
    for (case, outcome, want) in [
        ("paused, so not looked at", outcome(&inventory), 1),
        ("deleted", outcome(&[]), 0),
        ("taken back", Outcome { keys: vec![claim.key.clone()], ..outcome(&inventory) }, 0),
    ] {
        assert_eq!(status::status(&deployment, &outcome, Timestamp::UNIX_EPOCH).kept_volumes.len(), want, "{case}");
    }
}

#[test]
fn the_owner_of_a_bound_claim_is_lost_neither_with_its_crd_nor_by_a_replacement() {
    let mut claim = with_fields(CLAIM, "data", "status: {phase: Bound}");
    claim["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "Site", "uid": "Site"}]);
    let mut claims = BoundClaims::default();
    claims.add(&claim);
    let claims = Seen::Present(claims);
    let options = options("deleteCRDResources: true");
    let manifest = with_fields("Site", "x", "");
    let replace = Trigger::Replace { manifest: &manifest, is_forced: false };
    for (trigger, kind, fields, want) in [
        (Trigger::Prune, "CustomResourceDefinition", "spec: {group: example.com, names: {kind: Site}}", "keep"),
        (Trigger::Prune, "CustomResourceDefinition", "spec: {group: example.com, names: {kind: Page}}", "delete"),
        (replace, "Site", "", "keep"),
        (replace, "StatefulSet", "", "delete"),
    ] {
        let cx = PruneContext { bound_claims: &claims, ..context(trigger, &options, &Seen::Absent) };
        let mut live = with_fields(kind, "x", fields);
        live["metadata"]["uid"] = kind.into();
        let recorded = Item { uid: kind.into(), ..item(kind, "x") };
        assert_eq!(outcome(disposition(&recorded, Seen::Present(&live), &cx)), want, "{kind} {fields}");
    }
}
