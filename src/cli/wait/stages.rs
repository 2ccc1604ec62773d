//! What `tidegate wait` makes of a GitRepo whose clusters need not run the head of its branch.

use tidegate_api::{AssignmentSpec, StageAssignment, StageOutcome};
use tidegate_plan::promotion::Revisions;

/// Why the commit will not reach the stage `name` as things are: it has failed there or in a stage before, or was
/// rolled back. With no commit, why the stage's own has failed. `order` has the names of the GitRepo's stages.
pub fn failure(
    order: &[&str],
    assignment: &AssignmentSpec,
    revisions: &Revisions,
    name: &str,
    commit: Option<&str>,
) -> Option<String> {
    let stage = |name: &str| assignment.stages.iter().find(|stage| stage.name == name);
    let Some(commit) = commit else {
        let entry = stage(name)?.history.first().filter(|entry| entry.outcome == StageOutcome::Failed)?;
        return Some(format!("the commit {:.12} has failed in the stage {name}: {}", entry.commit, entry.cause));
    };
    let end = order.iter().position(|other| *other == name).map_or(0, |index| index + 1);
    for own in order[..end].iter().rev().filter_map(|name| stage(name)) {
        // A later commit that has the change may still mend it.
        let mut with_it = own.history.iter().filter(|entry| revisions.includes(&entry.commit, commit));
        let Some(latest) = with_it.next() else { continue };
        let is_promoted = stage(name).is_some_and(|it| revisions.includes(&it.approved_commit, commit));
        return match latest.outcome {
            StageOutcome::Failed => Some(format!("{} has failed: {}", subject(own, &latest.commit), latest.cause)),
            StageOutcome::RolledBack => Some(format!("{} was rolled back", subject(own, &latest.commit))),
            // A stage further back may still have been rolled back from it.
            _ if own.name != name && !is_promoted => continue,
            _ => None,
        };
    }
    None
}

/// Whether the stage has passed the commit or a later one that has it; with no commit, its own.
pub fn has_passed(assignment: &AssignmentSpec, revisions: &Revisions, name: &str, commit: Option<&str>) -> bool {
    let history = assignment.stages.iter().filter(|stage| stage.name == name).flat_map(|stage| &stage.history);
    let mut passed = history.enumerate().filter(|(_, entry)| entry.outcome == StageOutcome::Passed);
    passed.any(|(age, entry)| commit.map_or(age == 0, |commit| revisions.includes(&entry.commit, commit)))
}

fn subject(stage: &StageAssignment, commit: &str) -> String {
    format!("in the stage {}, the commit {commit:.12}", stage.name)
}
