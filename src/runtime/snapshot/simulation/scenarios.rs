//! The rules of stages, one by one. The members are dev, staging, and two of production.

use serde_json::{Value, json};
use tidegate_api::{PromotionAction, StageOutcome, StageState, StageWait};
use tidegate_model::stages;
use tidegate_plan::promotion::{self, Description};

use super::hub::key;
use super::world::{self, OTHER, SOAK, World, sha};
use crate::snapshot;

fn strategy(on_failure: Value) -> Value {
    json!({"onFailure": on_failure, "progressDeadline": "30s"})
}

fn gated() -> World {
    World::new(strategy(Value::Null), true)
}

impl World {
    fn described(&self) -> Description {
        let repo = self.hub.repo();
        let state = snapshot::stages::promotion_state(&self.hub.caches, &repo);
        promotion::describe("shop", &stages::parse(repo.stages()).unwrap(), &self.hub.assignment().spec, &state)
    }

    /// Takes a commit all the way to production.
    fn release(&mut self, words: &str) {
        let commit = self.push(words);
        self.promote("prod", commit);
        assert_eq!(self.after(60), format!("{commit} {commit} {commit} {commit}"));
    }
}

#[test]
fn giving_a_running_gitrepo_stages_writes_no_deployment() {
    let mut world = World::without_stages(strategy(Value::Null));
    let writes = world.deployment_writes;
    world.hub.set_stages(world::stages(true));
    assert_eq!(world.after(5), "1 1 1 1");
    assert!(world.described().stages.iter().all(|stage| stage.commit == sha(1) && stage.state == StageState::Passed));
    world.push("");
    world.wait(5);
    assert_eq!(world.described().stages[1].commit, sha(2));
    assert_eq!(world.deployment_writes, writes);
}

#[test]
fn an_update_writes_each_deployment_once_and_a_soak_only_those_that_changed() {
    let mut world = gated();
    let writes = world.deployment_writes;
    world.release("a");
    assert_eq!(world.deployment_writes - writes, 4 + 1);
}

#[test]
fn a_stage_finishes_its_soak_and_then_takes_the_newest_commit() {
    let mut world = gated();
    world.push("a");
    assert_eq!(world.after(12), "2 2 1 1");
    world.push("b");
    world.wait(6);
    world.push("a b");
    assert_eq!(world.after(6), "4 2 1 1");
    let [_, staging, _] = &world.described().stages[..] else { panic!() };
    assert_eq!((staging.state, staging.waits_for), (StageState::Soaking, Some(StageWait::PresentCommit)));
    assert_eq!(world.after(14), "4 4 1 1");
    let prod = &world.described().stages[2];
    assert_eq!((&prod.next_commit, prod.waits_for), (&sha(2), Some(StageWait::Approval)));
    world.promote("prod", 0);
    assert_eq!(world.after(60), "4 4 2 2");
}

#[test]
fn a_promotion_waits_for_its_commit_which_no_stage_then_skips() {
    let mut world = gated();
    world.push("a");
    world.wait(12);
    world.push("a");
    assert_eq!(world.promote("prod", 3), "");
    world.wait(6);
    world.push("a");
    assert_eq!(world.after(100), "4 4 3 3");
    world.push("a");
    world.push("a");
    world.wait(60);
    assert_ne!(world.promote("prod", 5), "");
}

#[test]
fn a_stage_that_cannot_go_on_keeps_a_commit_that_a_later_one_waits_for() {
    for (is_promoted_to_staging, expected) in [(false, "3 3 2 2"), (true, "3 3 1 1")] {
        let mut world = gated();
        world.set_offline("e", true);
        world.push("a");
        assert_eq!(world.promote("prod", 2), "");
        world.wait(12);
        let newer = world.push("b");
        if is_promoted_to_staging {
            assert_eq!(world.promote("staging", newer), "");
        }
        world.wait(20);
        let offers_way_out = world.described().stages[1].message.contains("tidegate promote shop --to staging");
        assert_eq!(offers_way_out, !is_promoted_to_staging);
        world.set_offline("e", false);
        assert_eq!(world.after(120), expected);
    }
}

#[test]
fn one_bundles_failure_holds_the_whole_commit() {
    for (on_failure, failed) in [(Value::Null, "2 1 1 1"), (json!("Rollback"), "1 1 1 1")] {
        let mut world = World::new(strategy(on_failure), false);
        world.push("a bbad");
        assert_eq!(world.after(60), failed);
        assert!(world.described().problem.is_some());
        world.push("a");
        assert!(world.after(60).ends_with("1 1 1"));
        world.push("b");
        assert_eq!(world.after(60), "4 4 4 4");
        assert_eq!(world.described().problem, None);
    }
}

