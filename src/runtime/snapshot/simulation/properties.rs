//! Seeded runs with pushes, failures, people's requests, restarts and restored hubs.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tidegate_api::PromotionAction;

use super::hub::Hub;
use super::world::{OTHER, STAGES, World};

/// `SEEDS=500` tries more, and `FIRST_SEED` skips those before it.
fn seeds(default: u64) -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    setting("FIRST_SEED", 0)..setting("SEEDS", default)
}

fn world(random: &mut StdRng, needs_approval: bool) -> World {
    let limit = ["1", "100%"].choose(random).unwrap();
    let strategy =
        json!({"onFailure": "Rollback", "progressDeadline": "15s", "maxUnavailable": limit, "removalLimit": 100});
    let mut world = World::new(strategy, needs_approval);
    world.hub.set_budget("prod", 1);
    world
}

/// A commit that changes, adds or drops some bundles. It mends those that were bad.
fn push(world: &mut World, random: &mut StdRng, may_be_bad: bool) {
    let head = &world.commits[world.head];
    let mut words: Vec<String> = head
        .iter()
        .filter(|(_, content)| content.contains("bad") || content.contains("invalid"))
        .map(|(name, _)| name.clone())
        .collect();
    for name in ["a", "b", "c"] {
        match random.random_range(0..20) {
            0..7 => words.push(name.into()),
            7 if may_be_bad => words.push(format!("{name}bad")),
            8 if may_be_bad && random.random() => words.push(format!("{name}invalid")),
            9 | 10 if name == "c" => words.push("-c".into()),
            _ => {}
        }
    }
    world.push(&words.join(" "));
}

/// Brings every member back, and approves the removals that going back has left.
fn settle(world: &mut World) {
    for name in world.members.keys().cloned().collect::<Vec<_>>() {
        world.set_offline(&name, false);
    }
    for _ in 0..4 {
        world.wait(25);
        let pins = world
            .hub
            .assignment()
            .spec
            .pins
            .iter()
            .map(|pin| tidegate_model::stages::pin_name(&pin.cluster))
            .collect::<Vec<_>>();
        for stage in STAGES.map(String::from).into_iter().chain(pins) {
            world.hub.approve_removals(&stage);
        }
    }
}

fn step(world: &mut World, random: &mut StdRng, backup: &mut Option<Hub>) -> bool {
    let stage = *STAGES.choose(random).unwrap();
    let member = world.members.keys().nth(random.random_range(0..world.members.len())).unwrap().clone();
    let is_good =
        |number: &usize| world.commits[*number].values().all(|it| !it.contains("bad") && !it.contains("invalid"));
    let good = *(1..world.commits.len()).filter(is_good).collect::<Vec<_>>().choose(random).unwrap();
    let env = world.members[&member].env.clone();
    match random.random_range(0..24) {
        0..9 => push(world, random, true),
        9..12 => drop(world.promote(stage, 0)),
        12 => drop(world.promote("prod", world.head)),
        13 => drop(world.roll_back(stage, if random.random() { good } else { 0 })),
        14 => {
            let hotfix = world.hotfix(good, "b");
            world.ask(stage, PromotionAction::Promote, hotfix, true, "");
        }
        15 => drop(world.ask(
            &env,
            if random.random() { PromotionAction::Pin } else { PromotionAction::Unpin },
            good,
            false,
            &member,
        )),
        16 => world.set_offline(&member, !world.members[&member].is_offline),
        17 => world.label(["x", "y"].choose(random).unwrap(), stage),
        18 => world.hub.write_by_hand(OTHER, &format!("other{}", world.second)),
        19 | 20 => {
            (0..random.random_range(0..30)).for_each(|_| world.run_agents());
            world.hub = world.hub.copy(world.now());
        }
        21 => drop(world.ask(stage, PromotionAction::Retry, 0, false, "")),
        22 => *backup = Some(world.hub.copy(world.now())),
        _ => {
            let Some(backup) = backup.take() else { return false };
            world.hub = backup.copy(world.now());
            for (name, env) in world.members.iter().map(|(name, it)| (name.clone(), it.env.clone())).collect::<Vec<_>>()
            {
                world.label(&name, &env);
            }
            world.wait(random.random_range(0..30));
            world.poll();
            return true;
        }
    }
    false
}

#[test]
fn only_what_has_passed_or_was_ordered_runs_whole_and_within_the_budget() {
    for seed in seeds(8) {
        let random = &mut StdRng::seed_from_u64(seed);
        let needs_approval = random.random();
        let mut world = world(random, needs_approval);
        let mut backup = None;
        let mut was_restored = false;
        for _ in 0..30 {
            was_restored |= step(&mut world, random, &mut backup);
            world.wait(*[0, 1, 3, 8, 25].choose(random).unwrap());
        }
        // The members of a restored hub are ahead of it until a newer commit reaches them.
        if was_restored {
            world.push("a b c");
            for name in world.members.keys().cloned().collect::<Vec<_>>() {
                world.ask(&world.members[&name].env.clone(), PromotionAction::Unpin, 0, false, &name);
            }
            for stage in STAGES {
                world.ask(stage, PromotionAction::Promote, world.head, true, "");
            }
        }
        settle(&mut world);
        assert_eq!(world.violation, None, "seed {seed}");
        assert!(!world.running().contains('?'), "MIXED: seed {seed}: {}", world.running());
    }
}

#[test]
fn production_advances_although_pushes_never_stop() {
    for seed in seeds(4) {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut world = world(random, false);
        let mut reached = vec![1];
        for _ in 0..120 {
            push(&mut world, random, false);
            world.wait(1 + seed as i64 % 2);
            let assigned = world.hub.assignment().spec.stages[2].assigned.clone().unwrap();
            reached.extend(assigned.commit.parse::<usize>().ok().filter(|number| reached.last() != Some(number)));
        }
        assert_eq!(world.violation, None, "seed {seed}");
        assert!(reached.len() > 3 && reached.is_sorted(), "STARVED: seed {seed}: {reached:?}");
        assert!(world.members["q"].applied.values().any(|it| it.content[1..].parse::<usize>().unwrap() > 40));
    }
}
