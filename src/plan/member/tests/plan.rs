//! The actions of an apply and of a removal, and what they do to the inventory.

use serde_json::Value;
use tidegate_api::ResourceKey;

use super::fixtures::*;
use crate::member::deletion::Trigger;
use crate::member::desired::DesiredObject;
use crate::member::ownership::{Claim, Holder, Provenance};
use crate::member::plan::ApplyAction::{Prepare, Protect, Run, TakeDroppedFields, TransferFields, WatchJobs};
use crate::member::plan::{self, ApplyPlan, HelmState, MemberState, ObservedItem, RemovalPlan, RemovalState, Writer};
use crate::member::record::{Item, Record, Release, Revision};
use crate::member::sequence::{Occasion, Step};
use crate::member::{Seen, inventory};

fn desired(kind: &str, name: &str) -> DesiredObject {
    DesiredObject { key: key(kind, name), ..DesiredObject::default() }
}

/// Plans for a CRD, a Namespace and a Job that are new, a ConfigMap `ours`, and one that has `moved` to another bundle.
fn apply(settings: &str, writer: &Writer) -> ApplyPlan {
    let all = [
        desired("CustomResourceDefinition", "crd"),
        desired("Namespace", "shop"),
        desired("ConfigMap", "moved"),
        desired("ConfigMap", "ours"),
        desired("Job", "job"),
    ];
    let ours = live(&all[3].key, "");
    let mut claims = vec![Claim::default(); 5];
    claims[2] = Claim { existing: None, holders: vec![Holder::unexamined("other".into())], is_given_up: true };
    claims[3].existing = Some(Provenance::from_labels(&ours, "app"));
    let live = [None, None, None, Some(ours), None];
    let inventory = [item("ConfigMap", "old")];
    let state = MemberState {
        options: &options(settings),
        inventory: &inventory,
        live: &live,
        claims: &claims,
        occasion: Occasion::Upgrade,
    };
    plan::apply(&all, &state, writer).unwrap()
}

#[test]
fn namespaces_come_first_and_all_that_is_written_is_recorded() {
    let plan = apply("", &Writer::Agent);
    let wave = |number, objects: &[usize]| Run(Step::Wave { number, objects: objects.into(), is_awaited: false });
    let want = [TransferFields(3), TakeDroppedFields(3), WatchJobs(4), wave(i32::MIN, &[1]), wave(0, &[0, 3, 4])];
    assert_eq!(plan.actions, want);
    assert_eq!(plan.moved, [2]);
    let recorded: Vec<_> = plan.inventory.iter().map(|item| (item.key.name.as_str(), item.created)).collect();
    assert_eq!(recorded, [("old", true), ("ours", false), ("crd", true), ("job", true)]);
}

#[test]
fn whatever_helm_could_delete_is_protected() {
    let map = |name| key("ConfigMap", name);
    let helm = HelmState {
        released: [map("old"), map("moved"), map("ours")].into(),
        deployed: [map("old")].into(),
        refused: vec![3],
    };
    let mut want = vec![
        TransferFields(3),
        TakeDroppedFields(3),
        WatchJobs(4),
        Prepare(3),
        Protect(map("moved")),
        Protect(map("old")),
    ];
    assert_eq!(apply("", &Writer::Helm(&helm)).actions, want);
    want.push(Protect(map("ours")));
    assert_eq!(apply("helm: {atomic: true}", &Writer::Helm(&helm)).actions, want);
}

#[test]
fn a_chart_may_become_empty_only_with_allow_empty() {
    assert!(plan::check_not_empty(&[], true, &options("")).is_err());
    assert!(plan::check_not_empty(&[], true, &options("allowEmpty: true")).is_ok());
    assert!(plan::check_not_empty(&[], false, &options("")).is_ok());
    assert!(plan::check_not_empty(&[desired("Secret", "a")], true, &options("")).is_ok());
}

#[test]
fn a_prune_goes_in_reverse_and_a_rollback_skips_volumes() {
    let inventory = [item("PersistentVolumeClaim", "data"), item("Secret", "stays"), item("StatefulSet", "db")];
    let names = |trigger| {
        let departing =
            plan::departing(&inventory, &[key("Secret", "stays")], &context(trigger, &options(""), &Seen::NOT_READ));
        departing.into_iter().map(|item| item.key.name).collect::<Vec<_>>()
    };
    assert_eq!(names(Trigger::Prune), ["db", "data"]);
    assert_eq!(names(Trigger::Rollback), ["db"]);
}

#[test]
fn a_volume_is_stranded_only_by_a_change_of_namespace_or_release() {
    let before = options("defaultNamespace: shop");
    for (settings, want) in [
        ("defaultNamespace: shop", false),
        ("defaultNamespace: typo", true),
        ("defaultNamespace: shop, helm: {releaseName: typo}", true),
    ] {
        let applied = Some(Revision { options: before.clone(), ..Revision::default() });
        let inventory = vec![item("PersistentVolumeClaim", "data"), item("Secret", "a")];
        let mut record = Record { applied, inventory, ..Record::default() };
        inventory::mark_stranded_volumes(&mut record, "app", &Release::of("app", &options(settings)), &[]);
        assert_eq!(record.inventory.iter().map(|item| item.stranded).collect::<Vec<_>>(), [want, false], "{settings}");
    }
}

/// Plans the removal of a chart with one ConfigMap, and says in a few words what the plan is.
fn removal(live: Seen<Value>, holders: &[&str], settings: &str, wanted: &[ResourceKey]) -> String {
    let item: Item = item("ConfigMap", "x");
    let release = Release { namespace: "shop".into(), name: "app".into() };
    let record = Record { inventory: vec![item.clone()], releases: vec![release], ..Record::default() };
    let items = [ObservedItem { item, live, holders: holders.iter().map(ToString::to_string).collect() }];
    let state = RemovalState { record: &record, items: &items, own_releases: &record.releases, skips_hooks: false };
    match plan::removal(&state, &context(Trigger::Removal, &options(settings), &wanted_by_other(wanted))) {
        Err(_) => "fail".into(),
        Ok(RemovalPlan::Wait(_)) => "wait".into(),
        Ok(RemovalPlan::Proceed(removal)) => {
            let steps = [
                ("uninstall", removal.uninstalls),
                ("prune", !removal.record.inventory.is_empty()),
                ("erase", !removal.record.releases.is_empty()),
            ];
            steps.iter().filter(|(_, is_planned)| *is_planned).map(|(step, _)| *step).collect::<Vec<_>>().join(" ")
        }
    }
}

#[test]
fn a_removal_waits_for_moves_and_runs_no_hook_for_what_lives_on() {
    let x = [key("ConfigMap", "x")];
    let present = |metadata| Seen::Present(live(&x[0], metadata));
    assert_eq!(removal(present(""), &[], "", &[]), "uninstall prune erase");
    assert_eq!(removal(present(""), &[], "", &x), "wait");
    assert_eq!(removal(present("labels: {tidegate.io/deployment: other}"), &["other"], "", &x), "prune erase");
    assert_eq!(removal(present(""), &[], "keepResources: true", &[]), "erase");
    assert_eq!(removal(present("annotations: {tidegate.io/part-of-agent: 'true'}"), &[], "", &[]), "");
    assert_eq!(removal(failed(503), &[], "", &[]), "fail");
    assert_eq!(removal(failed(403), &[], "", &[]), "uninstall prune erase");
    assert_eq!(removal(failed(403), &[], "", &x), "wait");
}