#[test]
fn a_restart_lets_no_bundle_go_on_while_another_of_its_commit_has_halted() {
    let mut world = World::new(strategy(json!("Halt")), false);
    world.label("x", "dev");
    assert_eq!(world.after(20), "1 1 1 1 1");
    world.set_offline("x", true);
    world.push("a bbad");
    world.wait(60);
    world.set_offline("x", false);
    // Each Bundle is the first to be planned after one of the restarts.
    for _ in 0..4 {
        world.hub = world.hub.copy(world.now());
        assert_eq!(world.after(1), "2 1 1 1 1");
    }
}

#[test]
fn a_cluster_that_is_pinned_while_offline_gets_the_whole_commit_when_it_returns() {
    let mut world = World::new(strategy(json!("Halt")), false);
    world.set_offline("q", true);
    let commit = world.push("b");
    assert_eq!(world.after(60), "2 2 2 1");
    world.ask("prod", PromotionAction::Pin, commit, false, "q");
    world.wait(60);
    world.set_offline("q", false);
    assert_eq!(world.after(20), "2 2 2 2");
}

#[test]
fn no_cluster_gets_a_part_of_a_commit_that_does_not_render() {
    let mut world = gated();
    world.push("a binvalid");
    assert_eq!(world.after(10), "1 1 1 1");
    assert_eq!(world.described().stages[0].state, StageState::Failed);
}

#[test]
fn a_possible_fix_need_not_wait_for_the_deadline() {
    let mut world = gated();
    world.push("abad");
    world.wait(5);
    world.push("b");
    assert_eq!(world.after(8), "2 1 1 1");
    world.push("a");
    assert!(world.after(4).starts_with('4'));
}

#[test]
fn a_commit_that_breaks_in_the_soak_or_before_its_approval_goes_no_further() {
    for (seconds, outcome) in [(15, StageOutcome::Failed), (15 + SOAK, StageOutcome::Passed)] {
        let mut world = gated();
        world.push("a");
        world.wait(seconds);
        let until = world.second + 30;
        world.members.get_mut("e").unwrap().applied.get_mut("b").unwrap().ready_at = until;
        world.wait(2);
        world.promote("prod", 2);
        assert_eq!(world.after(20), "2 2 1 1");
        assert_eq!(world.hub.assignment().spec.stages[1].history[0].outcome, outcome);
        world.wait(60);
        if outcome == StageOutcome::Failed {
            assert_eq!(world.running(), "2 2 1 1");
            assert_eq!(world.ask("staging", PromotionAction::Retry, 0, false, ""), "");
            world.promote("prod", 2);
        }
        assert_eq!(world.after(60), "2 2 2 2");
    }
}

#[test]
fn a_stage_with_no_cluster_online_passes_nothing() {
    let mut world = World::new(strategy(Value::Null), false);
    world.set_offline("e", true);
    world.push("a");
    world.wait(100);
    world.push("b");
    assert_eq!(world.after(100), "3 1 1 1");
    world.set_offline("e", false);
    assert_eq!(world.after(60), "3 3 3 3");
}

#[test]
fn a_cluster_that_joins_is_relabelled_or_returns_gets_its_stages_commit() {
    let mut world = gated();
    world.set_offline("q", true);
    world.push("a");
    world.promote("prod", 2);
    world.wait(60);
    world.push("a b c");
    world.label("y", "dev");
    assert_eq!(world.after(60), "3 3 2 1 3");
    world.label("x", "prod");
    world.label("y", "prod");
    world.set_offline("q", false);
    assert_eq!(world.after(20), "3 3 2 2 2 ?");
    assert_eq!(world.hub.approve_removals("prod"), 1);
    assert_eq!(world.after(5), "3 3 2 2 2 2");
    world.label("y", "nowhere");
    world.promote("prod", 3);
    assert_eq!(world.after(20), "3 3 3 3 3 2");
}

#[test]
fn a_rollback_holds_the_stage_and_asks_before_it_removes_a_bundle() {
    let mut world = World::new(strategy(Value::Null), false);
    ["a", "c", "-b"].into_iter().for_each(|words| world.release(words));
    assert!(world.hub.caches.bundles.get(&key("b")).is_none());
    assert_eq!(world.roll_back("prod", 1), "");
    world.roll_back("dev", 1);
    assert_eq!(world.after(10), "? 4 ? ?");
    let deployments = world.hub.caches.deployments_of(&key("a"));
    assert_eq!(deployments.iter().filter(|it| it.spec.rollback).count(), 3);
    world.hub.approve_removals("dev");
    assert_eq!(world.after(10), "1 4 ? ?");
    world.hub.approve_removals("prod");
    world.push("a");
    assert_eq!(world.after(60), "1 4 1 1");
    world.promote("dev", 0);
    assert_eq!(world.after(60), "5 5 1 1");
    world.promote("prod", 0);
    world.wait(20);
    world.push("a");
    assert_eq!(world.after(60), "6 6 6 6");
}

