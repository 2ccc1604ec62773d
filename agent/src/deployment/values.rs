//! `valuesFrom`: reads values from ConfigMaps and Secrets on the member, and notices when they change.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use kube::api::ApiResource;
use serde_json::{Map, Value};
use tidegate_api::{KeyRef, ModifiedStatus, Options, ResourceKey};
use tidegate_model::Key;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::is_secret;
use tidegate_model::base::secrets::Masker;
use tidegate_model::targeting::merge;
use tidegate_model::targeting::merge::values_in;

use crate::deployment::Agent;
use crate::member::{Objects, Served, ValuesSource, Watch};

/// Merges each source over `values`, in order. Gives what was read. The `copies` from the hub need not be there yet.
pub async fn read_into(
    values: &mut Map<String, Value>,
    objects: &Objects,
    options: &Options,
    copies: &[Value],
    masker: &mut Masker,
) -> anyhow::Result<Vec<ValuesSource>> {
    let mut sources = Vec::new();
    for entry in &options.helm.values_from {
        for (kind, reference) in [("ConfigMap", &entry.config_map_key_ref), ("Secret", &entry.secret_key_ref)] {
            let Some(KeyRef { name, namespace, key }) = reference else { continue };
            // A copy from the hub is in the release's namespace, whichever the reference names.
            let is_copy = options
                .downstream_resources
                .iter()
                .any(|copy| copy.kind.eq_ignore_ascii_case(kind) && copy.name == *name);
            let namespace = if namespace.is_empty() || is_copy { options.target_namespace() } else { namespace };
            let object = ResourceKey {
                api_version: "v1".into(),
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.clone(),
            };
            let key = if key.is_empty() { "values.yaml" } else { key };
            let copy = copies.iter().find(|copy| copy["kind"] == kind && copy["metadata"]["name"] == *name);
            let bytes = match copy.map(|copy| copy["data"][key].as_str()) {
                Some(text) if is_secret(&object) => text.and_then(|text| BASE64_STANDARD.decode(text).ok()),
                Some(text) => text.map(Into::into),
                None => {
                    read(objects, &object, key).await.with_context(|| format!("valuesFrom: cannot read {object}"))?
                }
            };
            let bytes =
                bytes.with_context(|| format!("valuesFrom: {object} does not exist or has no key {key}; create it"))?;
            let more = values_in(&bytes).map_err(|error| {
                let cause = if is_secret(&object) { "it is not a map in YAML" } else { &error.message };
                anyhow!("valuesFrom: line {} of the key {key} of {object}: {cause}", error.line.unwrap_or(1))
            })?;
            if is_secret(&object) {
                more.values().for_each(|value| masker.learn_strings(value));
            }
            merge::values(values, more);
            sources.push(ValuesSource { object, key: key.into(), sha256sum: sha256_hex(&bytes) });
        }
    }
    Ok(sources)
}

async fn read(objects: &Objects, object: &ResourceKey, key: &str) -> kube::Result<Option<Vec<u8>>> {
    let (client, ResourceKey { namespace, name, .. }) = (objects.client.clone(), object);
    Ok(match is_secret(object) {
        true => Api::<Secret>::namespaced(client, namespace)
            .get_opt(name)
            .await?
            .and_then(|found| Some(found.data?.remove(key)?.0)),
        false => Api::<ConfigMap>::namespaced(client, namespace)
            .get_opt(name)
            .await?
            .and_then(|found| Some(found.data?.remove(key)?.into_bytes())),
    })
}

/// The sources of an applied revision, each under a watch of its own.
pub struct Sources {
    objects: Arc<Objects>,
    watched: Vec<Watched>,
}

struct Watched {
    source: ValuesSource,
    watch: Arc<Watch>,
    /// The version at which it was last read, and whether it differed then.
    seen: Option<(String, bool)>,
}

impl Sources {
    pub fn watch(agent: &Agent, deployment: &str, objects: Arc<Objects>, sources: &[ValuesSource]) -> Self {
        let watch = |source: &ValuesSource| {
            let kind = if is_secret(&source.object) {
                ApiResource::erase::<Secret>(&())
            } else {
                ApiResource::erase::<ConfigMap>(&())
            };
            let watch = agent.watches.join(
                &Served { resource: kind, namespaced: true },
                Some(Key::new(&source.object.namespace, &source.object.name)),
                deployment,
            );
            Watched { source: source.clone(), watch, seen: None }
        };
        Self { objects, watched: sources.iter().map(watch).collect() }
    }

    pub fn has_secrets(&self) -> bool {
        self.watched.iter().any(|watched| is_secret(&watched.source.object))
    }

    /// The sources that no longer hold what was deployed.
    pub async fn changed(&mut self) -> anyhow::Result<Vec<ModifiedStatus>> {
        let mut changed = Vec::new();
        for Watched { source, watch, seen } in &mut self.watched {
            let version = watch.version_of(&source.object);
            let differs = match seen.take().filter(|(then, _)| Some(then) == version.as_ref()) {
                Some((_, differs)) => differs,
                None => {
                    read(&self.objects, &source.object, &source.key).await?.map(sha256_hex).as_ref()
                        != Some(&source.sha256sum)
                }
            };
            *seen = version.map(|version| (version, differs));
            let patch =
                format!("since valuesFrom read its key {}; change forceSyncGeneration to deploy it", source.key);
            changed.extend(differs.then(|| ModifiedStatus {
                key: source.object.clone(),
                patch,
                ..ModifiedStatus::default()
            }));
        }
        Ok(changed)
    }

    pub async fn any_changed(&mut self) -> anyhow::Result<bool> {
        Ok(!self.changed().await?.is_empty())
    }
}
