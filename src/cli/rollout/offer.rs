//! What may be asked of one Bundle's rollout now. The dashboard offers that, and carries it out as the commands do.

use kube::Client;
use tidegate_api::{Bundle, RolloutStatus};
use tidegate_model::source::SourceObject;

use super::decide::{self, Action, Change, rollout_of};
use super::{annotate, in_stage, latest};
use crate::cli::author::Author;

#[derive(Clone, Copy, PartialEq)]
pub enum Ask {
    Approve,
    ApproveRemoval,
    Retry,
    Rollback,
}

pub struct Offer {
    pub ask: Ask,
    /// Empty if the Bundle has no stages.
    pub stage: String,
    pub rollout: RolloutStatus,
    /// It completes "the revision ...".
    pub result: String,
    /// As its stage has it.
    bundle: Bundle,
}

/// `source` is the Bundle's. A stage is tried again and rolled back as a whole, and not through a Bundle.
pub fn offers(stored: &Bundle, source: Option<&SourceObject>) -> Vec<Offer> {
    let is_observed = stored.status.as_ref().map(|status| status.observed_generation) == stored.metadata.generation;
    let mut offers = Vec::new();
    for bundle in in_stage::each(stored.clone()).into_iter().filter(|_| is_observed) {
        let stage = in_stage::name(&bundle).unwrap_or_default().to_owned();
        let rollout = rollout_of(&bundle);
        let is_alone = stage.is_empty() && source.is_none_or(|source| source.stages().is_empty());
        let is_undeployed = latest::undeployed_commit(std::slice::from_ref(&bundle), source).is_some();
        let removals = bundle.status.as_ref().map_or(0, |status| status.held_removals.count);
        for (ask, fits) in [
            (Ask::Approve, decide::waits_at_gate(&bundle)),
            (Ask::ApproveRemoval, removals > 0),
            (Ask::Retry, is_alone && (!rollout.halted.is_empty() || rollout.refused > 0)),
            (Ask::Rollback, is_alone && !rollout.rolled_back && !rollout.irreversible && !is_undeployed),
        ] {
            let result = fits.then(|| match action(ask, &rollout) {
                Some(action) => decide::request(&action, &bundle, &bundle).ok().map(|decision| decision.result),
                None => {
                    Some(format!("is approved to delete the objects that await approval on {removals} of its clusters"))
                }
            });
            let offer =
                |result| Offer { ask, stage: stage.clone(), rollout: rollout.clone(), result, bundle: bundle.clone() };
            offers.extend(result.flatten().map(offer));
        }
    }
    offers
}

fn action(ask: Ask, rollout: &RolloutStatus) -> Option<Action> {
    let commit = decide::commit_of(rollout).to_owned();
    match ask {
        Ask::Approve => Some(Action::Approve),
        Ask::ApproveRemoval => None,
        Ask::Retry => Some(Action::Retry { commit }),
        Ask::Rollback => Some(Action::Rollback(Change::Commit(commit))),
    }
}

impl Offer {
    /// It changes with whatever would make the same request do something else.
    pub fn identity(&self) -> String {
        let held = self.bundle.status.as_ref().map(|status| &status.held_removals.latest);
        format!("{} {} {} {held:?}", self.rollout.revision, self.rollout.retries, self.result)
    }

    /// It fails if the Bundle has another revision by then.
    pub async fn take(&self, client: &Client, author: &Author) -> anyhow::Result<()> {
        match action(self.ask, &self.rollout) {
            Some(action) => annotate::request(client, author, &self.bundle, &action).await.map(drop),
            None => annotate::approve_removals(client, author, &self.bundle).await,
        }
    }
}
