//! Changes that come from a Cluster's labels, groups or values, and clusters that join.

use super::*;

#[test]
fn a_change_from_one_cluster_is_in_the_history_and_can_be_rolled_back() {
    let changes: [Case<Member>; 3] = [
        ("a ax a", |member| member.value = "x".into()),
        ("a - a", |member| member.is_unlabelled = true),
        ("a a2 a", |member| member.ring = 2),
    ];
    for (want, change) in changes {
        let mut strategy = strategy("soak: 1h", "");
        strategy["partitions"][1]["clusterName"] = "12".into();
        let mut fleet = Fleet::new("011", strategy);
        fleet.push(|source| source.overlays[2] = "2".into());
        fleet.wait(3600);
        let revision = fleet.rollout().revision;
        change(&mut fleet.members[1]);
        assert_eq!(fleet.settled(), want);
        let RolloutStatus { history, revision: now, .. } = fleet.rollout();
        assert_eq!(
            (&history[0].clusters[..], history[0].outcome.as_str(), now),
            (&["fleet/1".into()][..], "Complete", revision)
        );
        assert_eq!(fleet.own_change_rolled_back(), "a a a");
        assert_eq!(fleet.rollout().history[0].outcome, "RolledBack");
        assert_eq!(fleet.retried(), want);
    }
}

#[test]
fn bad_values_stop_at_the_canary() {
    let mut strategy = strategy("", "");
    strategy["maxUnavailablePartitions"] = 1.into();
    let mut fleet = Fleet::new("011", strategy);
    fleet.members[0].value = "bad".into();
    fleet.settle();
    fleet.members[1].value = "bad".into();
    assert_eq!(fleet.settled(), "abad a a");
    assert_eq!(fleet.after(60), "a a a");
    assert_eq!(fleet.after(600), "a a a");
    assert_eq!(outcome(&fleet.rollout()), "Complete");
}

#[test]
fn a_change_from_one_cluster_restarts_no_soak_and_voids_no_approval() {
    let mut fleet = gated("soak: 100s, approval: true");
    fleet.commit("b");
    fleet.approved();
    fleet.wait(60);
    fleet.members[0].value = "x".into();
    fleet.members[1].value = "y".into();
    assert_eq!(fleet.after(39), "bx a a");
    assert_eq!(fleet.after(1), "bx by b");
    assert_eq!(fleet.rolled_back(), "a a a");
}

#[test]
fn a_change_from_one_cluster_asks_where_approval_is_required() {
    let mut fleet = Fleet::new("011", strategy("", "requireApproval: true"));
    for (value, before, after) in [("x", "a a a", "a ax a"), ("y", "a ax a", "a ay a")] {
        fleet.members[1].value = value.into();
        assert_eq!(fleet.settled(), before);
        assert_eq!(fleet.approved(), after);
    }
}

#[test]
fn a_canary_that_loses_its_label_opens_no_gate() {
    let mut fleet = gated("soak: 30s");
    fleet.commit("b");
    fleet.members[0].is_unlabelled = true;
    assert_eq!(fleet.after(600), "- a a");
}

#[test]
fn a_label_moves_no_waiting_cluster_ahead_of_a_gate() {
    let mut fleet = gated("approval: true");
    fleet.commit("b");
    fleet.members[1].ring = 0;
    assert_eq!(fleet.settled(), "b a a");
    assert_eq!(fleet.loosened(), "b b a");
}

#[test]
fn a_cluster_that_joins_gets_what_its_partition_runs() {
    let mut fleet = gated("soak: 100s, approval: true");
    fleet.commit("b");
    fleet.wait(50);
    fleet.members.extend([1, 0].map(|ring| Member { ring, value: "x".into(), ..Member::default() }));
    assert_eq!(fleet.settled(), "b a a ax bx");
    fleet.approve();
    assert_eq!(fleet.after(50), "b b b bx bx");

    fleet.push(|source| source.overlays[0] = "2".into());
    fleet.members.push(Member { ring: 1, ..Member::default() });
    assert_eq!(fleet.settled(), "b2 b b bx b2x b");
}

#[test]
fn a_label_moves_no_waiting_removal_ahead_of_a_gate() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| source.name = None);
    fleet.settle();
    fleet.members[1].ring = 0;
    assert_eq!(fleet.settled(), "- a a");
}

#[test]
fn an_edit_of_a_group_moves_no_cluster_ahead_of_a_gate() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| source.overlays = ["0", "1", ""].map(String::from));
    fleet.settle();
    assert_eq!(fleet.approved(), "a0 a1 a1");
    fleet.groups += 1;
    fleet.members.iter_mut().for_each(|member| member.ring = 0);
    assert_eq!(fleet.settled(), "a0 a1 a1");
    assert_eq!(fleet.loosened(), "a0 a0 a0");
}

#[test]
fn a_misspelt_label_removes_nothing_past_an_approval_gate() {
    let mut fleet = gated("approval: true");
    fleet.commit("b");
    fleet.approved();
    fleet.members[1].is_unlabelled = true;
    fleet.members[2].value = "x".into();
    assert_eq!(fleet.settled(), "b b bx");
    assert_eq!(fleet.approved(), "b - bx");
}

#[test]
fn a_change_from_one_cluster_that_fails_for_good_goes_back_before_its_deadline() {
    let mut fleet = gated("");
    fleet.members[1].value = FATAL.into();
    assert_eq!(fleet.after(1), "a a a");
    assert_eq!(fleet.rollout().history[0].outcome, "RolledBack");
}
