//! Turns a revision with encrypted files into one with none, which the other steps then treat like any other.

use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{KeyLocation, Options, labels};
use tidegate_keys::Keyring;
use tidegate_model::Diagnostic;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object;
use tidegate_model::manifest::Encrypted;
use tidegate_model::sops::File;
use tidegate_model::stored::DeploymentId;
use tidegate_plan::member::{Decrypted, DeployError, Result, ValuesRead, WithContext};
use tidegate_render::decrypted::{self, OpenedFiles};
use tokio::task::block_in_place;

use super::revision::FetchedRevision;
use crate::context::Agent;
use crate::member::Tenant;

/// After an error the revision is as it was. The keys are read anew each time, so one that arrives later is found.
pub async fn decrypt(agent: &Agent, name: &str, options: &Options, revision: &mut FetchedRevision) -> Result<()> {
    let Some(encrypted) = &revision.payload.encrypted else { return Ok(()) };
    let files = encrypted.files(revision.payload.chart.as_ref())?;
    let keyring = keyring(agent, name, encrypted).await?;
    let open = |file: &File| match (&keyring, revision.overrides.data_keys.get(&file.id())) {
        (Some(keyring), _) => keyring.decrypt(file),
        (None, Some(key)) => file.decrypt(key),
        (None, None) => Err(Diagnostic::new("the hub has sent no data key for it").in_file(&file.name)),
    };
    let opened = block_in_place(|| OpenedFiles::new(&files, open)).map_err(|it| DeployError::Values(it.to_string()))?;
    let added = block_in_place(|| opened.objects(encrypted, options))?;
    let is_beyond_secrets = revision.payload.chart.is_some()
        || encrypted.kustomization.is_some()
        || added.iter().any(|it| !object::is_secret(&object::key(it)));

    revision.payload.objects.extend(added);
    fill_in(revision, &opened);
    revision.secrets = opened.secrets();
    let plain = json!([revision.payload, revision.overrides, DeploymentId::new("", options).as_str()]);
    revision.decrypted = Some(Decrypted { hash: sha256_hex(plain.to_string()), is_beyond_secrets });
    Ok(())
}

/// For a look-ahead that lacks a key. Says how far the objects of the result can be relied on.
pub fn use_stand_ins(options: &Options, revision: &mut FetchedRevision) -> Result<ValuesRead> {
    let Some(encrypted) = &revision.payload.encrypted else { return Ok(ValuesRead::All) };
    let opened = OpenedFiles::with_stand_ins(&encrypted.files(revision.payload.chart.as_ref())?);
    let added = block_in_place(|| decrypted::stand_in_objects(encrypted, options))?;
    let read = match added.has_unknown_objects {
        true => ValuesRead::SomeUnreadable,
        false if revision.payload.chart.is_some() => ValuesRead::SomeAbsent,
        false => ValuesRead::All,
    };
    revision.payload.objects.extend(added.objects);
    fill_in(revision, &opened);
    Ok(read)
}

fn fill_in(FetchedRevision { payload, overrides, .. }: &mut FetchedRevision, opened: &OpenedFiles) {
    payload.chart = payload.chart.as_ref().map(|chart| opened.chart(chart));
    payload.encrypted = None;
    opened.fill_in(&mut overrides.values);
    overrides.data_keys.clear();
}

/// `None` if the keys are on the hub.
async fn keyring(agent: &Agent, name: &str, Encrypted { decryption, .. }: &Encrypted) -> Result<Option<Keyring>> {
    if decryption.location == KeyLocation::Hub {
        return Ok(None);
    }
    let deployment = agent.deployment(name).unwrap_or_default();
    let label = |key| deployment.labels().get(key).map_or("", String::as_str);
    let tenant = Tenant { bundle: label(labels::BUNDLE_NAMESPACE), cluster: label(labels::CLUSTER_NAMESPACE) };
    agent.keys.keyring(&decryption.secret_name, &tenant).await.map(Some).context("cannot read the keys")
}
