//! `location: Hub`: opens the data keys of a variant's encrypted files with the Secret beside its Bundle.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use tidegate_api::{BundleSpec, KeyLocation};
use tidegate_keys::{Keyring, Settings};
use tidegate_model::Diagnostic;
use tidegate_model::sops::DataKey;
use tidegate_model::stored::Payload;

/// `None` if the hub has no part in decrypting the Bundle. Only its own namespace's Secret is ever read.
pub async fn keyring(
    client: &Client,
    namespace: &str,
    spec: &BundleSpec,
    settings: &Settings,
) -> kube::Result<Option<Keyring>> {
    let Some(decryption) = spec.decryption.as_ref().filter(|it| it.location == KeyLocation::Hub) else {
        return Ok(None);
    };
    let name = &decryption.secret_name;
    let shown = format!("the hub's Secret {namespace}/{name}");
    let mut keyring = Keyring::new(settings);
    match Api::<Secret>::namespaced(client.clone(), namespace).get_opt(name).await? {
        Some(secret) => keyring.add(&shown, secret),
        None => keyring.note(format!("{shown} does not exist")),
    }
    Ok(Some(keyring))
}

/// Each file is also decrypted, so that a wrong MAC fails before any cluster sees it. It blocks.
pub fn data_keys(keyring: &Keyring, payload: &Payload) -> Result<BTreeMap<String, DataKey>, Diagnostic> {
    let mut keys = BTreeMap::new();
    for file in payload.encrypted.as_ref().map_or(Ok(Vec::new()), |it| it.files(payload.chart.as_ref()))? {
        let key = keyring.data_key(&file)?;
        file.decrypt(&key)?;
        keys.insert(file.id(), key);
    }
    Ok(keys)
}
