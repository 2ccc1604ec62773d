//! Compares the Bundles that a GitRepo makes of the base revision with those that it makes of the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kube::ResourceExt;
use tidegate_api::Bundle;
use tidegate_model::source::{Scan, folder_of, moves, renames, replacements};
use tidegate_model::variant::Checked;

use super::bundle;
use super::groups::Changes;
use super::result::Plan;
use super::scope::Scope;

/// For a folder that cannot be read or has no files, the hub keeps the last Bundle that it had. This adds those
/// Bundles to `base`, from the scans of earlier commits, newest first.
pub fn add_last_readable(base: &mut Scan, mut earlier: impl Iterator<Item = Scan>, plan: &mut Plan) {
    let unread = |scan: &Scan| scan.failures.iter().map(|(folder, _)| folder).chain(&scan.empty).cloned().collect();
    let mut folders: BTreeSet<String> = unread(base);
    while !folders.is_empty()
        && let Some(mut scan) = earlier.next()
    {
        base.bundles.extend(scan.bundles.extract_if(.., |bundle| folders.contains(folder_of(bundle))));
        folders = &folders & &unread(&scan);
    }
    for (folder, _) in base.failures.iter().filter(|(folder, _)| folders.contains(folder)) {
        plan.cannot_tell(&format!(
            "{folder} cannot be read at the base, so what it runs now, and may lose, is not known"
        ));
    }
}

/// Pairs the Bundles by name, and compares each pair that differs.
pub fn compare(scope: &Scope, mut before: Scan, mut after: Scan, plan: &mut Plan, changes: &mut Changes) {
    before.bundles.iter_mut().chain(&mut after.bundles).for_each(renames::annotate_chart);
    let mut unpaired: BTreeMap<String, &Bundle> = before.bundles.iter().map(|old| (old.name_any(), old)).collect();
    let mut pairs: Vec<_> = after.bundles.iter().map(|new| [unpaired.remove(&new.name_any()), Some(new)]).collect();
    let removed = removed(unpaired.into_values(), &after, plan);
    for pair in &pairs {
        let [None, Some(added)] = pair else { continue };
        for old in replacements::replaced_by(added, &removed) {
            changes.replaced.insert(old.name_any());
            // Its own strategy alone would show a rollout that will not happen.
            changes
                .replaced
                .extend((old.spec.rollout_strategy != added.spec.rollout_strategy).then(|| added.name_any()));
            let [new, old] = [added, old].map(ResourceExt::name_any);
            plan.notes.insert(format!(
                "{new} replaces {old}, and must pass its gates; {old} leaves each cluster when {new} has reached it"
            ));
        }
        for old in renames::predecessors(added, &after.bundles, &removed) {
            plan.notes.insert(format!(
                "{} would replace the Helm release of {}, so both wait for `tidegate approve`; set helm.releaseName to keep it",
                added.name_any(),
                old.name_any()
            ));
        }
    }
    pairs.extend(removed.iter().map(|old| [Some(*old), None]));
    note_moves(&pairs, plan, changes);
    for [old, new] in pairs {
        let is_same = old.zip(new).is_some_and(|(old, new)| old.spec == new.spec && old.labels() == new.labels());
        if is_same && !scope.relabels {
            continue;
        }
        let is_within = |bundle: &Bundle| Path::new(folder_of(bundle)).starts_with(scope.within);
        if !old.is_some_and(is_within) && !new.is_some_and(is_within) {
            plan.notes.insert(format!("this plan is limited to {}, and other bundles change too", scope.within));
        } else if let Err(error) = bundle::compare(scope, old, new, plan, changes)
            && let Some(bundle) = new.or(old)
        {
            plan.errors.insert(after.locate(bundle, error, None).to_string());
        }
    }
}

/// Notes the gates that objects bring along when they move between bundles.
fn note_moves(pairs: &[[Option<&Bundle>; 2]], plan: &mut Plan, changes: &mut Changes) {
    let pairs: Vec<_> = pairs.iter().map(|&[old, new]| moves::Change { old, new }).collect();
    for (receiver, moved) in moves::detect(&pairs) {
        let givers = pairs.iter().filter_map(|pair| pair.old).filter(|old| !changes.replaced.contains(&old.name_any()));
        for giver in givers.filter(|old| moved.iter().any(|moved| moved.from == old.name_any())) {
            let rules = Checked::new(&giver.spec).map(|checked| checked.strategy.rules).unwrap_or_default();
            let gates = if rules.partitions.is_empty() { "" } else { ", and must pass its gates" };
            let giver = giver.name_any();
            plan.notes.insert(format!(
                "{receiver} takes objects from {giver}{gates}; each cluster keeps them until {receiver} has reached it"
            ));
            changes.inherited.entry(receiver.clone()).or_default().push(rules);
        }
    }
}

/// Of the Bundles that the working tree no longer yields, those that the hub would remove. It keeps one whose folder
/// is empty or cannot be read, and all of them if the search for bundles was incomplete.
fn removed<'a>(missing: impl Iterator<Item = &'a Bundle>, after: &Scan, plan: &mut Plan) -> Vec<&'a Bundle> {
    let mut removed = Vec::new();
    for bundle in missing {
        let folder = folder_of(bundle);
        if after.empty.iter().any(|empty| empty == folder) {
            plan.errors.insert(format!("{folder} has no files left; delete the folder, or set `allowEmpty: true`"));
        } else if after.is_search_complete() && !after.failures.iter().any(|(failed, _)| failed == folder) {
            removed.push(bundle);
        }
    }
    removed
}
