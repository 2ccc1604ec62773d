//! Folders that are dropped or renamed, and clusters that stop being targeted.

use super::*;

#[test]
fn a_removal_goes_through_the_gates_and_can_be_rolled_back() {
    for drops_folder in [true, false] {
        let mut fleet = gated("soak: 30s, approval: true");
        fleet.push(|source| if drops_folder { source.name = None } else { source.targets = [false; 3] });
        assert_eq!(fleet.settled(), "- a a");
        assert_eq!(fleet.rollout().history.len(), 2);
        assert_eq!(fleet.rolled_back(), "a a a");
        assert_eq!(fleet.after(600), "a a a");
        assert_eq!(fleet.retried(), "- a a");
        assert_eq!(fleet.approved(), "- a a");
        assert_eq!(fleet.after(30), "- - -");
    }
}

#[test]
fn a_removal_from_production_alone_waits_for_approval_and_then_tries_one_cluster() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| source.targets[1] = false);
    assert_eq!(fleet.settled(), "a a a");
    assert_eq!(fleet.approved(), "a - a");
    assert_eq!(fleet.approved(), "a - -");
    assert_eq!(fleet.rolled_back(), "a a a");
}

#[test]
fn a_revert_takes_a_waiting_removal_back() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| source.name = None);
    fleet.settle();
    fleet.push(|source| source.name = Some("web".into()));
    assert_eq!(fleet.settled(), "a a a");
    assert!(fleet.rollout().removed.is_empty());
}

#[test]
fn a_renamed_folder_keeps_its_gates_and_leaves_production_only_when_that_is_promoted() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| {
        source.name = Some("shop".into());
        source.base = "b".into();
        source.strategy = json!({});
    });
    assert_eq!(fleet.settled(), "b a a");
    assert_eq!(fleet.bundles["web"].deployments.len(), 2);
    assert_eq!(fleet.approved(), "b b b");
    assert_eq!(Vec::from_iter(fleet.bundles.keys()), ["shop"]);
}

#[test]
fn a_bad_commit_that_renames_the_folder_goes_back() {
    let mut fleet = gated("");
    fleet.push(|source| {
        source.name = Some("shop".into());
        source.base = "bad".into();
    });
    assert_eq!(fleet.settled(), "bad a a");
    assert_eq!(fleet.after(60), "a a a");
    assert_eq!(outcome(&fleet.rollout()), "RolledBack");
    assert_eq!(fleet.commit("c"), "c c c");
    assert_eq!(fleet.bundles.len(), 1);
}

#[test]
fn a_bundle_that_has_left_its_canary_can_leave_production_too() {
    let mut fleet = gated("soak: 30s, approval: true");
    fleet.push(|source| source.targets[0] = false);
    assert_eq!(fleet.after(30), "- a a");
    fleet.push(|source| source.name = None);
    assert_eq!(fleet.settled(), "- a a");
    assert_eq!(fleet.approved(), "- - a");
    fleet.wait(30);
    assert_eq!(fleet.approved(), "- - -");
}

#[test]
fn a_revert_ends_the_rollback_of_a_removal() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| source.name = None);
    fleet.settle();
    fleet.rolled_back();
    fleet.push(|source| source.name = Some("web".into()));
    assert_eq!(fleet.settle().problem, None);
    assert_eq!(fleet.running(), "a a a");
}

#[test]
fn a_rename_does_not_end_a_pause() {
    let mut fleet = Fleet::new("01", json!({}));
    fleet.bundles.get_mut("web").unwrap().bundle.annotations_mut().insert(labels::PAUSED.into(), "true".into());
    fleet.push(|source| source.name = Some("shop".into()));
    assert_eq!(fleet.commit("b"), "a a");
    fleet.bundles.get_mut("web").unwrap().bundle.annotations_mut().remove(labels::PAUSED);
    assert_eq!(fleet.settled(), "b b");
}

#[test]
fn untargeting_a_failing_canary_opens_no_gate() {
    let mut fleet = gated("soak: 5s");
    assert_eq!(fleet.commit("bad"), "bad a a");
    fleet.push(|source| source.targets[0] = false);
    assert_eq!(fleet.after(600), "- a a");
}

#[test]
fn a_rename_does_not_count_as_the_canary_trying_a_change() {
    for is_one_commit in [true, false] {
        let mut strategy = strategy("soak: 30s", "");
        strategy["onFailure"] = "Halt".into();
        let mut fleet = Fleet::new("011", strategy);
        fleet.push(|source| source.overlays[1] = "bad".into());
        if !is_one_commit {
            assert_eq!(fleet.after(600), "a abad a");
        }
        fleet.push(|source| source.name = Some("shop".into()));
        fleet.wait(31);
        assert_eq!(fleet.after(600), "a abad a");
    }
}
