//! What the agent learns and does between Helm's rendering and its writing.

use std::collections::BTreeSet;

use anyhow::ensure;
use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest::chart::{Chart, is_hook, is_test};
use tidegate_model::manifest::patches;
use tidegate_model::manifest::placement::Scopes;
use tidegate_model::variant::Parcel;
use tokio::task::block_in_place;

use super::enter_in_release;
use super::shield::shield;
use crate::deployment::desired::DesiredObject;
use crate::deployment::{Job, apply, claim, desired};
use crate::helm;

pub struct Pass {
    /// The deployment holds more than copies and CRDs, in whichever style it was deployed.
    pub had_objects: bool,
    /// The objects of the release's stored revisions.
    pub released: BTreeSet<ResourceKey>,
    /// Those of them that a rollback would leave in place.
    pub deployed: BTreeSet<ResourceKey>,
    pub wanted: Vec<DesiredObject>,
    /// Those objects as they were before, where they existed.
    pub found: Vec<Option<Value>>,
    pub shielded: Vec<ResourceKey>,
}

impl Pass {
    pub fn adopted(&self) -> Vec<ResourceKey> {
        self.wanted
            .iter()
            .zip(&self.found)
            .filter(|(_, live)| live.is_some())
            .map(|(wanted, _)| wanted.key.clone())
            .collect()
    }

    pub async fn post_render(
        &mut self,
        job: &mut Job<'_>,
        chart: &Chart,
        parcel: &Parcel,
        output: &[u8],
        masker: &mut Masker,
    ) -> anyhow::Result<Vec<Value>> {
        let options = job.options;
        let mut objects = block_in_place(|| tidegate_render::kustomize::post_render(chart, output))?;
        patches::apply(&mut objects, &parcel.patches, options)?;
        let (mut hooks, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_hook);
        let own_kinds = Scopes::defined_by(objects.iter().chain(&hooks));
        for hook in hooks.iter_mut().filter(|hook| !options.namespace.is_empty() && !is_test(hook)) {
            desired::place_one(job, hook, options, &own_kinds).await?;
        }
        claim::check_hooks(job, &mut hooks, &own_kinds).await?;
        let mut wanted = desired::place(job, objects, options).await?;
        ensure!(
            !wanted.is_empty() || !self.had_objects || options.allow_empty == Some(true),
            "the chart renders no objects, so nothing is changed; to prune them all, set `allowEmpty: true`"
        );
        enter_in_release(job, &mut wanted);
        hooks.iter().chain(wanted.iter().map(|wanted| &wanted.object)).for_each(|object| masker.learn_object(object));
        let (notes, found) = (
            wanted.iter_mut().map(|wanted| helm::post_renderer::take_note(&mut wanted.object)).collect::<Vec<_>>(),
            claim::look_up(job, &wanted).await?,
        );
        found.iter().flatten().for_each(|live| masker.learn_object(live));
        claim::check(job, &mut wanted, &found).await?;
        apply::spare(job, &mut wanted, &found).await?;
        // Helm would meet an immutable field only after its hooks, and halfway through the objects.
        let changed = wanted.iter().zip(&found).filter(|(wanted, live)| {
            let is_known = own_kinds.of_own_crd(&wanted.key).is_none();
            is_known && live.is_some() && job.previous.get(&ObjectId::from(&wanted.key)) != Some(&wanted.object)
        });
        let to_replace: Vec<DesiredObject> =
            apply::rehearse(job, changed.map(|(wanted, _)| wanted).collect()).await?.into_iter().cloned().collect();
        claim::claim(job, &mut wanted, &found).await?;
        for wanted in &to_replace {
            apply::write(job, wanted, tokio::time::Instant::now()).await?;
        }
        let written = wanted.iter().zip(notes).filter(|(wanted, _)| !wanted.is_given);
        hooks.extend(written.map(|(wanted, note)| helm::post_renderer::with_note(wanted.to_send().clone(), note)));
        (self.wanted, self.found) = (wanted, found);
        self.shield_from_helm(job).await?;
        Ok(hooks)
    }

    /// Helm deletes what left the manifest, and on a rollback what is new to it, without asking whose it is now.
    async fn shield_from_helm(&mut self, job: &Job<'_>) -> anyhow::Result<()> {
        let ids = |keys: &mut dyn Iterator<Item = &ResourceKey>| keys.map(ObjectId::from).collect::<BTreeSet<_>>();
        let (wanted, deployed) = (
            ids(&mut self.wanted.iter().filter(|wanted| !wanted.is_given).map(|wanted| &wanted.key)),
            ids(&mut self.deployed.iter()),
        );
        let leaving = self.released.iter().filter(|key| !wanted.contains(&ObjectId::from(*key)));
        let may_roll_back = job.options.helm.atomic == Some(true) && !self.released.is_empty();
        let adopted = self.adopted();
        let joining = adopted.iter().filter(|key| may_roll_back && !deployed.contains(&ObjectId::from(*key)));
        for key in leaving.chain(joining) {
            self.shielded.push(key.clone());
            shield(job, key, true).await?;
        }
        Ok(())
    }
}
