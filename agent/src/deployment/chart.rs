//! Deploys a chart as a real Helm release, in which the agent alone decides what is adopted and what is deleted.

use std::collections::BTreeSet;

use anyhow::{anyhow, bail, ensure};
use kube::api::PropagationPolicy;
use serde_json::{Map, Value, json};
use tidegate::api::{Options, ResourceKey};
use tidegate::helm::Helm;
use tidegate::object::{self, ObjectId};
use tidegate::render::chart::{Chart, is_hook};
use tidegate::render::patches;
use tidegate::render::placement::Scopes;
use tidegate::runtime::connect::{code, describe};
use tidegate::secrets::Masker;
use tidegate::variant::Parcel;
use tokio::task::block_in_place;

use super::adopt::Legacy;
use super::desired::{self, Wanted, owner};
use super::moves::{Thing, still_wants};
use super::prune::{self, RESOURCE_POLICY, SHIELDED};
use super::{Job, apply, claim, namespace, values};
use crate::helm::{self, History};
use crate::member::{Release, Revision};

/// Gives all the objects of the revision.
pub async fn deploy(
    job: &mut Job<'_>,
    chart: &Chart,
    parcel: &Parcel,
    revision: &mut Revision,
) -> anyhow::Result<Vec<Wanted>> {
    let mut masker = Masker::default();
    parcel.values.values().for_each(|value| masker.learn_values(value));
    let deployed = deploy_unmasked(job, chart, parcel, revision, &mut masker).await;
    deployed.map_err(|error| anyhow!(masker.mask(&describe(&*error))))
}

async fn deploy_unmasked(
    job: &mut Job<'_>,
    chart: &Chart,
    parcel: &Parcel,
    revision: &mut Revision,
    masker: &mut Masker,
) -> anyhow::Result<Vec<Wanted>> {
    let (options, objects) = (job.options, job.objects.clone());
    let helm = Helm::new(job.name, options)?;
    let release = Release::of(job.name, options);
    namespace::prepare(job).await?;
    let mut history = claim_release(job, &release).await?;

    // Values may come from a copy, and the CRDs depend on the values.
    let mut all = desired::place(job, parcel.copies.clone(), options).await?;
    if !all.is_empty() {
        apply::apply(job, &mut all).await?;
    }
    let mut values = parcel.values.clone();
    revision.values_sources = values::read_into(&mut values, &objects, options, &parcel.copies, masker).await?;
    let turn = helm::Turn::take().await;
    let mut definitions = crds(job, job.legacy.as_deref(), &helm, chart, &values).await?;
    if !definitions.is_empty() {
        apply::apply(job, &mut definitions).await?;
    }
    all.extend(definitions);

    let is_install = history.settle(job.record.adopted.is_some()).await?;
    let before: Vec<ResourceKey> = job.record.inventory.iter().map(|item| item.key.clone()).collect();
    let mut pass = Pass {
        had_objects: before.iter().any(|key| all.iter().all(|other| other.key != *key)),
        released: history.objects()?,
        wanted: Vec::new(),
        found: Vec::new(),
        shielded: Vec::new(),
    };
    let command = helm::upgrade(&helm, chart, &values, options, is_install)?;
    let post_render = async |output: Vec<u8>| pass.post_render(job, chart, parcel, &output, masker).await;
    let upgraded = helm::run(&helm, command, options, &objects.config, turn, post_render).await;
    for key in &pass.shielded {
        shield(job, key, false).await?;
    }
    let found = claim::look_up(job, &pass.wanted).await?;
    let is_ours = |live: &Value| owner(live).is_some_and(|owner| owner == job.name || owner.is_empty());
    let answers: Vec<Value> = found.into_iter().map(|live| live.filter(is_ours).unwrap_or_default()).collect();
    pass.wanted.iter_mut().zip(&answers).for_each(|(wanted, answer)| wanted.take_imprint(answer, job.name));
    claim::note_written(job, pass.wanted.iter().zip(&answers)).await?;
    namespace::note_made(job, &pass.wanted, &pass.found).await?;
    if upgraded.is_err() && is_install && options.helm.atomic == Some(true) {
        // Helm would undo an install by deleting every object, the adopted ones too.
        History::read(&objects.client, &release).await?.erase().await?;
        prune::prune(job, &[before, pass.adopted()].concat()).await?;
    }
    upgraded?;
    let number = History::read(&objects.client, &release).await?.confirm().await?;
    revision.release = format!("{release}:{number}");
    all.extend(pass.wanted);
    Ok(all)
}