#[test]
fn a_commit_that_a_stage_is_rolled_back_from_goes_no_further() {
    let mut world = gated();
    world.push("a");
    world.wait(60);
    world.roll_back("staging", 0);
    assert_ne!(world.promote("prod", 2), "");
    assert_eq!(world.after(60), "2 1 1 1");
}

#[test]
fn the_last_twenty_commits_and_those_that_a_stage_ran_are_kept() {
    let mut world = gated();
    for _ in 0..45 {
        world.push("a");
        world.wait(5);
    }
    assert_ne!(world.roll_back("dev", 10), "");
    assert_eq!(world.roll_back("dev", 26), "");
    assert_eq!(world.roll_back("staging", 1), "");
    assert_eq!(world.after(10), "26 1 1 1");
}

#[test]
fn a_hotfix_goes_only_where_it_is_sent_and_no_older_commit_undoes_it() {
    let mut world = World::new(strategy(Value::Null), false);
    world.push("a");
    world.wait(12);
    let hotfix = world.hotfix(1, "b");
    assert_ne!(world.promote("prod", hotfix), "");
    world.ask("prod", PromotionAction::Promote, hotfix, true, "");
    world.ask("dev", PromotionAction::Promote, hotfix, true, "");
    assert_eq!(world.after(100), "3 2 3 3");
    world.push("b");
    assert_eq!(world.after(60), "4 4 4 4");
}

#[test]
fn pins_and_a_rollback_work_with_no_stages() {
    let mut world = World::without_stages(strategy(Value::Null));
    assert_eq!(world.ask("all", PromotionAction::Pin, 1, false, "q"), "");
    for commit in 2..=3 {
        world.push("a");
        assert_eq!(world.after(6), format!("{commit} {commit} {commit} 1"));
    }
    world.roll_back("all", 2);
    world.push("a -b");
    assert_eq!(world.after(10), "2 2 2 1");
    world.promote("all", 0);
    assert_eq!(world.after(10), "4 4 4 1");
    world.ask("all", PromotionAction::Unpin, 0, false, "q");
    assert_eq!(world.after(10), "4 4 4 4");
    assert!(snapshot::stages::layout(&world.hub.caches, &world.hub.repo()).is_none());
    assert!(world.hub.caches.bundles.all().iter().all(|it| it.status.as_ref().unwrap().stages.is_empty()));
}

#[test]
fn a_stage_steers_only_its_own_clusters() {
    let mut world = gated();
    assert_ne!(world.ask("dev", PromotionAction::Pin, 1, false, "p"), "");
    assert_eq!(world.ask("prod", PromotionAction::Pin, 1, false, "p"), "");
    assert_ne!(world.ask("dev", PromotionAction::Unpin, 0, false, "p"), "");
}

#[test]
fn a_restored_hub_takes_no_member_back() {
    let mut world = World::new(strategy(Value::Null), false);
    world.push("a");
    world.wait(12);
    let backup = world.hub.copy(world.now());
    world.wait(40);
    world.release("a");
    world.hub = backup.copy(world.now());
    // The restored hub has staging's old report, so it ends the soak, and gives production commit 2.
    world.members.get_mut("e").unwrap().is_offline = true;
    world.ask("staging", PromotionAction::Fetch, 2, false, "");
    let mut assignment = (*world.hub.assignment()).clone();
    assignment.spec.stages[1].history[0].outcome = StageOutcome::Passed;
    world.hub.store(|it| &it.assignments, assignment);
    world.wait(5);
    assert_eq!(world.described().stages[2].commit, sha(2));
    assert_eq!(world.running(), "3 3 3 3");
}

#[test]
fn a_missing_revision_assignment_or_gitrepo_never_means_the_head() {
    let losses: [fn(&World); 3] = [
        |world| {
            world
                .hub
                .caches
                .revisions
                .all()
                .iter()
                .for_each(|it| drop(world.hub.caches.revisions.forget(&tidegate_model::Key::of(&**it))))
        },
        |world| drop(world.hub.caches.assignments.forget(&key("shop"))),
        |world| drop(world.hub.caches.gitrepos.forget(&key("shop"))),
    ];
    for lose in losses {
        let mut world = gated();
        world.push("a -b");
        world.wait(60);
        lose(&world);
        let now = world.now();
        for name in ["a", "b", "a", "b"] {
            assert_eq!(world.hub.reconcile_bundle(name, now).len(), 0);
        }
        assert!(world.hub.caches.bundles.get(&key("b")).is_some());
    }
}

