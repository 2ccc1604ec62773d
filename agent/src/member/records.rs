//! The Secrets that hold each deployment's record, and the objects that it applied.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::{gzip, limits};
use tidegate_model::stored::versioned;
use tidegate_runtime::connect::found;
use tidegate_runtime::write;

use super::record::{Record, Release, Revision};

/// The labels, whose value is the deployment's name.
const RECORD_OF: &str = "tidegate.io/record-of";
const CONTENT_OF: &str = "tidegate.io/content-of";
const DATA_KEY: &str = "json.gz";

pub struct Records {
    secrets: Api<Secret>,
    pub home: String,
    /// A record that cannot be read is an error, and never an empty record.
    all: Mutex<BTreeMap<String, Result<Record, String>>>,
    /// Held from checking who owns some objects until they are in a record, so that no two deployments claim one.
    pub claiming: tokio::sync::Mutex<()>,
}

impl Records {
    pub async fn load(client: &Client, home: &str) -> anyhow::Result<Self> {
        let secrets = Api::<Secret>::namespaced(client.clone(), home);
        let read = |secret: Secret| {
            let (deployment, name) = (secret.labels().get(RECORD_OF).cloned().unwrap_or_default(), secret.name_any());
            (
                deployment,
                Record::unpack(&data_of(secret)).map_err(|error| format!("the member's Secret {home}/{name} {error}")),
            )
        };
        let all = secrets.list(&ListParams::default().labels(RECORD_OF)).await?.into_iter().map(read).collect();
        Ok(Self { secrets, home: home.into(), all: Mutex::new(all), claiming: tokio::sync::Mutex::default() })
    }

    pub fn get(&self, deployment: &str) -> anyhow::Result<Record> {
        self.all
            .lock()
            .get(deployment)
            .cloned()
            .unwrap_or_else(|| Ok(Record::default()))
            .map_err(|error| anyhow!(error))
    }

    /// The deployments whose record is so.
    fn such_that(&self, is_so: impl Fn(&str, &Record) -> bool) -> Vec<String> {
        let all = self.all.lock();
        let found = all.iter().filter(|(name, record)| record.as_ref().is_ok_and(|record| is_so(name, record)));
        found.map(|(name, _)| name.clone()).collect()
    }

    pub fn names(&self) -> Vec<String> {
        self.all.lock().keys().cloned().collect()
    }

    /// The other deployments that have this object. One that has given it away has it until its own next revision.
    pub fn holders(&self, deployment: &str, id: &ObjectId) -> Vec<String> {
        self.such_that(|name, record| name != deployment && record.holds(id))
    }

    pub fn holds(&self, deployment: &str, id: &ObjectId) -> bool {
        self.is(deployment, |record| record.holds(id))
    }

    pub fn needs_account(&self, deployment: &str) -> bool {
        self.is(deployment, |record| record.adopted.as_ref().is_some_and(|adopted| adopted.needs_account))
    }

    pub fn is_applied(&self, deployment: &str) -> bool {
        self.is(deployment, |record| record.applied.is_some())
    }

    fn is(&self, deployment: &str, is_so: impl Fn(&Record) -> bool) -> bool {
        self.all.lock().get(deployment).is_some_and(|record| record.as_ref().is_ok_and(is_so))
    }

    /// Whether two deployments have some object in common.
    pub fn overlap(&self, one: &str, other: &str) -> bool {
        let all = self.all.lock();
        let (Some(Ok(one)), Some(Ok(other))) = (all.get(one), all.get(other)) else { return false };
        one.inventory.iter().any(|item| other.holds(&ObjectId::from(&item.key)))
    }

    /// The other deployments that have this release.
    pub fn release_holders(&self, deployment: &str, release: &Release) -> Vec<String> {
        self.such_that(|name, record| name != deployment && record.releases.contains(release))
    }

