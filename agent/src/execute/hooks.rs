//! Runs the hooks that Helm does not: those of raw YAML and kustomizations, and those before a chart's waves.

use serde_json::Value;
use tidegate_api::labels;
use tidegate_model::base::object;
use tidegate_model::manifest::order::Hook;
use tidegate_plan::member::sequence::{Phase, hook_entry};
use tidegate_plan::member::{DeployError, DesiredObject, Result, health};

use super::{waiting, write};
use crate::context::DeployContext;
use crate::observe::live::Written;

/// Runs the hooks at `indexes` in that order, each once in a run. `written` gets the server's answers.
pub async fn run_all(
    cx: &mut DeployContext<'_>,
    phase: Phase,
    all: &[DesiredObject],
    indexes: &[usize],
    written: &mut [Written],
) -> Result<()> {
    for &index in indexes {
        let hook = &all[index];
        let entry = hook_entry(phase, hook);
        if cx.progress().done.contains(&entry) {
            continue;
        }
        if let Some(failure) = cx.progress().failure.clone().filter(|_| phase != Phase::OnFailure) {
            return Err(DeployError::Hook(failure));
        }
        let marked = marked(hook, &format!("{}-{phase:?}", cx.progress().run));
        let ended = run(cx, &marked, &mut written[index]).await;
        match &ended {
            Ok(()) => _ = cx.progress().done.insert(entry),
            Err(DeployError::Hook(failure)) => _ = cx.progress().failure.get_or_insert(failure.clone()),
            Err(_) => return ended,
        }
        cx.save().await?;
        if ended.is_err() && Hook::of(&hook.object).is_some_and(|hook| hook.is_deleted_on_failure) {
            write::delete_to_run_again(cx, &hook.key).await?;
        } else if waiting::has_ttl(hook) {
            write::apply(cx, &marked).await?;
        }
        ended?;
    }
    // Only now, since a later hook may need an earlier one, as a Job does its ServiceAccount.
    for hook in indexes.iter().rev().map(|&index| &all[index]) {
        if Hook::of(&hook.object).is_some_and(|hook| hook.is_deleted_on_success) {
            write::delete_to_run_again(cx, &hook.key).await?;
        }
    }
    Ok(())
}

fn marked(hook: &DesiredObject, mark: &str) -> DesiredObject {
    let mut marked = DesiredObject { with_live_fields: None, ..hook.clone() };
    marked.object["metadata"]["annotations"][labels::HOOK_RUN] = mark.into();
    marked
}

/// A Job or a Pod is created anew and awaited. Any other kind is changed in place.
async fn run(cx: &DeployContext<'_>, hook: &DesiredObject, written: &mut Written) -> Result<()> {
    let key = &hook.key;
    let mark = |object: &Value| object["metadata"]["annotations"][labels::HOOK_RUN].clone();
    if object::is_task(key) && cx.objects.find(key).await?.is_some_and(|(_, live)| mark(&live) != mark(&hook.object)) {
        write::delete_to_run_again(cx, key).await?;
    }
    *written = Written::new(&write::apply(cx, &waiting::without_ttl(hook)).await?);
    let judge = health::Judge::new(cx.options, None)?;
    let Some(problem) =
        waiting::until_done(cx, key, written, "the hook", |live, facts| judge.hook_problem(key, live, facts)).await?
    else {
        return Ok(());
    };
    Err(DeployError::Hook(format!("the hook {key} has failed: {problem}")))
}
