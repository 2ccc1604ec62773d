//! One row for each deletion rule.

use kube::api::PropagationPolicy;

use super::fixtures::*;
use crate::member::deletion::Disposition::{Delete, Forget, Keep, Wait};
use crate::member::deletion::{Disposition, Forecast, KeepReason, NamespaceUse, PruneContext, Trigger, disposition};
use crate::member::leftover::WaitReason;
use crate::member::record::Item;
use crate::member::{Cause, Seen};

const CRD: &str = "CustomResourceDefinition";
const CLAIM: &str = "PersistentVolumeClaim";
const KEPT: &str = "annotations: {helm.sh/resource-policy: keep}";

/// `None` stands for a deletion.
fn objection(disposition: Disposition) -> Option<Disposition> {
    if matches!(disposition, Delete(_)) { None } else { Some(disposition) }
}

#[test]
fn an_object_is_deleted_unless_a_rule_objects() {
    use Trigger::{Prune, Removal, Rollback};
    let terminating = WaitReason::Terminating { finalizers: vec!["a".into()] };
    for (trigger, kind, metadata, settings, want) in [
        (Prune, "ConfigMap", "", "", None),
        (Prune, CLAIM, "", "", None),
        (Prune, "ConfigMap", "labels: {}", "", Some(Keep(KeepReason::NotOurs))),
        (Prune, "ConfigMap", "labels: {tidegate.io/deployment: other}", "", Some(Keep(KeepReason::NotOurs))),
        (Prune, "ConfigMap", "uid: u2", "", Some(Keep(KeepReason::NotOurs))),
        (Prune, "ConfigMap", KEPT, "", Some(Keep(KeepReason::ResourcePolicy))),
        (Prune, "ConfigMap", "annotations: {helm.sh/resource-policy: keep, tidegate.io/shielded: ''}", "", None),
        (
            Removal,
            "Secret",
            "annotations: {tidegate.io/part-of-agent: 'true'}",
            "",
            Some(Keep(KeepReason::PartOfAgent)),
        ),
        (Prune, CRD, "", "", Some(Keep(KeepReason::Crd))),
        (Prune, CRD, "", "deleteCRDResources: true", None),
        (Removal, "Namespace", "", "deleteNamespace: true", Some(Keep(KeepReason::Namespace))),
        (Prune, "ConfigMap", "deletionTimestamp: t, finalizers: [a]", "", Some(Wait(terminating))),
        (Prune, "ConfigMap", "", "keepResources: true", None),
        (Removal, "ConfigMap", "", "keepResources: true", Some(Keep(KeepReason::KeepResources))),
        (Rollback, "ConfigMap", "", "", None),
        (Rollback, CLAIM, "", "", Some(Wait(WaitReason::RolledBack))),
        (Rollback, CRD, "", "deleteCRDResources: true", Some(Wait(WaitReason::RolledBack))),
    ] {
        let item = item(kind, "x");
        let live = live(&item.key, metadata);
        let found = disposition(&item, Seen::Present(&live), &context(trigger, &options(settings), &Seen::Absent));
        assert_eq!(objection(found), want, "{kind} {metadata} {settings}");
    }
}

#[test]
fn the_inventory_and_the_deployment_can_put_a_deletion_off() {
    let ours = item(CLAIM, "x");
    let live = live(&ours.key, "");
    let options = options("");
    let wanted = wanted_by_other(std::slice::from_ref(&ours.key));
    let prune = context(Trigger::Prune, &options, &Seen::Absent);
    let stranded = Item { stranded: true, ..ours.clone() };
    let taken_over = Item { created: false, ..item("ConfigMap", "x") };
    let pending = ["b".to_owned()];
    for (item, cx, want) in [
        (&stranded, prune, Some(WaitReason::StrandedVolume)),
        (&stranded, PruneContext { trigger: Trigger::Removal, ..prune }, None),
        (&stranded, PruneContext { receivers: &wanted, ..prune }, Some(WaitReason::MovingTo("other".into()))),
        (&ours, PruneContext { receivers: &wanted, ..prune }, Some(WaitReason::MovingTo("other".into()))),
        (&ours, PruneContext { receivers: &Seen::NOT_READ, ..prune }, Some(WaitReason::Unknown(Cause::NotRead))),
        (&ours, PruneContext { is_window_closed: true, ..prune }, Some(WaitReason::WindowClosed)),
        (
            &ours,
            PruneContext { pending_receivers: &pending, ..prune },
            Some(WaitReason::PendingReceivers(pending.to_vec())),
        ),
        (&taken_over, PruneContext { trigger: Trigger::Rollback, ..prune }, Some(WaitReason::RolledBack)),
    ] {
        assert_eq!(objection(disposition(item, Seen::Present(&live), &cx)), want.map(Wait), "{item:?}");
    }
    assert_eq!(disposition(&ours, Seen::Absent, &prune), Forget);
    assert_eq!(disposition(&ours, failed(403), &prune), Wait(WaitReason::Unknown(Cause::Failed(api_error(403)))));
}

