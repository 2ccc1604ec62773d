//! The planner's rules for clusters that are no longer targeted.

use k8s_openapi::jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tidegate_api::labels;
use tidegate_model::Key;
use tidegate_model::status::Cause;

use super::fixture::{Hub, error, revision};
use super::{BundlePlan, Intent, RecentRemovals, Write};

fn untarget(hub: &mut Hub, index: usize) -> BundlePlan {
    hub.cluster(index).desired = None;
    hub.settle()
}

fn store_record(hub: &mut Hub, json: String) {
    hub.namespaces.get_mut("cluster-0").unwrap().annotations = Some([(labels::RECENT_REMOVALS.into(), json)].into());
}

#[test]
fn a_deployment_is_deleted_only_once_this_very_removal_is_carried_out() {
    let mut hub = Hub::running(1, "");
    hub.cluster(0).desired = None;
    hub.snapshot.intent = Intent::Abandon;
    assert!(hub.reconcile().writes.is_empty());
    hub.snapshot.intent = Intent::Remove;
    hub.bundle().spec.options.keep_resources = Some(true);
    hub.reconcile();
    assert!(hub.spec(0).remove);
    assert_eq!(hub.spec(0).options.keep_resources, Some(true));

    hub.snapshot.intent = Intent::Abandon;
    hub.report(0, json!({"removedGeneration": 1}));
    assert!(hub.reconcile().writes.is_empty());
    hub.report(0, json!({"removedGeneration": 2}));
    assert!(matches!(hub.reconcile().writes.values().next(), Some(Write::Delete(_))));
}

#[test]
fn a_removal_is_taken_back_when_the_cluster_is_targeted_again() {
    for desired in [error(), revision("one")] {
        let mut hub = Hub::running(1, "");
        hub.cluster(0).desired = None;
        hub.reconcile();
        assert!(hub.spec(0).remove);
        hub.cluster(0).desired = desired;
        hub.reconcile();
        assert!(!hub.spec(0).remove);
    }
}

#[test]
fn the_limit_counts_removals_that_arrive_one_by_one() {
    let mut hub = Hub::running(5, "removalLimit: 2");
    untarget(&mut hub, 0);
    untarget(&mut hub, 1);
    let plan = untarget(&mut hub, 2);
    assert_eq!(hub.live(), ["-", "-", "one", "one", "one"]);
    assert_eq!(plan.problem.map(|problem| problem.cause), Some(Cause::HeldRemoval));

    // What is held stays held when the others stop counting, and an approved removal does not count.
    hub.wait(600);
    let held = hub.settle().held_removals();
    assert_eq!(held.count, 1);
    hub.annotate(labels::REMOVALS_APPROVED, &held.latest);
    hub.settle();
    untarget(&mut hub, 3);
    untarget(&mut hub, 4);
    assert_eq!(hub.live(), ["-"; 5]);
}

#[test]
fn the_limit_counts_the_other_bundles_that_have_left_a_cluster() {
    let at = |names: &[&str], time| {
        let bundles: serde_json::Map<_, _> = names.iter().map(|name| (format!("fleet/{name}"), json!(time))).collect();
        json!({"version": 1, "bundles": bundles}).to_string()
    };
    let recent = "1970-01-01T00:55:00Z";
    for (record, also_leaving, want) in [
        (at(&["a"], recent), None, "-"),
        (at(&["a", "web"], recent), Some("a"), "-"),
        (at(&["a", "b"], "1970-01-01T00:50:00Z"), None, "-"),
        (at(&["a", "b"], recent), None, "one"),
        (at(&["a"], recent), Some("b"), "one"),
        (r#"{"version": 2}"#.into(), None, "one"),
        ("damaged".into(), None, "one"),
    ] {
        let mut hub = Hub::running(1, "removalLimit: 2");
        hub.wait(3600);
        store_record(&mut hub, record.clone());
        hub.cluster(0).leaving_bundles.extend(also_leaving.map(|name| Key::new("fleet", name)));
        untarget(&mut hub, 0);
        assert_eq!(hub.live(), [want], "{record}");
    }
}

#[test]
fn no_sequence_of_changes_removes_more_than_the_limit_within_ten_minutes() {
    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let limit = random.random_range(0..4);
        let mut hub = Hub::running(8, &format!("removalLimit: {limit}"));
        let mut next = 0;
        while next < 8 {
            let end = (next + random.random_range(1..3)).min(8);
            (next..end).for_each(|index| hub.cluster(index).desired = None);
            hub.settle();
            hub.wait(random.random_range(0..70));
            next = end;
        }
        assert!(hub.live().iter().filter(|live| **live == "-").count() <= limit, "seed {seed}");
    }
}

#[test]
fn the_record_has_a_version_and_stays_within_an_annotation() {
    let now = Timestamp::UNIX_EPOCH;
    let one = RecentRemovals::default().with(&Key::new("fleet", "web"), now);
    assert_eq!(one.to_annotation(), r#"{"version":1,"bundles":{"fleet/web":"1970-01-01T00:00:00Z"}}"#);
    let longest = |index: usize| Key::new(&"n".repeat(63), &format!("{index:063}"));
    let full = (0..1_010).fold(one, |record, index| record.with(&longest(index), now));
    assert_eq!(full.bundles(now).count(), 1_000);
    assert!(full.to_annotation().len() < 200_000);
    assert_eq!(full.with(&longest(0), Timestamp::from_second(600).unwrap()).bundles(now).count(), 1);
}

#[test]
fn only_a_time_that_has_passed_approves_a_removal() {
    for (approval, want, is_invalid) in [
        ("true", "one", true),
        ("2999-01-01T00:00:00.000Z", "one", true),
        ("1970-01-01T00:00:59.999Z", "one", false),
        ("1970-01-01T02:00:30+02:00", "one", false),
        ("1970-01-01T00:01:00.000Z", "-", false),
    ] {
        let mut hub = Hub::running(1, "removalLimit: 0");
        hub.annotate(labels::REMOVALS_APPROVED, approval);
        hub.wait(60);
        let plan = untarget(&mut hub, 0);
        assert_eq!(hub.live(), [want], "{approval}");
        assert_eq!(plan.warnings.iter().any(|warning| warning.cause == Cause::InvalidApproval), is_invalid);
    }
}

#[test]
fn an_approval_from_the_future_does_not_become_valid_with_time() {
    let mut hub = Hub::running(1, "removalLimit: 0");
    hub.annotate(labels::REMOVALS_APPROVED, "1970-01-01T01:00:00.000Z");
    untarget(&mut hub, 0);
    hub.wait(7200);
    let plan = hub.settle();
    assert_eq!(hub.live(), ["one"]);

    hub.annotate(labels::REMOVALS_APPROVED, &plan.held_removals().latest);
    assert_eq!(hub.settle().held_removals(), Default::default());
    assert_eq!(hub.live(), ["-"]);
}
