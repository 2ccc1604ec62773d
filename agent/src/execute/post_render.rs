//! What the agent does between Helm's rendering and its writing: it observes, plans, claims and protects the objects.

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::{is_hook, is_test};
use tidegate_model::manifest::patches;
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::{ApplyAction, HelmState, Result, Writer, plan};
use tokio::task::block_in_place;

use super::{apply, claim, write};
use crate::context::DeployContext;
use crate::helm::post_renderer::{in_template, take_filename, with_filename};
use crate::observe::live::Batch;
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

    /// Turns Helm's `output` into the hooks and objects that Helm is to write. `masker` learns the Secrets among them.
    pub async fn post_render(
        &mut self,
        cx: &mut DeployContext<'_>,
        chart: &PreparedChart<'_>,
        output: &[u8],
        masker: &mut Masker,
    ) -> Result<Vec<Value>> {
        let options = cx.options;
        let mut objects = block_in_place(|| tidegate_render::kustomize::post_render(chart.files, output))?;
        patches::apply(&mut objects, chart.patches, options)?;
        let (mut hooks, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_hook);
        let own_kinds = Scopes::defined_by(objects.iter().chain(&hooks));
        for hook in hooks.iter_mut().filter(|hook| !options.namespace.is_empty() && !is_test(hook)) {
            place::one(cx, hook, options, &own_kinds).await?;
        }
        claim::check_hooks(cx, &mut hooks, &own_kinds).await?;
        let mut all = place::all(cx, objects, options).await?;
        plan::check_not_empty(&all, self.had_objects, options)?;
        place::in_release(cx, &mut all);
        hooks.iter().chain(all.iter().map(|desired| &desired.object)).for_each(|object| masker.learn_object(object));
        let filenames: Vec<_> = all.iter_mut().map(|desired| take_filename(&mut desired.object)).collect();

        let mut batch = Batch::observe(cx, all).await?;
        batch.live.iter().flatten().for_each(|live| masker.learn_object(live));
        claim::check(cx, &mut batch).await?;
        apply::keep_exempt_fields(cx, &mut batch).await?;
        for (index, desired) in batch.desired.iter().enumerate() {
            let is_changed = batch.live[index].is_some() && cx.previous.get(&desired.id()) != Some(&desired.object);
            let located = |error| in_template(error, filenames[index].as_ref());
            if is_changed
                && own_kinds.of_own_crd(&desired.key).is_none()
                && write::dry_run(cx, desired).await.map_err(located)?
            {
                self.helm.to_replace.push(index);
            }
        }
        self.actions = claim::plan_and_record(cx, &mut batch, &Writer::Helm(&self.helm)).await?;
        self.batch = batch;
        apply::execute(cx, &self.actions, &mut self.batch).await?;

        let to_write = self.batch.desired.iter().zip(filenames).filter(|(desired, _)| !desired.has_moved);
        hooks.extend(to_write.map(|(desired, filename)| with_filename(desired.to_send().clone(), filename)));
        Ok(hooks)
    }
}