    /// Whether any deployment has something in a namespace.
    pub fn use_namespace(&self, namespace: &str) -> bool {
        let uses = |_: &str, record: &Record| {
            record.inventory.iter().any(|item| item.key.namespace == namespace)
                || record.releases.iter().any(|release| release.namespace == namespace)
        };
        !self.such_that(uses).is_empty()
    }

    /// Stores the record if it changed. An empty one is deleted.
    pub async fn save(&self, deployment: &str, record: &Record) -> anyhow::Result<()> {
        if self.get(deployment)? == *record {
            return Ok(());
        }
        let name = format!("record.{deployment}");
        if *record == Record::default() {
            self.drop_content(deployment, None).await?;
            found(self.secrets.delete(&name, &DeleteParams::default()).await)?;
            self.all.lock().remove(deployment);
        } else {
            self.put(&name, RECORD_OF, deployment, record.pack()).await.context("cannot store the inventory")?;
            self.all.lock().insert(deployment.into(), Ok(record.clone()));
        }
        Ok(())
    }

    /// The objects that a revision applied.
    pub async fn content<T: versioned::Format>(&self, deployment: &str, revision: &Revision) -> anyhow::Result<T> {
        let mut packed = Vec::new();
        for name in content_names(deployment, revision) {
            packed.extend(self.secrets.get_opt(&name).await?.map(data_of).unwrap_or_default());
        }
        let json =
            gzip::unpack(&packed, limits::PAYLOAD_BYTES).ok().filter(|json| sha256_hex(json) == revision.sha256sum);
        let json = json
            .context("the member's copy of the applied objects is lost; change forceSyncGeneration to deploy again")?;
        versioned::read(&json).map_err(|error| anyhow!("the member's copy of the applied objects {error}"))
    }

    /// Stores the objects that a revision applied, and enters in it where they are.
    pub async fn save_content(
        &self,
        deployment: &str,
        revision: &mut Revision,
        content: &impl versioned::Format,
    ) -> anyhow::Result<()> {
        let (sha256sum, packed) = tokio::task::block_in_place(|| {
            let json = versioned::write(content);
            (sha256_hex(&json), gzip::pack(&json))
        });
        (revision.sha256sum, revision.chunks) = (sha256sum, packed.len().div_ceil(limits::CHUNK_BYTES));
        for (name, chunk) in content_names(deployment, revision).into_iter().zip(packed.chunks(limits::CHUNK_BYTES)) {
            self.put(&name, CONTENT_OF, deployment, chunk.into()).await.context("cannot store the applied objects")?;
        }
        Ok(())
    }

    /// Deletes all the stored content of a deployment but that of one revision.
    pub async fn drop_content(&self, deployment: &str, but: Option<&Revision>) -> kube::Result<()> {
        let mut stale = ListParams::default().labels(&format!("{CONTENT_OF}={deployment}"));
        let spare = |revision| {
            content_names(deployment, revision)
                .iter()
                .map(|name| format!("metadata.name!={name}"))
                .collect::<Vec<_>>()
                .join(",")
        };
        stale.field_selector = but.map(spare);
        self.secrets.delete_collection(&DeleteParams::default(), &stale).await.map(drop)
    }

    async fn put(&self, name: &str, label: &str, deployment: &str, bytes: Vec<u8>) -> kube::Result<()> {
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.into()),
                labels: Some([(label.into(), deployment.into())].into()),
                ..ObjectMeta::default()
            },
            data: Some([(DATA_KEY.into(), ByteString(bytes))].into()),
            type_: Some("tidegate.io/state".into()),
            ..Secret::default()
        };
        self.secrets.patch_metadata(name, &write::apply_params(), &Patch::Apply(secret)).await.map(drop)
    }
}

fn content_names(deployment: &str, revision: &Revision) -> Vec<String> {
    (0..revision.chunks).map(|index| format!("content.{deployment}.{:.16}.{index}", revision.sha256sum)).collect()
}

fn data_of(secret: Secret) -> Vec<u8> {
    secret.data.and_then(|mut data| data.remove(DATA_KEY)).unwrap_or_default().0
}