#[test]
fn partitions_order_a_stage_and_one_that_is_in_another_stage_holds_nothing() {
    let partition = |name: &str, gate: Value| json!({"name": name, "clusterName": name, "gate": gate});
    let rest = json!({"name": "rest", "clusterSelector": {}});
    let partitions = json!([partition("d", json!({})), partition("p", json!({"soak": "10s"})), rest]);
    let mut world = World::new(json!({"partitions": partitions}), true);
    world.push("a");
    assert_eq!(world.after(60), "2 2 1 1");
    world.promote("prod", 0);
    assert_eq!(world.after(8), "2 2 2 1");
    assert_eq!(world.after(15), "2 2 2 2");
}

#[test]
fn a_cluster_waits_while_its_partner_is_down_unless_it_is_down_too_or_rolls_back() {
    let mut world = gated();
    world.hub.set_budget("prod", 1);
    world.release("a b");
    world.set_offline("q", true);
    world.hub.write_by_hand(OTHER, "other");
    world.push("a");
    world.promote("prod", 3);
    assert_eq!(world.after(60), "3 3 2 2");
    assert!(!world.members["p"].applied.contains_key(OTHER));
    world.roll_back("prod", 1);
    assert_eq!(world.after(5), "3 3 1 2");
    world.members.get_mut("p").unwrap().applied.get_mut("b").unwrap().ready_at = i64::MAX;
    world.promote("prod", 3);
    assert_eq!(world.after(5), "3 3 3 2");
}

#[test]
fn a_commit_that_was_pushed_between_a_hotfixs_preview_and_its_promotion_does_not_undo_it() {
    let mut world = World::new(strategy(Value::Null), false);
    let hotfix = world.hotfix(1, "b");
    world.push("a");
    world.wait(12);
    world.ask("prod", PromotionAction::Promote, hotfix, true, "");
    assert_eq!(world.after(100), "3 3 2 2");
    world.push("b");
    assert_eq!(world.after(60), "4 4 4 4");
}

#[test]
fn a_stage_that_is_renamed_or_split_keeps_its_rollback() {
    let production = json!({"name": "production", "clusterSelector": {"matchLabels": {"env": "prod"}}});
    let first = json!({"name": "first", "clusterName": "p"});
    let [dev, staging, prod] = world::stages(false).as_array().cloned().unwrap().try_into().unwrap();
    for last in [vec![production.clone()], vec![first.clone(), prod], vec![first, production]] {
        let mut world = World::new(strategy(Value::Null), false);
        world.push("a");
        assert_eq!(world.after(60), "2 2 2 2");
        world.roll_back("prod", 1);
        world.wait(10);
        world.hub.set_stages([vec![dev.clone(), staging.clone()], last].concat().into());
        assert_eq!(world.after(60), "2 2 1 1");
        assert!(world.described().stages[2..].iter().all(|stage| stage.held && stage.commit == sha(1)));
    }
}

#[test]
fn a_stage_whose_clusters_are_behind_starts_at_their_commit() {
    let mut world = World::without_stages(strategy(Value::Null));
    ["p", "q"].into_iter().for_each(|cluster| world.set_offline(cluster, true));
    world.push("a");
    world.wait(10);
    world.hub.set_stages(world::stages(true));
    world.wait(5);
    ["p", "q"].into_iter().for_each(|cluster| world.set_offline(cluster, false));
    assert_eq!(world.after(60), "2 2 1 1");
    assert_eq!(world.described().stages[2].commit, sha(1));
}

#[test]
fn a_new_stage_gets_nothing_from_a_dropped_one_that_had_other_clusters() {
    let mut world = gated();
    world.push("abad");
    assert_eq!(world.after(10), "2 1 1 1");
    let [_, staging, prod] = world::stages(true).as_array().cloned().unwrap().try_into().unwrap();
    world.hub.set_stages(json!([{"name": "first", "clusterName": "p", "requireApproval": true}, staging, prod]));
    assert_eq!(world.after(60), "2 1 1 1");
}

#[test]
fn a_commit_that_the_first_stage_is_rolled_back_from_reaches_the_last_only_if_asked_again() {
    for is_gated in [false, true] {
        let mut world = World::new(strategy(Value::Null), is_gated);
        world.push("a");
        assert_eq!(world.after(12), "2 2 1 1");
        world.promote("prod", 2);
        world.roll_back("dev", 1);
        assert_eq!(world.after(100), "1 2 1 1");
        world.promote("prod", 2);
        assert_eq!(world.after(60), "1 2 2 2");
    }
}
