//! What passes a gate, and commits that try to weaken one.

use super::*;

#[test]
fn a_revision_cannot_loosen_the_gates_that_judge_it() {
    let mut moved_ahead = strategy("soak: 1h, approval: true", "");
    moved_ahead["partitions"][0]["clusterName"] = "01".into();
    for weaker in [json!({}), strategy("soak: 1h", ""), strategy("soak: 1s, approval: true", ""), moved_ahead] {
        for is_same_commit in [true, false] {
            let mut fleet = gated("soak: 1h, approval: true");
            fleet.push(|source| source.strategy = weaker.clone());
            if !is_same_commit {
                fleet.wait(7200);
            }
            assert_eq!(fleet.commit("b"), "b a a", "{weaker}");
            assert!(fleet.wait(60).warnings.iter().any(|warning| warning.cause == Cause::Loosened));
            assert_eq!(fleet.after(3600), "b a a", "{weaker}");
            assert_eq!(fleet.approved(), "b b b", "{weaker}");
            fleet.wait(3600);
            assert_eq!(fleet.rollout().loosened, "");
        }
    }
}

#[test]
fn an_approval_lets_weaker_gates_in_and_names_them() {
    let mut fleet = gated("soak: 1h, approval: true");
    fleet.commit("b");
    fleet.push(|source| source.strategy = strategy("approval: true", ""));
    fleet.settle();
    assert_eq!(fleet.loosened(), "b a a");
    fleet.push(|source| source.strategy = json!({}));
    assert_eq!(fleet.settled(), "b a a");
    assert_eq!(fleet.loosened(), "b b b");
}

#[test]
fn the_old_rules_end_although_a_partition_that_needs_approval_has_no_cluster() {
    let mut old = strategy("", "requireApproval: true");
    old["partitions"].as_array_mut().unwrap().push(json!({"name": "us", "clusterName": "2", "requireApproval": true}));
    let mut fleet = Fleet::new("011", old);
    fleet.push(|source| source.strategy = json!({}));
    assert_eq!(fleet.commit("b"), "b a a");
    assert_eq!(fleet.approved(), "b b b");
    assert_eq!(fleet.commit("c"), "c c c");
}

#[test]
fn a_stricter_gate_holds_at_once() {
    let mut fleet = Fleet::new("011", strategy("", "requireApproval: true"));
    fleet.commit("b");
    fleet.push(|source| source.strategy = strategy("soak: 1m", "requireApproval: true"));
    fleet.settle();
    assert_eq!(fleet.approved(), "b a a");
    assert_eq!((fleet.after(60), fleet.rollout().loosened), ("b b b".into(), String::new()));
}

#[test]
fn a_condition_that_a_commit_ignores_still_counts_for_that_commit() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| source.ignores_a_condition = true);
    fleet.commit("b");
    let ignored = |fleet: &Fleet| fleet.bundles["web"].deployments[&0].spec.options.ignore.conditions.len();
    assert_eq!(ignored(&fleet), 0);
    fleet.approved();
    assert_eq!(ignored(&fleet), 1);
}

#[test]
fn the_first_cluster_goes_alone_if_the_canary_tried_nothing() {
    let mut fleet = gated("soak: 30s");
    fleet.push(|source| source.overlays[1] = "bad".into());
    let plan = fleet.settle();
    let first = Hold::FirstCluster { partition: "canary".into(), cluster: "fleet/1".into() };
    assert_eq!(Vec::from_iter(plan.holds().map(|(_, hold, _)| hold)), [&first]);
    assert_eq!(fleet.running(), "a abad a");
    assert_eq!(fleet.after(60), "a a a");

    fleet.push(|source| source.overlays[1] = "2".into());
    assert_eq!(fleet.after(29), "a a2 a");
    assert_eq!(fleet.after(1), "a a2 a2");
}

#[test]
fn an_overlay_that_is_pushed_during_a_soak_is_tried_on_one_cluster_too() {
    let mut fleet = gated("soak: 30s");
    fleet.commit("b");
    fleet.wait(10);
    fleet.push(|source| source.overlays[1] = "2".into());
    assert_eq!(fleet.after(29), "b a a");
    assert_eq!(fleet.after(1), "b b2 a");
    assert_eq!(fleet.after(30), "b b2 b2");
}

#[test]
fn the_history_counts_the_clusters() {
    let mut fleet = gated("approval: true");
    fleet.commit("b");
    let entry = &fleet.rollout().history[0];
    assert_eq!((entry.ready, entry.desired_ready), (1, 3));
    let commit = |member| fleet.bundles["web"].deployments[&member].applied_commit();
    assert_eq!([commit(0), commit(1)], ["c3", "c1"]);
}

#[test]
fn every_canary_of_a_first_install_counts() {
    let mut strategy = strategy("", "");
    strategy["partitions"][0]["maxUnavailable"] = 1.into();
    let mut fleet = Fleet::new("001", json!({}));
    fleet.push(|source| source.name = None);
    fleet.settle();
    fleet.members[1].is_broken = true;
    fleet.push(|source| {
        source.name = Some("web".into());
        source.strategy = strategy;
    });
    assert_eq!((fleet.after(60), outcome(&fleet.rollout())), ("a a -".into(), "Halted"));
}

#[test]
fn a_canary_that_a_later_revision_leaves_alone_can_still_fail() {
    let mut fleet = gated("soak: 1h");
    fleet.commit("b");
    fleet.push(|source| source.overlays[1] = "2".into());
    fleet.wait(10);
    fleet.members[0].is_broken = true;
    assert_eq!(fleet.settled(), "a a a");
}

#[test]
fn an_untried_overlay_still_goes_to_one_cluster_after_a_commit_for_all() {
    let mut fleet = gated("");
    fleet.push(|source| source.overlays[1] = "bad".into());
    assert_eq!(fleet.after(60), "a a a");
    assert_eq!(fleet.commit("b"), "b bbad a");
}
