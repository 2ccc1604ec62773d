//! The revisions of a release, as Helm stores them: one Secret each, holding base64 of gzipped JSON.

use std::collections::BTreeSet;

use anyhow::Context;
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
use tidegate_runtime::connect::found;
use tidegate_runtime::write;

use super::RELEASE_LABEL;
use crate::member::Release;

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

pub fn decode(revision: &Secret) -> anyhow::Result<Value> {
    let decode = || {
        let packed = BASE64_STANDARD.decode(&revision.data.as_ref()?.get(DATA_KEY)?.0).ok()?;
        serde_json::from_slice(&gzip::unpack(&packed, limits::PAYLOAD_BYTES).ok()?)
            .ok()
            .filter(|release: &Value| release["info"].is_object())
    };
    decode().with_context(|| format!("Helm's Secret {} is damaged; delete it", revision.name_any()))
}

impl History {
    pub async fn read(client: &Client, release: &Release) -> anyhow::Result<Self> {
        let secrets = Api::<Secret>::namespaced(client.clone(), &release.namespace);
        let of_it = ListParams::default().labels(&format!("owner=helm,name={}", release.name));
        let mut revisions = secrets.list(&of_it).await.context("cannot read the Helm release")?.items;
        revisions.sort_by_key(number);
        Ok(Self { secrets, namespace: release.namespace.clone(), revisions })
    }

    /// 0 if there is no release.
    pub fn latest_number(&self) -> u64 {
        self.revisions.last().map_or(0, number)
    }

    pub fn decoded(&self) -> anyhow::Result<Vec<Value>> {
        self.revisions.iter().map(decode).collect()
    }

    pub fn is_ours(&self) -> bool {
        self.revisions.iter().any(|revision| !label(revision, RELEASE_LABEL).is_empty())
    }

    /// The objects that an upgrade could compare with: those of the deployed revision and of any after it.
    pub fn objects(&self) -> anyhow::Result<BTreeSet<ResourceKey>> {
        self.objects_of(self.since_deployed())
    }

    /// The objects that a rollback would leave in place.
    pub fn deployed_objects(&self) -> anyhow::Result<BTreeSet<ResourceKey>> {
        self.objects_of(self.since_deployed().first().filter(|revision| is_deployed(revision)))
    }

    fn since_deployed(&self) -> &[Secret] {
        &self.revisions[self.revisions.iter().rposition(is_deployed).unwrap_or_default()..]
    }

    fn objects_of<'a>(&self, revisions: impl IntoIterator<Item = &'a Secret>) -> anyhow::Result<BTreeSet<ResourceKey>> {
        let mut keys = BTreeSet::new();
        for revision in revisions {
            keys.extend(
                objects_in(text(&decode(revision)?, "/manifest").as_bytes())?.iter().map(|found| self.key(found)),
            );
        }
        Ok(keys)
    }

    /// Our manifests name the namespace of every object that has one. Others leave it to the release.
    fn key(&self, found: &Value) -> ResourceKey {
        let mut key = object::key(found);
        if key.namespace.is_empty() && found["metadata"]["labels"][labels::DEPLOYMENT].is_null() {
            key.namespace.clone_from(&self.namespace);
        }
        key
    }

    /// Makes a release fit for Helm after a run that was cut short or failed, and deletes no object. Tells whether
    /// the next run is an install: one that never succeeded starts afresh, so that its install hooks run, unless
    /// it was Fleet's, whose hooks have run.
    pub async fn settle(&mut self, is_adopted: bool) -> anyhow::Result<bool> {
        let is_gone = self.revisions.last().is_some_and(|latest| label(latest, "status").starts_with("uninstall"));
        if is_gone
            || !self
                .revisions
                .iter()
                .any(|revision| is_adopted || matches!(label(revision, "status"), "deployed" | "superseded"))
        {
            self.erase().await?;
        }
        self.end_pending("failed", "Interrupted").await.map(|()| self.revisions.is_empty())
    }

    /// Gives the number of the revision that has just succeeded. Helm only logs it if it cannot record that.
    pub async fn confirm(mut self) -> anyhow::Result<u64> {
        self.end_pending("deployed", "Complete").await.map(|()| self.latest_number())
    }

    async fn end_pending(&mut self, status: &str, description: &str) -> anyhow::Result<()> {
        if !self.revisions.last().is_some_and(|latest| label(latest, "status").starts_with("pending")) {
            return Ok(());
        }
        self.edit_latest(|release| {
            (release["info"]["status"], release["info"]["description"]) = (status.into(), description.into());
            Ok(())
        })
        .await
    }

    /// Takes all but the `deletable` objects out of the latest manifest, which is what an uninstall deletes.
    pub async fn narrow(&mut self, deletable: impl Fn(&ResourceKey) -> bool) -> anyhow::Result<()> {
        self.edit_latest(|release| narrow(release, deletable)).await
    }

    pub async fn erase(&mut self) -> anyhow::Result<()> {
        while let Some(oldest) = self.revisions.first() {
            self.remove(number(oldest)).await?;
        }
        Ok(())
    }

    pub async fn remove(&mut self, revision: u64) -> anyhow::Result<()> {
        for gone in self.revisions.extract_if(.., |secret| number(secret) == revision).collect::<Vec<_>>() {
            found(self.secrets.delete(&gone.name_any(), &write::delete_params(gone.uid(), None)).await)?;
        }
        Ok(())
    }

    /// Stores a revision that Helm has not made.
    pub async fn append(&mut self, release: &Value) -> anyhow::Result<()> {
        let (name, number) = (text(release, "/name"), release["version"].to_string());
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

    pub async fn edit_all(&mut self, edit: impl Fn(&mut Value)) -> anyhow::Result<()> {
        for index in 0..self.revisions.len() {
            self.edit(index, |release| {
                edit(release);
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    async fn edit_latest(&mut self, edit: impl FnOnce(&mut Value) -> anyhow::Result<()>) -> anyhow::Result<()> {
        self.edit(self.revisions.len().saturating_sub(1), edit).await
    }

    async fn edit(&mut self, index: usize, edit: impl FnOnce(&mut Value) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let Some(revision) = self.revisions.get_mut(index) else { return Ok(()) };
        let mut release = decode(revision)?;
        edit(&mut release)?;
        encode(&release, revision);
        *revision = self.secrets.replace(&revision.name_any(), &write::post_params(), revision).await?;
        Ok(())
    }
}

/// Leaves in a revision's manifest only the objects that are `wanted`.
pub fn narrow(release: &mut Value, wanted: impl Fn(&ResourceKey) -> bool) -> anyhow::Result<()> {
    let mut objects = objects_in(text(release, "/manifest").as_bytes())?;
    objects.retain(|found| wanted(&object::key(found)));
    release["manifest"] = yaml::write_all(&objects)?.into();
    Ok(())
}

fn encode(release: &Value, into: &mut Secret) {
    into.labels_mut().insert("status".into(), text(release, "/info/status").into());
    let encoded = BASE64_STANDARD.encode(gzip::pack(release.to_string().as_bytes()));
    into.data.get_or_insert_default().insert(DATA_KEY.into(), ByteString(encoded.into_bytes()));
}
