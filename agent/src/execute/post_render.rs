//! What the agent does between Helm's rendering and its writing: it observes, plans, claims and protects the objects.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::secrets::Masker;
use tidegate_model::compare::fields;
use tidegate_model::manifest;
use tidegate_model::manifest::order::{self, is_hook};
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::sequence::{self, Step};
use tidegate_plan::member::{
    ApplyAction, DesiredObject, HELM_MANAGER, HelmState, Occasion, Phase, Result, Writer, plan, takeover,
};

use super::{apply, chart_hooks, claim, hooks, jobs, waiting, write};
use crate::context::DeployContext;
use crate::helm::post_renderer::{in_template, take_filename, with_filename};
use crate::observe::live::{Batch, Written};
use crate::render::chart::PreparedChart;
use crate::render::place;

/// One run of `helm upgrade`. The fields after `helm` are filled in by [`Self::post_render`].
#[derive(Default)]
pub struct Upgrade {
    /// The deployment holds more than copies and CRDs, in whichever style it was deployed.
    pub had_objects: bool,
    pub helm: HelmState,
    pub batch: Batch,
    pub actions: Vec<ApplyAction>,
}

impl Upgrade {
    /// The desired objects that existed before the upgrade.
    pub fn preexisting(&self) -> Vec<ResourceKey> {
        self.batch.pairs().filter(|(_, live)| live.is_some()).map(|(desired, _)| desired.key.clone()).collect()
    }

    /// Turns what Helm has rendered into the hooks and objects that it is to write. `masker` learns the Secrets among them.
    pub async fn post_render(
        &mut self,
        cx: &mut DeployContext<'_>,
        chart: &PreparedChart<'_>,
        mut objects: Vec<Value>,
        masker: &mut Masker,
    ) -> Result<Vec<Value>> {
        let options = cx.options;
        manifest::finish(&mut objects, &chart.overrides.patches, options, true)?;
        objects.iter().for_each(|object| masker.learn_object(object));
        let (hooks, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_hook);
        let own_kinds = Scopes::defined_by(objects.iter().chain(&hooks));
        let has_waves = objects.iter().any(|object| order::wave(object) != order::wave(&objects[0]));
        if has_waves {
            cx.progress();
        }
        let mut hooks = chart_hooks::prepare(cx, hooks, &own_kinds).await?;
        let mut all = place::all(cx, objects, options).await?;
        plan::check_not_empty(&all, self.had_objects, options)?;
        place::in_release(cx, &mut all);
        place::with_copy_hashes(cx, &mut all, &chart.overrides.copies);
        hooks.iter().chain(&all).for_each(|desired| masker.learn_object(&desired.object));
        let mut filenames: BTreeMap<_, _> = all.iter_mut().map(|it| (it.id(), take_filename(&mut it.object))).collect();
        jobs::leave_out_old(cx, &mut all).await?;

        let mut batch = Batch::observe(cx, all).await?;
        batch.live.iter().flatten().for_each(|live| masker.learn_object(live));
        claim::check(cx, &mut batch).await?;
        apply::keep_exempt_fields(cx, &mut batch).await?;
        for (index, (desired, live)) in batch.pairs().enumerate() {
            if !live.is_some_and(|live| may_be_refused(cx, desired, live)) {
                continue;
            }
            match write::dry_run(cx, desired).await {
                Ok(true) => self.helm.refused.push(index),
                Ok(false) => {}
                // The chart's own CRD may bring the version or the field that the cluster does not know yet.
                Err(_) if own_kinds.of_own_crd(&desired.key).is_some() => {}
                Err(error) => return Err(in_template(error, filenames[&desired.id()].as_ref())),
            }
        }
        chart_hooks::protect_former_objects(cx, &mut hooks, &batch.desired, &self.helm.released);
        self.actions = claim::plan_and_record(cx, &mut batch, &Writer::Helm(&self.helm)).await?;
        self.batch = batch;
        if has_waves {
            run_early_hooks(cx, &mut hooks).await?;
        }
        apply::execute(cx, &self.actions, &mut self.batch).await?;

        let mut output: Vec<Value> = hooks.into_iter().map(|hook| hook.object).collect();
        output.retain(|hook| !chart_hooks::is_spent(hook));
        for desired in self.batch.desired.iter().filter(|desired| !desired.has_moved) {
            // Helm would create a Job of an earlier wave again, if that is cleaned up by now.
            let is_spent = has_waves && waiting::has_ttl(desired) && self.has_written(desired);
            if !is_spent {
                output.push(with_filename(desired.to_send().clone(), filenames.remove(&desired.id()).flatten()));
            }
        }
        Ok(output)
    }

    fn has_written(&self, desired: &DesiredObject) -> bool {
        self.actions.iter().any(|action| match action {
            ApplyAction::Run(Step::Wave { objects, .. }) => {
                objects.iter().any(|&index| self.batch.desired[index].key == desired.key)
            }
            _ => false,
        })
    }
}

/// An apply that changes nothing is refused only if someone else has written the object, or if it has another version.
fn may_be_refused(cx: &DeployContext<'_>, desired: &DesiredObject, live: &Value) -> bool {
    cx.previous.get(&desired.id()) != Some(&desired.object)
        || fields::by_manager(live).any(|(manager, _)| manager != HELM_MANAGER)
        || takeover::in_own_version(live).is_some()
}

/// Helm would run the hooks before an install or an upgrade only after the agent has written the first waves.
async fn run_early_hooks(cx: &mut DeployContext<'_>, all: &mut [DesiredObject]) -> Result<()> {
    let mut plain = all.to_vec();
    plain.iter_mut().for_each(|hook| _ = take_filename(&mut hook.object));
    // Their events are in Helm's terms by now.
    let occasion = if cx.occasion == Occasion::Install { Occasion::Install } else { Occasion::Upgrade };
    let indexes = sequence::hooks(&plain, &Vec::from_iter(0..all.len()), occasion, Phase::Before);
    hooks::run_all(cx, Phase::Before, &plain, &indexes, &mut vec![Written::default(); all.len()]).await?;
    for hook in all {
        chart_hooks::drop_early_events(&mut hook.object);
    }
    Ok(())
}
