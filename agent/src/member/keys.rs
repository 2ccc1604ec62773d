//! The keys for encrypted files: the agent's own age key, and the Secrets that bundles name.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::api::Patch;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;
use tidegate_api::labels;
use tidegate_keys::{Keyring, Settings};
use tidegate_model::describe;
use tidegate_runtime::write;

const OWN_SECRET: &str = "tidegate-agent-key";
/// The entry whose public half is published. Any other `.agekey` there still decrypts, which allows a rotation.
const CURRENT: &str = "current.agekey";

pub struct Keys {
    secrets: Api<Secret>,
    namespace: String,
    settings: Settings,
    /// The public half of the agent's own key.
    pub recipient: Mutex<Option<String>>,
}

/// The hub namespaces of a Bundle and of the Cluster that it is deployed to.
pub struct Tenant<'a> {
    pub bundle: &'a str,
    pub cluster: &'a str,
}

impl Keys {
    pub fn new(client: &Client, namespace: &str, settings: Settings) -> Self {
        let secrets = Api::namespaced(client.clone(), namespace);
        Self { secrets, namespace: namespace.into(), settings, recipient: Mutex::default() }
    }

    /// Makes the agent's own key whenever it is absent. It never replaces one.
    pub async fn provide_forever(&self, interval: Duration) {
        loop {
            match self.provide().await {
                Ok(recipient) => *self.recipient.lock() = recipient,
                Err(error) => tracing::warn!("cannot store the agent's age key: {}", describe(&error)),
            }
            tokio::time::sleep(interval).await;
        }
    }

    async fn provide(&self) -> kube::Result<Option<String>> {
        let current = |secret: &Secret| Some(secret.data.as_ref()?.get(CURRENT)?.0.clone());
        let stored = match self.secrets.get_opt(OWN_SECRET).await? {
            Some(secret) if current(&secret).is_some() => secret,
            Some(secret) => {
                let metadata = json!({"resourceVersion": secret.resource_version()});
                let patch = json!({"metadata": metadata, "stringData": {CURRENT: tidegate_keys::generate()}});
                self.secrets.patch(OWN_SECRET, &write::patch_params(), &Patch::Merge(patch)).await?
            }
            None => {
                let mut new = Secret::default();
                new.metadata.name = Some(OWN_SECRET.into());
                new.annotations_mut().insert(labels::PART_OF_AGENT.into(), "true".into());
                let data = [(CURRENT.into(), tidegate_keys::generate()), ("version".into(), "1".into())];
                new.string_data = Some(data.into());
                self.secrets.create(&write::post_params(), &new).await?
            }
        };
        Ok(current(&stored).and_then(|key| tidegate_keys::recipient(&key)))
    }

    /// The keys that a tenant may use, of the agent's own and those in the Secret `name`, if that is set.
    pub async fn keyring(&self, name: &str, tenant: &Tenant<'_>) -> kube::Result<Keyring> {
        let mut keyring = Keyring::new(&self.settings);
        for name in [name].into_iter().filter(|name| !["", OWN_SECRET].contains(name)).chain([OWN_SECRET]) {
            let shown = format!("the member's Secret {}/{name}", self.namespace);
            match self.secrets.get_opt(name).await? {
                Some(secret) if serves(&secret, tenant) => keyring.add(&shown, secret),
                Some(_) => keyring.note(format!(
                    "{shown} does not serve the hub namespace {}, as its annotation {} does not list that",
                    tenant.bundle,
                    labels::KEY_NAMESPACES
                )),
                None => keyring.note(format!("{shown} does not exist")),
            }
        }
        Ok(keyring)
    }
}

/// Ciphertext is bound to no namespace, so a tenant who could use a key could open every file that is encrypted for it.
fn serves(secret: &Secret, Tenant { bundle, cluster }: &Tenant) -> bool {
    let listed = secret.annotations().get(labels::KEY_NAMESPACES).map_or("", String::as_str);
    !bundle.is_empty() && (bundle == cluster || listed.split([',', ' ', '\n']).any(|name| name == *bundle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_serves_its_clusters_namespace_and_those_that_it_lists() {
        for (listed, bundle, want) in [
            ("", "fleet", true),
            ("", "shop", false),
            ("bank, shop", "shop", true),
            ("bank,shop", "fleet", true),
            ("shop-eu", "shop", false),
            ("*", "shop", false),
            ("", "", false),
        ] {
            let mut secret = Secret::default();
            secret.annotations_mut().insert(labels::KEY_NAMESPACES.into(), listed.into());
            assert_eq!(serves(&secret, &Tenant { bundle, cluster: "fleet" }), want, "{listed} {bundle}");
        }
    }
}
