//! Finds which objects any deployment's revision has, even one that is only staged. Moves between bundles rest on this.

use std::sync::Arc;

use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::base::secrets::Masker;
use tidegate_model::manifest;
use tidegate_model::manifest::chart::Chart;
use tidegate_model::manifest::order::is_hook;
use tidegate_model::variant::DeploymentValues;
use tidegate_plan::member::{
    Confinement, DeployError, DesiredKeys, DesiredObject, LookAhead, Release, Result, Seen, SpecRevision, ValuesRead,
    ValuesSource, moves,
};
use tidegate_render::helm::Helm;
use tokio::task::block_in_place;

use super::revision::{self, FetchedRevision};
use super::{decrypt, values};
use crate::context::{Agent, CachedLookAhead};
use crate::helm::gateway::Gateway;
use crate::member::{Objects, confinement};

/// The look-ahead at a deployment's newest revision.
pub async fn at_newest(agent: &Agent, name: &str) -> LookAhead {
    match agent.deployment(name) {
        None if agent.deployments.is_current() => Seen::Absent,
        None => Seen::NOT_READ,
        Some(deployment) if moves::is_leaving(&deployment.spec) => Seen::Absent,
        Some(deployment) => keys(agent, name, SpecRevision::newest(&deployment.spec)).await.map(Some).into(),
    }
}

pub async fn keys(agent: &Agent, name: &str, revision: SpecRevision<'_>) -> Result<Arc<DesiredKeys>> {
    let mut cache = agent.look_aheads.lock().await;
    cache.retain(|(name, id), _| {
        let Some(deployment) = agent.deployment(name) else { return false };
        deployment.spec.deployment_id == *id || deployment.spec.staged_deployment_id == *id
    });
    let cache_key = (name.to_owned(), revision.id.to_owned());
    if let Some(cached) = cache.get(&cache_key)
        && is_fresh(agent, name, revision.options, &cached.values_sources).await
    {
        return Ok(cached.keys.clone());
    }
    cache.remove(&cache_key);
    let found = match agent.records.get(name)?.applied.filter(|applied| applied.id == revision.id) {
        Some(applied) => {
            let content = agent.records.content(name, &applied).await?;
            let objects = content.objects.iter().chain(&content.hooks).map(DesiredObject::id).collect();
            let release = (!applied.release.is_empty()).then(|| Release::of(name, &applied.options));
            let keys = Arc::new(DesiredKeys { objects, release, values: ValuesRead::All });
            CachedLookAhead { keys, values_sources: Vec::new() }
        }
        None => render(agent, name, revision::fetch(agent, revision.id).await?, revision.options).await?,
    };
    let keys = found.keys.clone();
    // A render that lacked values is tried again each time, since the values may have arrived.
    if keys.values == ValuesRead::All {
        cache.insert(cache_key, found);
    }
    Ok(keys)
}

async fn is_fresh(agent: &Agent, name: &str, options: &Options, sources: &[ValuesSource]) -> bool {
    for source in sources {
        let Ok(identity) = agent.identity(name, options) else { return false };
        if !matches!(values::has_changed(&identity, source).await, Ok(false)) {
            return false;
        }
    }
    true
}

async fn render(agent: &Agent, name: &str, mut fetched: FetchedRevision, options: &Options) -> Result<CachedLookAhead> {
    let mut keys = DesiredKeys::default();
    match decrypt::decrypt(agent, name, options, &mut fetched).await {
        Err(error) if error.is_transient() => return Err(error),
        // A key that one bundle lacks must not hold up the others.
        Err(_) => keys.values = decrypt::use_stand_ins(options, &mut fetched)?,
        Ok(()) => {}
    }
    let mut masker = fetched.masker();
    let FetchedRevision { payload, mut overrides, .. } = fetched;
    let mut values_sources = Vec::new();
    let mut objects = payload.objects;
    if let Some(chart) = &payload.chart {
        let identity = agent.identity(name, options)?;
        keys.release = Some(Release::of(name, options));
        let confinement = confinement::of(agent.identities.own(), options).await?;
        let confinement = confinement.as_ref();
        let read = merge_values(&identity, confinement, options, &mut overrides, &mut values_sources).await?;
        keys.values = keys.values.max(read);
        values::guard_render(&mut masker, chart, &overrides.values, &values::references(options, &overrides.copies));
        match render_chart(&identity, confinement, name, chart, &overrides, options).await {
            Ok(rendered) => objects = rendered,
            // With its values the chart might render, and have any object.
            Err(error) if keys.values != ValuesRead::All && !error.is_transient() => {
                keys.values = ValuesRead::SomeUnreadable;
            }
            Err(error) => return Err(error.masked(&masker)),
        }
    } else {
        let finished = manifest::finish(&mut objects, &overrides.patches, options, false);
        finished.map_err(|error| DeployError::from(error).masked(&masker))?;
    }
    for mut key in objects.iter().chain(&overrides.copies).map(object::key) {
        if key.namespace.is_empty() || !options.namespace.is_empty() {
            key.namespace = options.target_namespace().into();
        }
        keys.objects.insert(ObjectId::from(&key));
    }
    Ok(CachedLookAhead { keys: Arc::new(keys), values_sources })
}

/// Merges those sources of `valuesFrom` that can be read, and adds the ones on the member to `sources`.
async fn merge_values(
    identity: &Objects,
    confinement: Option<&Confinement>,
    options: &Options,
    overrides: &mut DeploymentValues,
    sources: &mut Vec<ValuesSource>,
) -> Result<ValuesRead> {
    let mut read = ValuesRead::All;
    for reference in values::references(options, &overrides.copies) {
        match reference.merge_into(&mut overrides.values, identity, confinement, &mut Masker::default()).await {
            Ok(Some(source)) if reference.copy.is_none() => sources.push(source),
            Ok(Some(_)) => {}
            Ok(None) => read = read.max(ValuesRead::SomeAbsent),
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => read = ValuesRead::SomeUnreadable,
        }
    }
    Ok(read)
}

/// The chart's objects and CRDs, without its hooks.
async fn render_chart(
    identity: &Objects,
    confinement: Option<&Confinement>,
    name: &str,
    chart: &Chart,
    overrides: &DeploymentValues,
    options: &Options,
) -> Result<Vec<Value>> {
    let helm = Helm::new(name, options)?;
    let version = identity.client.apiserver_version().await?.git_version;
    let _gateway = Gateway::open(&helm, identity, confinement).await?;
    block_in_place(|| {
        let template = |flags: &[String]| helm.template(chart, &overrides.values, options, flags);
        // Against the cluster, Helm refuses a kind whose CRD is yet to come.
        let mut objects = template(&["--dry-run=server", "--take-ownership", "--is-upgrade"].map(String::from))
            .or_else(|_| template(&[format!("--kube-version={version}")]))?;
        manifest::finish(&mut objects, &overrides.patches, options, true)?;
        objects.retain(|object| !is_hook(object));
        objects.extend(helm.crds(chart, &overrides.values, options, Some(&version))?);
        objects.retain(|found| confinement.is_none() || !object::is_crd(&object::key(found)));
        Ok(objects)
    })
}
