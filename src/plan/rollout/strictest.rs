//! Joins the gates of several Bundles into the rules for one that takes over their objects.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

use tidegate_api::{Check, Gate, GateRules, Matcher, Partition};
use tidegate_model::base::syntax;
use tidegate_model::check;

/// The partitions of the strictest rules, with the gates of the others. Of equals, the last are taken. Where that cannot
/// hold the same clusters as the others did, a person must approve.
pub fn strictest<'a>(all: impl Iterator<Item = &'a GateRules>) -> Option<Cow<'a, GateRules>> {
    let all: Vec<&GateRules> = all.collect();
    let chosen = *all.iter().max_by_key(|rules| strictness(rules))?;
    let mut joined = Cow::Borrowed(chosen);
    for other in all.into_iter().filter(|other| !other.partitions.is_empty() && other.partitions != chosen.partitions) {
        let partitions = made_valid(join(&joined.partitions, &other.partitions));
        joined.to_mut().partitions = partitions;
    }
    Some(joined)
}

/// Whether there is a later partition for a gate to hold comes first, as the others' gates need such a place.
fn strictness(rules: &GateRules) -> (usize, usize, Duration, usize) {
    let gates = || rules.partitions.iter().flat_map(|partition| &partition.gate);
    let longest_soak = gates().map(soak).max().unwrap_or_default();
    let checks = gates().map(|gate| gate.checks.len()).sum();
    (rules.partitions.len().min(2), approvals(&rules.partitions), longest_soak, checks)
}

fn join(own: &[Partition], others: &[Partition]) -> Vec<Partition> {
    let mut joined = own.to_vec();
    let (last, earlier) = (own.len() - 1, &own[..own.len() - 1]);
    let first_gate = earlier.iter().position(|partition| partition.gate.is_some()).unwrap_or(0);
    for (index, other) in others.iter().enumerate() {
        // The gate of the last partition holds no later one, so it cannot stand in for a gate that does.
        let same = earlier.iter().position(|partition| has_same_clusters(partition, other));
        let place = same.unwrap_or(if index + 1 == others.len() && index > 0 { last } else { first_gate });
        joined[place].require_approval |= other.require_approval;
        if let Some(gate) = &other.gate {
            tighten(joined[place].gate.get_or_insert_with(|| gate.clone()), gate);
        }
    }
    let unlike = first_unlike(own, others);
    let holds =
        |(index, it): (usize, &Partition)| it.require_approval || (it.gate.is_some() && index + 1 < others.len());
    if others.iter().enumerate().skip(unlike).any(holds) {
        // Each needs its own, as a stage may have clusters in only one of them.
        joined[unlike.min(last)..].iter_mut().for_each(|partition| partition.require_approval = true);
    }
    joined
}

/// Invalid rules would hold nothing, and a join can break two of the rules that each of its parts has kept.
fn made_valid(mut partitions: Vec<Partition>) -> Vec<Partition> {
    // No partition follows the last that its gate's approval could hold.
    if let Some(last) = partitions.last_mut() {
        last.require_approval |= last.gate.as_mut().is_some_and(|gate| take(&mut gate.approval));
    }
    // An approval names its partition.
    let mut names = BTreeSet::new();
    for (index, partition) in partitions.iter_mut().enumerate() {
        while (partition.gate.is_some() || partition.require_approval) && !names.insert(partition.name(index)) {
            partition.matcher.name = format!("{}-{index}", partition.name(index));
        }
    }
    partitions
}

/// Before this index, a gate of `others` tests and holds the same clusters among `own`.
fn first_unlike(own: &[Partition], others: &[Partition]) -> usize {
    let alike = own.iter().zip(others).take_while(|(own, other)| has_same_clusters(own, other)).count();
    if alike == own.len() && alike < others.len() { alike - 1 } else { alike }
}

fn has_same_clusters(one: &Partition, other: &Partition) -> bool {
    let unnamed = |partition: &Partition| Matcher { name: String::new(), ..partition.matcher.clone() };
    unnamed(one) == unnamed(other)
}

fn approvals(partitions: &[Partition]) -> usize {
    let to_start = partitions.iter().filter(|partition| partition.require_approval).count();
    to_start + partitions.iter().flat_map(|partition| &partition.gate).filter(|gate| gate.approval).count()
}

fn soak(gate: &Gate) -> Duration {
    syntax::duration(&gate.soak).unwrap_or_default()
}

fn tighten(gate: &mut Gate, other: &Gate) {
    if soak(other) > soak(gate) {
        gate.soak.clone_from(&other.soak);
    }
    gate.approval |= other.approval;
    gate.max_failures = gate.max_failures.min(other.max_failures);
    for wanted in &other.checks {
        let is_covered = gate.checks.iter().any(|own| check::is_as_strict(own, wanted));
        if is_covered {
            continue;
        }
        if gate.checks.len() < check::MAX_CHECKS {
            gate.checks.push(Check { name: free_name(&gate.checks, &wanted.name), ..wanted.clone() });
        } else {
            gate.approval = true;
        }
    }
}