#[test]
fn force_replaces_only_what_holds_no_data_and_is_not_kept() {
    let allowed = "annotations: {tidegate.io/replace: 'true'}";
    for (kind, metadata, is_forced, want) in [
        ("Service", "", true, Ok(PropagationPolicy::Background)),
        ("StatefulSet", "", true, Ok(PropagationPolicy::Orphan)),
        ("Service", "", false, Err(KeepReason::ReplaceNotAllowed)),
        ("Service", KEPT, true, Err(KeepReason::ResourcePolicy)),
        ("Service", "annotations: {tidegate.io/replace: 'false'}", true, Err(KeepReason::ReplaceNotAllowed)),
        (CLAIM, "", true, Err(KeepReason::HoldsData)),
        ("Site", "", true, Err(KeepReason::HoldsData)),
        (CLAIM, allowed, false, Ok(PropagationPolicy::Background)),
    ] {
        let item = item(kind, "x");
        let manifest = &live(&item.key, metadata);
        let trigger = Trigger::Replace { manifest, is_forced };
        let found = match disposition(&item, Seen::Present(manifest), &context(trigger, &options(""), &Seen::NOT_READ))
        {
            Delete(deletion) => Ok(deletion.propagation),
            Keep(reason) => Err(reason),
            other => panic!("{other:?}"),
        };
        assert_eq!(found, want, "{kind} {metadata}");
    }
}

#[test]
fn a_namespace_is_deleted_only_if_the_agent_made_it_and_nobody_uses_it() {
    let item = item("Namespace", "shop");
    let made = "annotations: {tidegate.io/made-by: agent}";
    let made_and_kept = "annotations: {tidegate.io/made-by: agent, helm.sh/resource-policy: keep}";
    let decide = |settings: &str, metadata: &str, is_used, kept_objects, receivers: &Seen<_>| {
        let usage = NamespaceUse { agent_namespace: "agent", is_used, kept_objects };
        let options = options(settings);
        let cx = context(Trigger::NamespaceCleanup(&usage), &options, receivers);
        objection(disposition(&item, Seen::Present(&live(&item.key, metadata)), &cx))
    };
    let asked = "deleteNamespace: true";
    for (settings, metadata, is_used, kept_objects, want) in [
        (asked, made, false, Seen::Absent, None),
        ("", made, false, Seen::Absent, Some(Keep(KeepReason::Namespace))),
        (
            "deleteNamespace: true, keepResources: true",
            made,
            false,
            Seen::Absent,
            Some(Keep(KeepReason::KeepResources)),
        ),
        (asked, "", false, Seen::Absent, Some(Keep(KeepReason::NamespaceNotCreatedByAgent))),
        (asked, made_and_kept, false, Seen::Absent, Some(Keep(KeepReason::ResourcePolicy))),
        (asked, made, true, Seen::Absent, Some(Keep(KeepReason::NamespaceInUse))),
        (asked, made, false, Seen::Present(()), Some(Keep(KeepReason::NamespaceHasKeptObjects))),
        (asked, made, false, Seen::NOT_READ, Some(Wait(WaitReason::Unknown(Cause::NotRead)))),
    ] {
        assert_eq!(decide(settings, metadata, is_used, kept_objects, &Seen::Absent), want, "{settings} {metadata}");
    }
    let wanted = wanted_by_other(std::slice::from_ref(&item.key));
    assert_eq!(decide(asked, made, false, Seen::Absent, &wanted), Some(Keep(KeepReason::NamespaceInUse)));
    assert!(matches!(decide(asked, made, false, Seen::Absent, &Seen::NOT_READ), Some(Wait(_))));
}

#[test]
fn a_forecast_follows_the_same_rules() {
    let options = options("defaultNamespace: shop, deleteNamespace: true");
    let update = Forecast { options: &options, is_removal: false, is_chart: true, is_other_release: false };
    let removal = Forecast { is_removal: true, ..update };
    let displaced = Forecast { is_other_release: true, ..update };
    for (forecast, kind, name, metadata, want) in [
        (&update, "ConfigMap", "x", "labels: null", None),
        (&update, "ConfigMap", "x", KEPT, Some(Keep(KeepReason::ResourcePolicy))),
        (&update, "Job", "x", "annotations: {helm.sh/hook: pre-install}", Some(Keep(KeepReason::Hook))),
        (&update, "Namespace", "shop", "", Some(Keep(KeepReason::Namespace))),
        (&removal, "Namespace", "shop", "", None),
        (&removal, "Namespace", "other", "", Some(Keep(KeepReason::Namespace))),
        (&update, CLAIM, "x", "", Some(Wait(WaitReason::KeptVolume { uid: String::new() }))),
        (&removal, CLAIM, "x", "", Some(Wait(WaitReason::KeptVolume { uid: String::new() }))),
        (&displaced, "ConfigMap", "x", "", None),
    ] {
        assert_eq!(objection(forecast.of_departure(&live(&key(kind, name), metadata))), want, "{kind} {metadata}");
    }
}
