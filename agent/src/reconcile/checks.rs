//! Runs the checks that a deployment's spec asks for.

use std::sync::Arc;

use futures::FutureExt;
use tidegate_api::{Check, Options};
use tidegate_model::Diagnostic;
use tidegate_model::check::Answer;
use tidegate_runtime::checks::{Ask, Notify};

use super::memory::Reconciliation;
use crate::context::Agent;
use crate::member::{confinement, services};

/// Starts and stops checks, and puts their latest results into the outcome.
pub fn follow(agent: &Arc<Agent>, run: &mut Reconciliation) {
    let spec = &run.deployment.spec;
    let wanted = spec.checks.iter().filter(|_| !spec.remove).map(|request| {
        let of = Arc::new((agent.clone(), run.name.to_owned(), spec.options.clone()));
        let ask: Ask = Arc::new(move |check| {
            let of = of.clone();
            async move { ask(&of.0, &of.1, &of.2, &check).await }.boxed()
        });
        (request.clone(), ask)
    });
    let queue = agent.queue.clone();
    let name = run.name.to_owned();
    let notify: Notify = Arc::new(move || queue.wake(name.clone()));
    run.memory.checks.follow(wanted, &notify);
    run.outcome.checks = run.memory.checks.results();
}

async fn ask(agent: &Agent, deployment: &str, options: &Options, check: &Check) -> Result<Answer, Diagnostic> {
    let identity = agent.identity(deployment, options).map_err(|error| error.to_string())?;
    let confinement = confinement::of(agent.identities.own(), options).await.map_err(|error| error.to_string())?;
    services::ask(&identity, confinement, check).await
}
