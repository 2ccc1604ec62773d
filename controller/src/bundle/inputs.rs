//! Reads what a Bundle refers to on the hub: its files, its values, and the objects that it copies to members.

use std::collections::BTreeMap;
use std::error::Error;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{Bundle, BundleSpec, GitRepoSpec, KeyLocation, labels};
use tidegate_model::variant::CopyRequest;
use tidegate_model::{ApiError, Diagnostic, Key, describe};
use tidegate_plan::bundle::ResolveError;
use tidegate_runtime::hub::read::{self, ReadError};

use crate::cluster::{install, token};
use crate::hub::Hub;

pub fn unavailable(error: impl Error + 'static) -> ResolveError {
    match ApiError::find(&error) {
        Some(cause) if cause.is_transient() => ResolveError::Transient(cause),
        _ => Diagnostic::new(describe(&error)).into(),
    }
}

/// The spec with its files and values.
pub async fn whole_spec(hub: &Hub, bundle: &Bundle) -> Result<BundleSpec, ResolveError> {
    read::whole_spec(&hub.client, bundle).await.map_err(|error| match error {
        ReadError::Invalid(diagnostic) => diagnostic.into(),
        ReadError::Api { .. } => unavailable(error),
    })
}

/// The objects that `downstreamResources` names, each read once.
#[derive(Default)]
pub struct Copies(BTreeMap<Original, CachedCopy>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Original {
    ConfigMap(Key),
    Secret(Key),
}

struct CachedCopy {
    /// The version that the cache had when the object was read.
    version: Option<String>,
    object: Result<Value, ResolveError>,
}

impl Copies {
    pub async fn get(&mut self, hub: &Hub, namespace: &str, request: &CopyRequest) -> Result<Value, ResolveError> {
        let key = Key::new(namespace, &request.original);
        let original = if request.is_secret { Original::Secret(key) } else { Original::ConfigMap(key) };
        if !self.0.contains_key(&original) {
            let version = original.cached_version(hub);
            self.0.insert(original.clone(), CachedCopy { version, object: original.copy(hub).await });
        }
        Ok(request.copy(self.0[&original].object.clone()?, &hub.content_key))
    }

    /// A change to one of these is a revision. A change to a Secret is none.
    pub fn config_maps(&self) -> Vec<&Value> {
        let config_maps = self.0.iter().filter(|(original, _)| matches!(original, Original::ConfigMap(_)));
        config_maps.filter_map(|(_, copy)| copy.object.as_ref().ok()).collect()
    }

    pub fn are_current(&self, hub: &Hub) -> bool {
        self.0.iter().all(|(original, copy)| original.cached_version(hub) == copy.version)
    }
}

impl Original {
    fn cached_version(&self, hub: &Hub) -> Option<String> {
        match self {
            Self::ConfigMap(key) => hub.caches.config_maps.get(key)?.resource_version(),
            Self::Secret(key) => hub.caches.secrets.get(key)?.resource_version(),
        }
    }

    async fn copy(&self, hub: &Hub) -> Result<Value, ResolveError> {
        let refuse = |message: String| Err(Diagnostic::new(format!("downstreamResources: {message}")).into());
        let client = hub.client.clone();
        let (kind, key, found) = match self {
            Self::Secret(key) => {
                if let Some(credential) = credential_in(hub, key) {
                    return refuse(format!("the Secret {key} holds {credential}; copy another"));
                }
                let found = Api::<Secret>::namespaced(client, &key.namespace).get_opt(&key.name).await;
                ("Secret", key, found.map(|found| json!(found)))
            }
            Self::ConfigMap(key) => {
                let found = Api::<ConfigMap>::namespaced(client, &key.namespace).get_opt(&key.name).await;
                ("ConfigMap", key, found.map(|found| json!(found)))
            }
        };
        let mut copy =
            found.map_err(|error| unavailable(ReadError::Api { what: "downstreamResources", source: error.into() }))?;
        if copy.is_null() {
            return refuse(format!("the hub has no {kind} {key}; create it"));
        }
        if !copy["metadata"]["labels"][labels::VALUES].is_null() {
            return refuse(format!("{key} holds the values of a bundle, and cannot be copied"));
        }
        if copy["type"] == token::SECRET_TYPE || copy["type"] == "kubernetes.io/service-account-token" {
            return refuse(format!("the Secret {key} holds a token for the hub; copy another"));
        }
        let mut annotations = copy["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| !key.starts_with("kubectl.kubernetes.io/") && !key.contains("helm.sh/"));
        copy["metadata"] = json!({"name": key.name, "labels": copy["metadata"]["labels"], "annotations": annotations});
        Ok(copy)
    }
}

/// What Tidegate itself uses a Secret for, if anything. A repository must not be able to copy such a Secret.
fn credential_in(hub: &Hub, secret: &Key) -> Option<&'static str> {
    let caches = &hub.caches;
    if caches.clusters.all().iter().any(|cluster| install::secret_of(cluster).as_ref() == Some(secret)) {
        return Some("a member's kubeconfig");
    }
    let repos = caches.gitrepos.in_namespace(&secret.namespace);
    let bundles = caches.bundles.in_namespace(&secret.namespace);
    let decryptions = repos.iter().map(|it| &it.spec.decryption).chain(bundles.iter().map(|it| &it.spec.decryption));
    if decryptions.flatten().any(|it| it.location == KeyLocation::Hub && it.secret_name == secret.name) {
        return Some("the hub's keys for encrypted files");
    }
    let names_it = |spec: &GitRepoSpec| {
        [&spec.client_secret_name, &spec.helm_secret_name, &spec.helm_secret_name_for_paths, &spec.webhook_secret]
            .contains(&&secret.name)
    };
    let is_default =
        secret.name == "gitcredential" || caches.rules(&secret.namespace).default_secrets().contains(&&*secret.name);
    let is_named = repos.iter().any(|repo| names_it(&repo.spec));
    let is_for_chart =
        caches.helmops.in_namespace(&secret.namespace).iter().any(|it| it.spec.helm_secret_name == secret.name);
    (is_default || is_named || is_for_chart).then_some("a GitRepo's or a HelmOp's credentials")
}
