//! The slips of an operator's bad week, one by one.

use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{RolloutStatus, labels};
use tidegate_model::status::Cause;
use tidegate_testing::parse;

use super::fleet::{Fleet, Member};
use crate::rollout::{Hold, outcome};

/// What the members run in the end, and an edit.
type Case<T> = (&'static str, fn(&mut T));

/// The ring 0 is a canary with this gate, and the ring 1 is production.
fn strategy(gate: &str, prod: &str) -> Value {
    let partitions =
        format!("[{{name: canary, clusterName: '0', gate: {{{gate}}}}}, {{name: prod, clusterName: '1', {prod}}}]");
    parse(&format!("{{onFailure: Rollback, progressDeadline: 1m, partitions: {partitions}}}"))
}

fn gated(gate: &str) -> Fleet {
    Fleet::new("011", strategy(gate, ""))
}

impl Fleet {
    fn commit(&mut self, base: &str) -> String {
        self.push(|source| source.base = base.into());
        self.settled()
    }

    fn settled(&mut self) -> String {
        self.after(0)
    }

    fn after(&mut self, seconds: i64) -> String {
        self.wait(seconds);
        self.running()
    }

    fn approved(&mut self) -> String {
        self.approve();
        self.settled()
    }

    fn rolled_back(&mut self) -> String {
        self.request(|_, requests| requests.rollback = true);
        self.settled()
    }

    fn own_change_rolled_back(&mut self) -> String {
        self.request(|rollout, requests| requests.rolled_back_changes.push(rollout.history[0].revision.clone()));
        self.settled()
    }

    fn retried(&mut self) -> String {
        self.retry();
        self.settled()
    }

    fn loosened(&mut self) -> String {
        self.request(|rollout, requests| requests.loosened.clone_from(&rollout.loosened));
        self.settled()
    }
}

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
fn a_rollback_sticks_until_a_retry() {
    let edits: [Case<Fleet>; 5] = [
        ("a a a a", |fleet| {
            fleet.members.push(Member { ring: 1, ..Member::default() });
            fleet.push(|source| source.targets[2] = false);
        }),
        ("a a a", |fleet| fleet.push(|source| source.name = Some("shop".into()))),
        ("a a a", |fleet| fleet.push(|source| source.overlays[1] = "2".into())),
        ("a a a", |fleet| fleet.members[0].value = "x".into()),
        ("a a a", |fleet| fleet.secret += 1),
    ];
    for (want, edit) in edits {
        let mut fleet = gated("");
        assert_eq!(fleet.commit("b"), "b b b");
        assert_eq!(fleet.rolled_back(), "a a a");
        edit(&mut fleet);
        assert_eq!(fleet.after(600), want);
        assert_eq!(fleet.settle().problem.map(|problem| problem.cause), Some(Cause::RolledBack));
        assert!(!fleet.retried().contains('a'), "{}", fleet.running());
    }
}

#[test]
fn a_rollback_also_keeps_the_revision_from_clusters_that_never_got_it() {
    let mut fleet = Fleet::new("012", json!({"maxUnavailable": 1, "onFailure": "Rollback", "progressDeadline": "1m"}));
    assert_eq!(fleet.commit("bad"), "bad a a");
    assert_eq!(fleet.after(60), "a a a");
    fleet.push(|source| source.targets[2] = false);
    assert_eq!(fleet.settled(), "a a -");
}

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
fn a_label_moves_no_waiting_cluster_ahead_of_a_gate() {
    let mut fleet = gated("approval: true");
    fleet.commit("b");
    fleet.members[1].ring = 0;
    assert_eq!(fleet.settled(), "b a a");
    assert_eq!(fleet.loosened(), "b b a");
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
fn going_back_to_what_was_last_ready_needs_no_gate() {
    let mut fleet = gated("soak: 1h, approval: true");
    fleet.commit("b");
    fleet.approve();
    assert_eq!(fleet.after(3600), "b b b");
    fleet.members[1..].iter_mut().for_each(|member| member.is_broken = true);
    fleet.settle();
    assert_eq!(fleet.commit("a"), "a a a");
    // What they left as broken is nothing to go back to.
    fleet.members[1..].iter_mut().for_each(|member| member.is_broken = false);
    fleet.settle();
    assert_eq!(fleet.commit("b"), "b a a");
}

#[test]
fn a_copied_secret_is_held_by_nothing_and_never_rolled_back() {
    let mut fleet = gated("soak: 100s");
    fleet.commit("b");
    let revision = fleet.rollout().revision;
    fleet.wait(50);
    fleet.secret = 1;
    assert_eq!((fleet.settled(), fleet.secrets()), ("b a a".into(), ["1".into()].into()));
    assert_eq!(fleet.after(50), "b b b");
    assert_eq!((fleet.rolled_back(), fleet.secrets()), ("a a a".into(), ["1".into()].into()));
    fleet.secret = 2;
    assert_eq!((fleet.settled(), fleet.secrets()), ("a a a".into(), ["2".into()].into()));
    assert_eq!(fleet.rollout().revision, revision);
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
fn a_rollback_that_a_pause_holds_up_outlasts_the_next_revision() {
    let mut fleet = Fleet::new("01", json!({}));
    fleet.commit("b");
    fleet.members[0].is_paused = true;
    assert_eq!(fleet.rolled_back(), "b a");
    fleet.push(|source| source.overlays[1] = "2".into());
    fleet.settle();
    fleet.members[0].is_paused = false;
    assert_eq!(fleet.settled(), "a b2");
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
fn a_label_moves_no_waiting_removal_ahead_of_a_gate() {
    let mut fleet = gated("approval: true");
    fleet.push(|source| source.name = None);
    fleet.settle();
    fleet.members[1].ring = 0;
    assert_eq!(fleet.settled(), "- a a");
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
fn an_untried_overlay_still_goes_to_one_cluster_after_a_commit_for_all() {
    let mut fleet = gated("");
    fleet.push(|source| source.overlays[1] = "bad".into());
    assert_eq!(fleet.after(60), "a a a");
    assert_eq!(fleet.commit("b"), "b bbad a");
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
