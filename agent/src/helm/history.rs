//! The revisions of a release, as Helm stores them: one Secret each, holding base64 of gzipped JSON.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;
use tidegate_api::{ResourceKey, labels};
use tidegate_model::base::object::text;
use tidegate_model::base::{gzip, limits, object, yaml};
use tidegate_model::manifest::chart::objects_in;
use tidegate_plan::member::{DeployError, Release, Result, WithContext};
use tidegate_runtime::connect::found;
use tidegate_runtime::write;

use crate::member::Objects;

/// The label on the revisions that an agent made.
pub const RELEASE_LABEL: &str = "tidegate.io/managed";
const DATA_KEY: &str = "release";

pub struct History {
    secrets: Api<Secret>,
    namespace: String,
    /// Oldest first.
    revisions: Vec<Secret>,
}

pub fn label<'a>(revision: &'a impl ResourceExt, key: &str) -> &'a str {
    revision.labels().get(key).map_or("", String::as_str)
}

pub fn number(revision: &impl ResourceExt) -> u64 {
    label(revision, "version").parse().unwrap_or_default()
}

fn is_deployed(revision: &Secret) -> bool {
    label(revision, "status") == "deployed"
}

pub fn decode(revision: &Secret) -> Result<Value> {
    let decode = || -> Option<Value> {
        let packed = BASE64_STANDARD.decode(&revision.data.as_ref()?.get(DATA_KEY)?.0).ok()?;
        serde_json::from_slice(&gzip::unpack(&packed, limits::PAYLOAD_BYTES).ok()?).ok()
    };
    match decode() {
        Some(release) if release["info"].is_object() => Ok(release),
        _ => Err(DeployError::Member(format!("Helm's Secret {} is damaged; delete it", revision.name_any()))),
    }
}

impl History {
    pub async fn read(client: &Client, release: &Release) -> Result<Self> {
        let secrets = Api::<Secret>::namespaced(client.clone(), &release.namespace);
        let selector = ListParams::default().labels(&format!("owner=helm,name={}", release.name));
        let mut revisions = secrets.list(&selector).await.context("cannot read the Helm release")?.items;
        revisions.sort_by_key(number);
        Ok(Self { secrets, namespace: release.namespace.clone(), revisions })
    }

    /// `None` if there is no release.
    pub fn latest_number(&self) -> Option<u64> {
        self.revisions.last().map(number)
    }

    fn latest_status(&self) -> &str {
        self.revisions.last().map_or("", |latest| label(latest, "status"))
    }

    pub fn decoded(&self) -> Result<Vec<Value>> {
        self.revisions.iter().map(decode).collect()
    }

    pub fn is_made_by_agent(&self) -> bool {
        self.revisions.iter().any(|revision| !label(revision, RELEASE_LABEL).is_empty())
    }

    /// The objects that an upgrade could compare with: those of the deployed revision and of any after it.
    pub fn objects(&self) -> Result<BTreeSet<ResourceKey>> {
        self.objects_of(self.since_deployed())
    }

    /// The objects that a rollback would leave in place.
    pub fn deployed_objects(&self) -> Result<BTreeSet<ResourceKey>> {
        self.objects_of(self.since_deployed().first().filter(|revision| is_deployed(revision)))
    }

    fn since_deployed(&self) -> &[Secret] {
        &self.revisions[self.revisions.iter().rposition(is_deployed).unwrap_or_default()..]
    }

