//! Decides what a stage starts with when the GitRepo's list of stages is edited.

use tidegate_api::StageAssignment;
use tidegate_model::stages::StageRule;

use super::progress::PromotionState;

/// The stages that `rules` add to `old`, each with the commit and the hold that its clusters had. Otherwise a new name
/// would end a rollback. A stage whose clusters run nothing is left out.
pub fn successors(rules: &[StageRule], old: &[StageAssignment], state: &PromotionState) -> Vec<StageAssignment> {
    let added: Vec<&StageRule> = rules.iter().filter(|rule| old.iter().all(|stage| stage.name != rule.name)).collect();
    let is_lost = |stage: &&StageAssignment| rules.iter().all(|rule| rule.name != stage.name);
    let read_at = |revision: &str| state.revisions.get(revision).map(|revision| &revision.spec.read_at);
    let commit_time = |stage: &StageAssignment| read_at(&stage.assigned.as_ref()?.revision);
    let mut successors = Vec::new();
    for rule in added {
        // A deployment names the last commit that changed it, so its stage's commit is the nearest one from there on.
        let running = state.running.get(&rule.name).into_iter().flatten().filter_map(|name| read_at(name)).max();
        let candidates = old.iter().filter(|stage| running.is_some() && commit_time(stage) >= running);
        let nearest = candidates.min_by_key(|stage| (commit_time(stage), !stage.held, !is_lost(stage)));
        let Some(before) = nearest else { continue };
        let mut successor = StageAssignment { name: rule.name.clone(), ..before.clone() };
        if !is_lost(&before) {
            // That stage goes on, and what has passed there counts for it alone.
            successor.history.truncate(1);
        }
        // That was for other clusters.
        withdraw_approval(&mut successor);
        successors.push(successor);
    }
    successors
}

pub fn withdraw_approval(stage: &mut StageAssignment) {
    stage.approved_commit.clear();
    stage.approved_revision.clear();
    stage.approved_at.clear();
}