/// The results of a gate's checks are kept by name.
fn free_name(taken: &[Check], name: &str) -> String {
    let stem = &name[..name.floor_char_boundary(60)];
    let mut free = name.to_owned();
    for number in 2.. {
        if taken.iter().all(|check| check.name != free) {
            break;
        }
        free = format!("{stem}-{number}");
    }
    free
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use tidegate_api::RolloutStrategy;
    use tidegate_model::strategy::Strategy;

    use super::*;

    fn rules(partitions: &Value) -> GateRules {
        let mut partitions: Vec<Partition> = serde_json::from_value(partitions.clone()).unwrap();
        for matcher in partitions.iter_mut().map(|it| &mut it.matcher).filter(|it| it.cluster_group.is_empty()) {
            matcher.cluster_group.clone_from(&matcher.name);
        }
        GateRules { partitions, ..GateRules::default() }
    }

    #[test]
    fn joined_rules_lose_no_soak_check_or_approval() {
        let canary = |gate: Value| json!([{"name": "canary", "gate": gate}, {"name": "rest"}]);
        let three = |a: Value, b: Value| json!([{"name": "a", "gate": a}, {"name": "b", "gate": b}, {"name": "c"}]);
        let check = |name: &str, path: &str| json!({"name": name, "http": {"service": "a/b:80", "path": path}});
        let ten: Vec<Value> = (0..10).map(|number| check(&format!("c{number}"), &format!("/{number}"))).collect();
        let approved = |name: &str| json!({"name": name, "requireApproval": true});
        let cases = [
            (json!([]), canary(json!({"soak": "1h"})), canary(json!({"soak": "1h"}))),
            (
                canary(json!({"soak": "1m", "approval": true, "maxFailures": 2})),
                canary(json!({"soak": "1h", "maxFailures": 1})),
                canary(json!({"soak": "1h", "approval": true, "maxFailures": 1})),
            ),
            (
                three(json!({"soak": "2h"}), json!({"soak": "1m"})),
                three(json!({"soak": "1m"}), json!({"soak": "1h"})),
                three(json!({"soak": "2h"}), json!({"soak": "1h"})),
            ),
            (
                canary(json!({"approval": true})),
                three(json!({"soak": "1m"}), json!({"soak": "1h"})),
                json!([{"name": "canary", "gate": {"soak": "1h", "approval": true}, "requireApproval": true}, approved("rest")]),
            ),
            (
                canary(json!({"approval": true})),
                json!([{"name": "canary", "gate": {}}, {"name": "eu", "gate": {"soak": "1h"}}, {"name": "rest"}]),
                json!([{"name": "canary", "gate": {"soak": "1h", "approval": true}}, approved("rest")]),
            ),
            (
                canary(json!({"approval": true})),
                json!([{"name": "first", "clusterGroup": "canary", "gate": {"soak": "1h"}}, {"name": "eu"}, {"name": "us"}]),
                canary(json!({"soak": "1h", "approval": true})),
            ),
            (
                canary(json!({"soak": "1h", "checks": ten})),
                canary(json!({"checks": [check("up", "/eleventh")]})),
                canary(json!({"soak": "1h", "checks": ten, "approval": true})),
            ),
            (
                canary(json!({"soak": "1h", "checks": [check("up", "/a")]})),
                canary(json!({"checks": [check("up", "/b"), check("same", "/a")]})),
                canary(json!({"soak": "1h", "checks": [check("up", "/a"), check("up-2", "/b")]})),
            ),
            (
                json!([{"name": "a"}, {"name": "b", "requireApproval": true}]),
                canary(json!({"soak": "1h"})),
                json!([{"name": "a", "gate": {"soak": "1h"}, "requireApproval": true}, approved("b")]),
            ),
            (
                json!([{"name": "a"}, {"name": "b"}, {"name": "c", "requireApproval": true}]),
                json!([{"name": "a"}, {"name": "b", "gate": {"soak": "1h"}}, {"name": "c", "gate": {}}]),
                json!([{"name": "a"}, {"name": "b", "gate": {"soak": "1h"}}, {"name": "c", "gate": {}, "requireApproval": true}]),
            ),
            (
                json!([{"name": "canary", "gate": {"soak": "1h"}, "requireApproval": true}, {"name": "rest"}]),
                canary(json!({"approval": true})),
                json!([{"name": "canary", "gate": {"soak": "1h", "approval": true}, "requireApproval": true}, {"name": "rest"}]),
            ),
            (
                json!([{"name": "all", "requireApproval": true}]),
                canary(json!({"soak": "1h"})),
                json!([{"name": "canary", "gate": {"soak": "1h"}, "requireApproval": true}, approved("rest")]),
            ),
        ];
        for (one, other, expected) in cases {
            let (one, other, expected) = (rules(&one), rules(&other), rules(&expected));
            for all in [[&one, &other], [&other, &one], [&other, &expected]] {
                assert_eq!(strictest(all.into_iter()).as_deref(), Some(&expected));
            }
        }
    }

    #[test]
    fn a_join_is_valid_and_keeps_the_soak() {
        let checks = |from: usize| -> Vec<Value> {
            let check = |it| json!({"name": format!("c{it}"), "http": {"service": "a/b:80", "path": format!("/{it}")}});
            (from..from + 6).map(check).collect()
        };
        let rest = |group: &str| json!({"name": "rest", "clusterGroup": group});
        for (one, other) in [
            (
                json!([{"name": "canary", "gate": {"approval": true}}, rest("eu"), rest("us")]),
                json!([{"name": "first", "gate": {"soak": "1h"}}, {"name": "rest"}]),
            ),
            (
                json!([{"name": "canary", "gate": {"approval": true}}, {"name": "rest", "gate": {"checks": checks(0)}}]),
                json!([{"name": "canary", "gate": {"soak": "1h"}}, {"name": "rest", "gate": {"checks": checks(6)}}]),
            ),
        ] {
            let partitions = strictest([&rules(&one), &rules(&other)].into_iter()).unwrap().partitions.clone();
            assert_eq!(partitions[0].gate.as_ref().unwrap().soak, "1h");
            assert!(partitions.last().unwrap().require_approval, "{one}");
            Strategy::parse(&RolloutStrategy { partitions, ..Default::default() }, 0).unwrap();
        }
    }
}