    fn objects_of<'a>(&self, revisions: impl IntoIterator<Item = &'a Secret>) -> Result<BTreeSet<ResourceKey>> {
        let mut keys = BTreeSet::new();
        for revision in revisions {
            let objects = objects_in(text(&decode(revision)?, "/manifest").as_bytes())?;
            keys.extend(objects.iter().map(|manifest| self.key(manifest)));
        }
        Ok(keys)
    }

    /// Our manifests name the namespace of every object that has one. Other manifests leave it to the release.
    fn key(&self, manifest: &Value) -> ResourceKey {
        let mut key = object::key(manifest);
        if key.namespace.is_empty() && manifest["metadata"]["labels"][labels::DEPLOYMENT].is_null() {
            key.namespace.clone_from(&self.namespace);
        }
        key
    }

    /// Makes a release usable after a run that was interrupted or failed. This deletes no object.
    ///
    /// A release that never succeeded is erased, so that its install hooks run, unless it was Fleet's, whose hooks
    /// have run.
    pub async fn recover(&mut self, is_adopted: bool) -> Result<()> {
        let has_succeeded =
            self.revisions.iter().any(|revision| matches!(label(revision, "status"), "deployed" | "superseded"));
        if self.latest_status().starts_with("uninstall") || !(has_succeeded || is_adopted) {
            self.erase().await?;
        }
        self.end_pending("failed", "Interrupted").await
    }

    /// Takes the objects out of the stored manifests whose API version the cluster no longer serves, since Helm could
    /// neither upgrade nor uninstall the release. The inventory still has them.
    pub async fn drop_unserved(&mut self, objects: &Objects) -> Result<()> {
        objects.forget_kinds();
        for index in self.revisions.len() - self.since_deployed().len()..self.revisions.len() {
            let mut release = decode(&self.revisions[index])?;
            let mut unserved = BTreeSet::new();
            for key in objects_in(text(&release, "/manifest").as_bytes())?.iter().map(object::key) {
                if objects.api(&key).await?.is_none() {
                    unserved.insert(key);
                }
            }
            if !unserved.is_empty() {
                retain_objects(&mut release, |key| !unserved.contains(key))?;
                self.replace(index, &release).await?;
            }
        }
        Ok(())
    }

    /// Returns the number of the revision that has just succeeded. If Helm cannot record the success, it only logs that.
    pub async fn confirm(mut self) -> Result<u64> {
        self.end_pending("deployed", "Complete").await?;
        Ok(self.latest_number().unwrap_or_default())
    }

    async fn end_pending(&mut self, status: &str, description: &str) -> Result<()> {
        if !self.latest_status().starts_with("pending") {
            return Ok(());
        }
        let index = self.revisions.len() - 1;
        let mut release = decode(&self.revisions[index])?;
        release["info"]["status"] = status.into();
        release["info"]["description"] = description.into();
        self.replace(index, &release).await
    }

    /// Leaves only some objects in the latest manifest, which is what an uninstall deletes.
    pub async fn retain_objects(&mut self, keep: impl Fn(&ResourceKey) -> bool) -> Result<()> {
        let Some(latest) = self.revisions.last() else { return Ok(()) };
        let mut release = decode(latest)?;
        retain_objects(&mut release, keep)?;
        self.replace(self.revisions.len() - 1, &release).await
    }

    /// Deletes every revision, and no object.
    pub async fn erase(&mut self) -> Result<()> {
        while let Some(oldest) = self.revisions.first() {
            self.remove(number(oldest)).await?;
        }
        Ok(())
    }

    pub async fn remove(&mut self, revision: u64) -> Result<()> {
        for gone in self.revisions.extract_if(.., |secret| number(secret) == revision).collect::<Vec<_>>() {
            found(self.secrets.delete(&gone.name_any(), &write::delete_params(gone.uid(), None)).await)?;
        }
        Ok(())
    }

    /// Stores a revision that Helm has not made.
    pub async fn append(&mut self, release: &Value) -> Result<()> {
        let name = text(release, "/name");
        let number = release["version"].to_string();
        let labels = [("owner", "helm"), ("name", name), ("version", &number), (RELEASE_LABEL, "true")];
        let metadata = ObjectMeta {
            name: Some(format!("sh.helm.release.v1.{name}.v{number}")),
            labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
            ..ObjectMeta::default()
        };
        let mut secret = Secret { metadata, type_: Some("helm.sh/release.v1".into()), ..Secret::default() };
        encode(release, &mut secret);
        self.revisions.push(self.secrets.create(&write::post_params(), &secret).await?);
        Ok(())
    }

    pub async fn edit_all(&mut self, edit: impl Fn(&mut Value)) -> Result<()> {
        for index in 0..self.revisions.len() {
            let mut release = decode(&self.revisions[index])?;
            edit(&mut release);
            self.replace(index, &release).await?;
        }
        Ok(())
    }

    async fn replace(&mut self, index: usize, release: &Value) -> Result<()> {
        let revision = &mut self.revisions[index];
        encode(release, revision);
        *revision = self.secrets.replace(&revision.name_any(), &write::post_params(), revision).await?;
        Ok(())
    }
}

/// Leaves only some objects in the manifest of a decoded revision.
pub fn retain_objects(release: &mut Value, keep: impl Fn(&ResourceKey) -> bool) -> Result<()> {
    let mut objects = objects_in(text(release, "/manifest").as_bytes())?;
    objects.retain(|manifest| keep(&object::key(manifest)));
    release["manifest"] = yaml::write_all_quoted(&objects)?.into();
    Ok(())
}

fn encode(release: &Value, into: &mut Secret) {
    into.labels_mut().insert("status".into(), text(release, "/info/status").into());
    let encoded = BASE64_STANDARD.encode(gzip::pack(release.to_string().as_bytes()));
    into.data.get_or_insert_default().insert(DATA_KEY.into(), ByteString(encoded.into_bytes()));
}
