//! What a person should know of a promotion or a rollback that its list of changes does not show.

use std::collections::BTreeSet;

use kube::ResourceExt;
use tidegate_api::{SourceRevision, StageOutcome};
use tidegate_model::stored::revision;
use tidegate_plan::promotion::Effect;

use super::source::Source;

pub fn of(source: &Source, stage: &str, effect: &Effect, [from, to]: [Option<&SourceRevision>; 2]) -> Vec<String> {
    let Some(to) = to.filter(|to| Some(*to) != from) else { return Vec::new() };
    let pipeline = source.pipeline();
    let repo = source.key();
    let mut caveats = Vec::new();
    if let Some((old, new)) = from.and_then(|from| from.spec.settings.as_ref()).zip(to.spec.settings.as_ref()) {
        let names: BTreeSet<&String> = old.0.keys().chain(new.0.keys()).collect();
        let edited: Vec<&str> =
            names.into_iter().filter(|it| old.0.get(*it) != new.0.get(*it)).map(String::as_str).collect();
        if !edited.is_empty() {
            caveats.push(format!("These fields of the GitRepo change with it: {}.", edited.join(", ")));
        }
    }
    if let Some(rule) = pipeline.failed_in(to).filter(|_| !matches!(effect, Effect::Retry(_))) {
        caveats.push(format!("That commit has failed in the stage {}.", rule.name));
    } else if let Some(bundle) = pipeline.failed_bundle(stage, to).filter(|_| !matches!(effect, Effect::Retry(_))) {
        caveats.push(format!("That commit has a change to {bundle} that has failed or was rolled back."));
    }
    if matches!(effect, Effect::Approve(_) | Effect::Promote(_)) {
        if let Some(bundle) = pipeline.withdrawn_bundle(stage, to) {
            caveats.push(format!("No earlier stage runs {bundle} any more, so none has tried its change."));
        }
        if !to.spec.hotfix && pipeline.predates_hotfix(stage, to) {
            caveats.push("That commit lacks the hotfix that runs there now.".into());
        }
        for name in source.stage_names().iter().filter(|it| pipeline.outcome(it, to) == Some(StageOutcome::RolledBack))
        {
            let place = if name == stage { "there".into() } else { format!("in the stage {name}") };
            caveats.push(format!("That is the commit that was rolled back {place}."));
        }
    }
    if let (Effect::RollBack(_), Some(from)) = (effect, from) {
        let [before, after] = [from, to].map(|kept| revision::open(kept).unwrap_or_default());
        if to.spec.read_at > from.spec.read_at {
            caveats.push("That commit is newer than the present one.".into());
        } else if before.keys().any(|name| !after.contains_key(name)) {
            caveats.push(format!("A bundle is removed only after `tidegate approve {} --gitrepo`.", repo.name));
        }
    }
    let bundles = source.caches.bundles_of(&repo);
    let paused: Vec<String> = bundles.iter().filter(|it| it.spec.paused).map(|it| it.name_any()).collect();
    if source.repo.is_paused() {
        caveats.push("It is paused, so nothing changes until `tidegate resume`.".into());
    } else if !paused.is_empty() {
        let names = paused.join(", ");
        caveats.push(format!(
            "These are paused, by hand or at the head of the branch, and do not change until that ends: {names}."
        ));
    }
    caveats
}
