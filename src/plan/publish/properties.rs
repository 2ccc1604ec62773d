//! What holds for any series of commits, wherever the publisher is killed and whatever the hub refuses.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use tidegate_api::{Bundle, BundleSpec};
use tidegate_model::source::{Unpublished, is_retired};

use super::fixtures::{FakeHub, at, scan};

const FOLDERS: [&str; 5] = ["a", "b", "c", "d", "e"];
const SEEDS: u64 = 300;

/// In the words of [`scan`]. The order varies, as it does with `dependsOn`.
fn any_commit(rng: &mut StdRng) -> String {
    let mut words = Vec::new();
    for folder in FOLDERS {
        if rng.random_bool(0.7) {
            let content = ["1", "1", "1", "1", "1", "2", "chart", "broken", "empty"].choose(rng).unwrap();
            words.push(format!("{folder}={content}"));
        }
    }
    if rng.random_bool(0.1) {
        words.push("?".into());
    }
    words.shuffle(rng);
    words.join(" ")
}

/// What the controller would deploy, or `None` while it waits for the rest of a commit.
fn acted_on(bundles: &BTreeMap<String, Bundle>) -> Option<BTreeMap<String, BundleSpec>> {
    if bundles.values().any(|bundle| Unpublished::of(bundle) == Some(Unpublished::InProgress)) {
        return None;
    }
    let active = bundles.iter().filter(|(_, bundle)| !is_retired(bundle));
    Some(active.map(|(name, bundle)| (name.clone(), bundle.spec.clone())).collect())
}

#[test]
fn half_of_a_commit_is_never_acted_on() {
    for seed in 0..SEEDS {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut hub = FakeHub::default();
        for second in 0..8 {
            let commit = any_commit(&mut rng);
            hub.refuses = FOLDERS.into_iter().filter(|_| rng.random_bool(0.1)).map(String::from).collect();
            let before = acted_on(&hub.bundles);
            let mut finished = hub.clone();
            finished.publish(&scan(&commit), at(second), usize::MAX);
            let after = acted_on(&finished.bundles);
            for stopped in &finished.history {
                let seen = acted_on(stopped);
                assert!(seen.is_none() || seen == before || seen == after, "seed {seed}, commit {second}: {commit}");
            }
            // The next commit finds the hub wherever this run was killed.
            hub.publish(&scan(&commit), at(second), rng.random_range(0..12));
        }
    }
}

#[test]
fn a_scan_that_changes_nothing_changes_no_bundle_and_sends_no_patch() {
    for seed in 0..SEEDS {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut hub = FakeHub::default();
        for second in 0..4 {
            hub.publish(&scan(&any_commit(&mut rng)), at(second), rng.random_range(0..12));
        }
        let commit = any_commit(&mut rng);
        hub.publish(&scan(&commit), at(10), usize::MAX);
        hub.publish(&scan(&commit), at(11), usize::MAX);
        assert!(hub.history.is_empty() && hub.patches == 0, "seed {seed}: {commit}");
    }
}

#[test]
fn a_bundle_is_retired_only_when_its_folder_is_known_to_be_gone() {
    for seed in 0..SEEDS {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut hub = FakeHub::with(&["a=1 b=1 c=1 d=1 e=chart"]);
        hub.refuses = FOLDERS.into_iter().filter(|_| rng.random_bool(0.2)).map(String::from).collect();
        let commit = any_commit(&mut rng);
        hub.publish(&scan(&commit), at(1), usize::MAX);
        for (name, _) in hub.history.iter().flatten().filter(|(_, bundle)| is_retired(bundle)) {
            assert!(!commit.contains(&format!("{name}=")) && !commit.contains('?'), "seed {seed}: {commit}");
        }
    }
}
