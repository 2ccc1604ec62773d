//! Reads what a Bundle refers to on the hub.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{Bundle, BundleSpec, DownstreamResource, labels};
use tidegate_model::Key;
use tidegate_model::stored::Parts;
use tidegate_runtime::hub::read;

use crate::cluster::{install, token};
use crate::hub::Hub;

/// The spec with its files and values.
pub async fn whole_spec(hub: &Hub, bundle: &Bundle) -> anyhow::Result<BundleSpec> {
    let (spec, namespace) = (&bundle.spec, bundle.namespace().unwrap_or_default());
    let files =
        if spec.contents_id.is_empty() { None } else { Some(read::payload(&hub.client, &spec.contents_id).await?) };
    let values = if spec.values_hash.is_empty() {
        None
    } else {
        Some(read::values(&hub.client, &namespace, &spec.values_hash).await?)
    };
    Ok(Parts::join(bundle, files, values.as_ref())?)
}

/// The objects that `downstreamResources` names, each read once, with the version that the cache had then.
#[derive(Default)]
pub struct Copies(BTreeMap<Source, (Option<String>, Result<Value, String>)>);

/// Whether it is a Secret, and its name.
type Source = (bool, Key);

fn cached_version(hub: &Hub, (is_secret, key): &Source) -> Option<String> {
    if *is_secret {
        hub.caches.secrets.get(key)?.resource_version()
    } else {
        hub.caches.config_maps.get(key)?.resource_version()
    }
}

impl Copies {
    pub async fn get(&mut self, hub: &Hub, namespace: &str, resource: &DownstreamResource) -> Result<Value, String> {
        let source = (resource.kind == "secret", Key::new(namespace, &resource.name));
        if !self.0.contains_key(&source) {
            let version = cached_version(hub, &source);
            let copy = copy_of(hub, &source)
                .await
                .map_err(|error| format!("downstreamResources: {}", tidegate_model::error::describe(&*error)));
            self.0.insert(source.clone(), (version, copy));
        }
        self.0[&source].1.clone()
    }

    pub fn all(&self) -> Vec<&Value> {
        self.0.values().filter_map(|(_, copy)| copy.as_ref().ok()).collect()
    }

    pub fn are_current(&self, hub: &Hub) -> bool {
        self.0.iter().all(|(source, (version, _))| cached_version(hub, source) == *version)
    }
}

async fn copy_of(hub: &Hub, (is_secret, key): &Source) -> anyhow::Result<Value> {
    // A repository must not be able to help itself to the credentials of the GitRepos beside it.
    let is_credential = |repo: &std::sync::Arc<tidegate_api::GitRepo>| {
        let spec = &repo.spec;
        [&spec.client_secret_name, &spec.helm_secret_name, &spec.helm_secret_name_for_paths, &spec.webhook_secret]
            .contains(&&key.name)
    };
    let is_kubeconfig =
        || hub.caches.clusters.all().iter().any(|cluster| install::secret_of(cluster).as_ref() == Some(key));
    ensure!(!*is_secret || !is_kubeconfig(), "the Secret {key} holds a member's kubeconfig; copy another");
    let is_guarded = *is_secret
        && (["gitcredential", hub.caches.rules(&key.namespace).default_secret()].contains(&key.name.as_str())
            || hub.caches.gitrepos.in_namespace(&key.namespace).iter().any(is_credential));
    ensure!(!is_guarded, "the Secret {key} holds a GitRepo's credentials; copy another");
    let client = hub.client.clone();
    let (kind, found) = match is_secret {
        true => ("Secret", json!(Api::<Secret>::namespaced(client, &key.namespace).get_opt(&key.name).await?)),
        false => ("ConfigMap", json!(Api::<ConfigMap>::namespaced(client, &key.namespace).get_opt(&key.name).await?)),
    };
    let mut copy =
        Some(found).filter(Value::is_object).with_context(|| format!("the hub has no {kind} {key}; create it"))?;
    ensure!(
        copy["metadata"]["labels"][labels::VALUES].is_null(),
        "{key} holds the values of a bundle, and cannot be copied"
    );
    ensure!(
        ![token::SECRET_TYPE, "kubernetes.io/service-account-token"].iter().any(|type_| copy["type"] == *type_),
        "the Secret {key} holds a token for the hub; copy another"
    );
    let mut annotations = copy["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !key.starts_with("kubectl.kubernetes.io/") && !key.contains("helm.sh/"));
    copy["metadata"] = json!({"name": key.name, "labels": copy["metadata"]["labels"], "annotations": annotations});
    Ok(copy)
}