/// Enters the release in the record, unless it is somebody else's.
pub async fn claim_release(job: &mut Job<'_>, release: &Release) -> anyhow::Result<History> {
    let history = History::read(&job.objects.client, release).await?;
    if job.record.releases.contains(release) {
        return Ok(history);
    }
    let (_alone, shown) = (job.agent.records.claiming.lock().await, format!("the Helm release {release}"));
    let holders = job.agent.records.release_holders(job.name, release);
    for holder in &holders {
        if still_wants(job.agent, holder, Thing::Release(release)).await {
            job.is_blocked = true;
            bail!("{shown} belongs to the bundle {holder}; set another helm.releaseName");
        }
    }
    ensure!(
        history.latest_number() == 0
            || history.is_ours()
            || !holders.is_empty()
            || job.legacy.as_ref().is_some_and(|legacy| legacy.release == *release)
            || job.options.helm.take_ownership == Some(true),
        "{shown} exists and was not deployed by Tidegate; to adopt it, set helm.takeOwnership"
    );
    job.record.releases.push(release.clone());
    job.save().await.map(|()| history)
}

/// What to apply of `crds/`, which Helm would install and never upgrade. As with Helm, a CRD that is another's is left to it.
pub async fn crds(
    job: &Job<'_>,
    legacy: Option<&Legacy>,
    helm: &Helm,
    chart: &Chart,
    values: &Map<String, Value>,
) -> anyhow::Result<Vec<Wanted>> {
    let version = job.objects.client.apiserver_version().await?.git_version;
    let crds = block_in_place(|| helm.crds(chart, values, job.options, Some(&version)))?;
    let (definitions, others) = crds.into_iter().partition(|found| object::is_crd(&object::key(found)));
    let mut wanted = desired::place(job, definitions, &Options::default()).await?;
    let mut found = claim::look_up(job, &wanted).await?.into_iter();
    wanted.retain(|crd| {
        let is_free = found.next().flatten().is_none_or(|live| {
            owner(&live).is_some()
                || job.options.helm.take_ownership == Some(true)
                || legacy.is_some_and(|legacy| legacy.owns(job.name, &crd.key, &live))
        });
        is_free && job.agent.records.holders(job.name, &ObjectId::from(&crd.key)).is_empty()
    });
    wanted.extend(desired::place(job, others, job.options).await?);
    Ok(wanted)
}

pub fn enter_in_release(job: &Job<'_>, all: &mut [Wanted]) {
    let release = Release::of(job.name, job.options);
    for wanted in all {
        helm::mark(&mut wanted.object, &release.name, &release.namespace);
        wanted.by_helm = true;
    }
}

/// What the agent learns and does between Helm's rendering and its writing.
struct Pass {
    /// The deployment holds more than copies and CRDs, in whichever style it was deployed.
    had_objects: bool,
    /// The objects of the release's stored revisions.
    released: BTreeSet<ResourceKey>,
    wanted: Vec<Wanted>,
    /// Those objects as they were before, where they existed.
    found: Vec<Option<Value>>,
    shielded: Vec<ResourceKey>,
}

impl Pass {
    fn adopted(&self) -> Vec<ResourceKey> {
        self.wanted
            .iter()
            .zip(&self.found)
            .filter(|(_, live)| live.is_some())
            .map(|(wanted, _)| wanted.key.clone())
            .collect()
    }

