//! A change must not reach a later stage because an earlier one has stopped running it.

use serde_json::{Value, json};
use tidegate_api::PromotionAction;

use super::hub::key;
use super::world::World;

/// The stages are dev, and then one of three clusters.
fn two_stages() -> World {
    let mut world = World::without_stages(json!({"progressDeadline": "30s"}));
    world.label("e", "prod");
    let dev = json!({"name": "dev", "clusterSelector": {"matchLabels": {"env": "dev"}}});
    world.hub.set_stages(json!([dev, {"name": "prod", "clusterSelector": {}}]));
    world.wait(2);
    world
}

/// What each member has of the bundle `a`.
fn contents(world: &World) -> String {
    let content = |name| world.members[name].applied.get("a").map_or("-", |it| it.content.as_str());
    ["d", "e", "p", "q"].map(content).join(" ")
}

#[test]
fn a_removal_from_the_earlier_stages_lets_no_other_change_pass() {
    for (before, with_it, want) in
        [("", "abad", "- a1 a1 a1"), ("abad", "", "- a1 a1 a1"), ("abad", "b", "- a1 a1 a1"), ("a", "", "- a2 a2 a2")]
    {
        let mut world = two_stages();
        world.push(before);
        world.wait(60);
        world.hub.in_dev = json!({"doNotDeploy": true});
        world.push(with_it);
        world.wait(60);
        assert_eq!(contents(&world), want, "{before}, {with_it}");
        let is_held = world.hub.assignment().spec.stages[1].assigned.as_ref().unwrap().commit != super::world::sha(3);
        assert_eq!(is_held, want.contains("a1"), "{before}, {with_it}");
        world.promote("prod", 0);
        world.wait(60);
        assert!(!contents(&world).starts_with("- a1"), "{before}, {with_it}");
    }
}

#[test]
fn a_removal_from_the_earlier_stages_lets_no_change_pass_if_the_running_revision_is_damaged() {
    let mut world = two_stages();
    let mut damaged = world.hub.caches.revisions_of(&key("shop")).head().unwrap().clone();
    damaged.spec.bundles.0.truncate(20);
    world.hub.store(|it| &it.revisions, damaged);
    world.hub.in_dev = json!({"doNotDeploy": true});
    world.push("abad");
    world.wait(60);
    assert_eq!(contents(&world), "- a1 a1 a1");
}

#[test]
fn a_change_that_was_mended_for_an_earlier_stage_alone_reaches_one_cluster() {
    for (in_dev, mend, want) in
        [(json!({"defaultNamespace": "a1"}), "", "a1 abad2 a1 a1"), (Value::Null, "a", "a3 a3 a3 a3")]
    {
        let mut world = two_stages();
        world.push("abad");
        world.wait(60);
        world.hub.in_dev = in_dev;
        world.push(mend);
        world.wait(120);
        assert_eq!(contents(&world), want);
    }
}

#[test]
fn a_rollback_brings_no_commit_past_the_stage_that_has_stopped_it() {
    for seconds in [5, 60] {
        let mut world = two_stages();
        world.push("abad");
        world.wait(seconds);
        assert_ne!(world.roll_back("prod", 2), "");
        assert_eq!(world.after(10), "2 1 1 1");
        assert_eq!(world.ask("prod", PromotionAction::Rollback, 2, true, ""), "");
        assert_eq!(world.after(10), "2 2 2 2");
    }
}

#[test]
fn a_pin_takes_a_commit_that_has_failed_only_when_told_to() {
    let mut world = two_stages();
    world.push("abad");
    world.wait(60);
    assert_ne!(world.ask("prod", PromotionAction::Pin, 2, false, "p"), "");
    assert_eq!(world.after(10), "2 1 1 1");
    assert_eq!(world.ask("prod", PromotionAction::Pin, 2, true, "p"), "");
    assert_eq!(world.after(10), "2 1 2 1");
}

#[test]
fn no_rollback_or_pin_brings_a_change_that_failed_outside_any_stage() {
    for has_stages in [false, true] {
        let mut world = World::without_stages(json!({"onFailure": "Rollback", "progressDeadline": "30s"}));
        // The third commit changes another bundle, and still has the bad one.
        for words in ["abad", "b", "a", "b"] {
            world.push(words);
            world.wait(60);
        }
        if has_stages {
            world.hub.set_stages(super::world::stages(false));
            world.wait(5);
        }
        let stage = if has_stages { "prod" } else { "all" };
        for commit in [2, 3] {
            assert_ne!(world.roll_back(stage, commit), "", "{commit}");
            assert_ne!(world.ask(stage, PromotionAction::Pin, commit, false, "p"), "", "{commit}");
        }
        assert_eq!(world.roll_back(stage, 4), "");
        assert_eq!(world.roll_back(stage, 1), "");
    }
}

#[test]
fn a_promotion_that_names_no_commit_takes_none_that_an_earlier_stage_was_rolled_back_from() {
    let mut world = World::new(json!({}), true);
    world.push("a");
    world.wait(60);
    world.roll_back("dev", 0);
    world.promote("prod", 0);
    assert_eq!(world.after(60), "1 2 1 1");
}
