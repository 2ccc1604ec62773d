//! Keeps a revision from weakening the gates that judge it.
//!
//! The status holds the rules that are in force. Rules that are at least as strict replace them at once. Weaker ones
//! apply beside them, until a revision has passed the old ones or someone runs `tidegate approve --loosen`.

use serde_json::json;
use tidegate_api::{Requests, RolloutStatus};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::strategy::{Group, Strategy};

use super::order::{self, Partition};
use super::target::RolloutTarget;

/// Compares the strategy with the rules in force. `moved` names the waiting clusters that have moved ahead of a gate.
pub fn review(
    status: &mut RolloutStatus,
    targets: &[RolloutTarget],
    strategy: &Strategy,
    moved: &[String],
    requests: &Requests,
) {
    let is_weaker = is_weaker(status, targets, strategy);
    let loosened = sha256_hex(json!([strategy.rules, moved]).to_string())[..12].to_owned();
    let is_approved = requests.revision == status.revision && requests.loosened == loosened;
    if !is_weaker || is_approved {
        accept(status, strategy);
    } else if status.earlier_gates.is_empty() {
        status.earlier_gates.clone_from(&status.gates);
    }
    status.loosened = if (is_weaker || !moved.is_empty()) && !is_approved { loosened } else { String::new() };
}

/// Puts the strategy's own rules in force.
pub fn accept(status: &mut RolloutStatus, strategy: &Strategy) {
    status.rules.clone_from(&strategy.rules);
    status.earlier_gates.clear();
    status.loosened.clear();
}

/// The partitions of the rules in force, if those are not the strategy's own.
pub fn earlier_partitions(status: &RolloutStatus, targets: &[RolloutTarget], strategy: &Strategy) -> Vec<Partition> {
    if status.loosened.is_empty() || status.rules == strategy.rules {
        return Vec::new();
    }
    order::partitions(
        targets,
        strategy,
        earlier_groups(status, targets, strategy),
        &status.earlier_gates,
        &status.history,
    )
}

fn earlier_groups(status: &RolloutStatus, targets: &[RolloutTarget], strategy: &Strategy) -> Vec<Group> {
    order::groups(targets, &strategy.with_rules(&status.rules), |target| &target.earlier_partitions)
}

fn is_weaker(status: &RolloutStatus, targets: &[RolloutTarget], strategy: &Strategy) -> bool {
    let rules = &status.rules;
    if !rules.has_gates() || *rules == strategy.rules {
        return false;
    }
    let ignores_more = strategy.rules.ignored_conditions.iter().any(|hash| !rules.ignored_conditions.contains(hash));
    // Whether one expression is stricter than another cannot be told, so both sets hold.
    let has_other_health_rules = rules.health_rules != strategy.rules.health_rules;
    let old = Layout::new(earlier_groups(status, targets, strategy), targets.len());
    let new = Layout::new(order::groups(targets, strategy, |target| &target.partitions), targets.len());
    let keeps_gate = |at: usize| keeps_gate(&old, at, &new, targets);
    ignores_more
        || has_other_health_rules
        || !(0..old.groups.len()).all(keeps_gate)
        || !old.approvals().all(|at| keeps_approval(&old, at, &new))
}

/// The partitions of one strategy.
struct Layout {
    groups: Vec<Group>,
    /// For each cluster, the first that it is in.
    places: Vec<Option<usize>>,
}

impl Layout {
    fn new(groups: Vec<Group>, clusters: usize) -> Self {
        let mut places = vec![None; clusters];
        for (place, group) in groups.iter().enumerate().rev() {
            group.members.iter().for_each(|index| places[*index] = Some(place));
        }
        Self { groups, places }
    }

    /// The clusters of the partition `first` and of all later ones.
    fn clusters_from(&self, first: usize) -> impl Iterator<Item = usize> {
        (0..self.places.len()).filter(move |index| self.places[*index].is_some_and(|place| place >= first))
    }

    /// Whether a cluster waits for what stands before the partition `first`. One that is in none waits for good.
    fn holds(&self, cluster: usize, first: usize) -> bool {
        self.places[cluster].is_none_or(|place| place >= first)
    }

    /// For each approval, the first partition that it holds.
    fn approvals(&self) -> impl Iterator<Item = usize> {
        self.groups.iter().enumerate().flat_map(|(at, group)| {
            let after = group.gate.as_ref().is_some_and(|gate| gate.approval).then_some(at + 1);
            group.requires_approval.then_some(at).into_iter().chain(after)
        })
    }
}

/// Whether some new gate soaks as long as the old one at `at`, on the same clusters, before the same clusters.
fn keeps_gate(old: &Layout, at: usize, new: &Layout, targets: &[RolloutTarget]) -> bool {
    let Group { gate: Some(gate), members, .. } = &old.groups[at] else { return true };
    let is_as_strict = |(new_at, group): (usize, &Group)| {
        // A gate with no cluster can never open, so giving it one is no loosening.
        let stays_behind = |cluster| new.holds(cluster, if members.is_empty() { new_at } else { new_at + 1 });
        group.gate.as_ref().is_some_and(|other| other.is_as_strict_as(gate))
            && members.iter().all(|index| targets[*index].is_leaving || group.members.contains(index))
            && old.clusters_from(at + 1).all(stays_behind)
    };
    old.clusters_from(at + 1).next().is_none() || new.groups.iter().enumerate().any(is_as_strict)
}

fn keeps_approval(old: &Layout, first: usize, new: &Layout) -> bool {
    let is_unreachable = old.groups[..first].iter().any(|group| group.gate.is_some() && group.members.is_empty());
    let holds_the_same =
        |new_first| is_unreachable || old.clusters_from(first).all(|index| new.holds(index, new_first));
    old.clusters_from(first).next().is_none() || new.approvals().any(holds_the_same)
}