    async fn post_render(
        &mut self,
        job: &mut Job<'_>,
        chart: &Chart,
        parcel: &Parcel,
        output: &[u8],
        masker: &mut Masker,
    ) -> anyhow::Result<Vec<Value>> {
        let options = job.options;
        let mut objects = block_in_place(|| chart.post_render(output))?;
        patches::apply(&mut objects, &parcel.patches, options)?;
        let (mut hooks, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_hook);
        let own_kinds = Scopes::defined_by(objects.iter().chain(&hooks));
        for hook in hooks.iter_mut().filter(|hook| !options.namespace.is_empty() && !helm::is_test(hook)) {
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
        let to_replace: Vec<Wanted> =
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
        let (wanted, released) = (
            ids(&mut self.wanted.iter().filter(|wanted| !wanted.is_given).map(|wanted| &wanted.key)),
            ids(&mut self.released.iter()),
        );
        let leaving = self.released.iter().filter(|key| !wanted.contains(&ObjectId::from(*key)));
        let may_roll_back = job.options.helm.atomic == Some(true) && !released.is_empty();
        let adopted = self.adopted();
        let joining = adopted.iter().filter(|key| may_roll_back && !released.contains(&ObjectId::from(*key)));
        for key in leaving.chain(joining) {
            self.shielded.push(key.clone());
            shield(job, key, true).await?;
        }
        Ok(())
    }
}

/// Puts Helm's `keep` on a live object, or takes it off again if we put it there.
/// What the account may not read or patch, Helm cannot have applied as that account, and is reported by the prune.
async fn shield(job: &Job<'_>, key: &ResourceKey, on: bool) -> kube::Result<()> {
    match try_shield(job, key, on).await {
        Err(error) if code(&error) == Some(403) => Ok(()),
        other => other,
    }
}

async fn try_shield(job: &Job<'_>, key: &ResourceKey, on: bool) -> kube::Result<()> {
    let Some((served, live)) = job.objects.find(key).await? else { return Ok(()) };
    let annotations = &live["metadata"]["annotations"];
    if if on { annotations[RESOURCE_POLICY] != "keep" } else { !annotations[SHIELDED].is_null() } {
        // The mark holds what the policy was before, so that it can be put back.
        let earlier = annotations[if on { RESOURCE_POLICY } else { SHIELDED }].as_str().unwrap_or_default();
        let (policy, mark) =
            if on { (Some("keep"), Some(earlier)) } else { (Some(earlier).filter(|policy| !policy.is_empty()), None) };
        job.objects
            .merge(&served, key, &json!({"metadata": {"annotations": {RESOURCE_POLICY: policy, SHIELDED: mark}}}))
            .await?;
    }
    Ok(())
}

/// Runs `helm uninstall`, with its hooks, on a manifest that holds only what we may delete.
pub async fn uninstall(job: &mut Job<'_>) -> anyhow::Result<()> {
    for release in job.record.releases.clone() {
        let mut history = History::read(&job.objects.client, &release).await?;
        if history.latest_number() == 0 || !job.agent.records.release_holders(job.name, &release).is_empty() {
            continue;
        }
        let mut deletable = BTreeSet::new();
        for item in &job.record.inventory {
            // What cannot be read or deleted is left to the prune, which reports it and goes on.
            if let Ok(Some((served, live))) = job.objects.find(&item.key).await
                && prune::may_delete(job, item, &live)
                && job.objects.delete(&served, &item.key, &live, PropagationPolicy::Background, true).await.is_ok()
            {
                deletable.insert(ObjectId::from(&item.key));
            }
        }
        history.narrow(|key| deletable.contains(&ObjectId::from(key))).await?;
        let helm = Helm::of_release(&release.name, &release.namespace)?;
        let command = helm::uninstall(&helm, job.options)?;
        helm::run(&helm, command, job.options, &job.objects.config, helm::Turn::take().await, async |_| {
            bail!("an uninstall renders nothing")
        })
        .await?;
    }
    Ok(())
}

/// Erases the history of each release but the applied one. That deletes no object, and no later `helm uninstall` can.
pub async fn retire_old_releases(job: &mut Job<'_>) -> anyhow::Result<()> {
    let applied = job.record.applied.as_ref().map(|revision| revision.release.clone()).unwrap_or_default();
    for old in job.record.releases.clone().iter().filter(|old| !applied.starts_with(&format!("{old}:"))) {
        if job.agent.records.release_holders(job.name, old).is_empty() {
            History::read(&job.objects.client, old).await?.erase().await?;
        }
        job.record.releases.retain(|release| release != old);
        job.save().await?;
    }
    Ok(())
}
