//! What the member remembers of each deployment, in Secrets: a small record, and the content that it applied.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tidegate::api::{Options, ResourceKey};
use tidegate::object::ObjectId;
use tidegate::runtime::connect::found;
use tidegate::runtime::write;
use tidegate::{gzip, limits, versioned};

const FORMAT_VERSION: u32 = 1;
/// The labels, whose value is the deployment's name.
const RECORD_OF: &str = "tidegate.io/record-of";
const CONTENT_OF: &str = "tidegate.io/content-of";
const DATA_KEY: &str = "json.gz";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The revision that was last applied in full.
    pub applied: Option<Revision>,
    /// Another revision has been begun since, so the cluster may hold parts of both.
    pub unfinished: bool,
    /// Every object that we may have written and have not yet let go of. An object is entered before it is written.
    pub inventory: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub id: String,
    pub options: Options,
    pub sha256sum: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    #[serde(flatten)]
    pub key: ResourceKey,
    /// Empty until the object's write is known to have succeeded.
    pub uid: String,
    /// The object did not exist before this deployment.
    pub created: bool,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    record: Record,
}

impl Record {
    fn pack(&self) -> Vec<u8> {
        gzip::pack(
            &serde_json::to_vec(&Stored { version: FORMAT_VERSION, record: self.clone() }).expect("a record is JSON"),
        )
    }

    fn unpack(packed: &[u8]) -> Result<Self, String> {
        let json = gzip::unpack(packed, limits::BUNDLE_BYTES).map_err(|error| format!("is damaged: {error}"))?;
        versioned::read::<Stored>(&json, FORMAT_VERSION).map(|stored| stored.record)
    }
}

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

    /// The objects that the other deployments hold, each with its holder.
    pub fn held_by_others(&self, deployment: &str) -> BTreeMap<ObjectId, String> {
        let all = self.all.lock();
        let others = all
            .iter()
            .filter(|(name, _)| *name != deployment)
            .filter_map(|(name, record)| Some((name, record.as_ref().ok()?)));
        others
            .flat_map(|(name, record)| record.inventory.iter().map(|item| (ObjectId::from(&item.key), name.clone())))
            .collect()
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

    pub async fn content(&self, deployment: &str, sha256sum: &str) -> kube::Result<Option<Vec<u8>>> {
        Ok(self.secrets.get_opt(&content_name(deployment, sha256sum)).await?.map(data_of))
    }

    pub async fn save_content(&self, deployment: &str, sha256sum: &str, packed: &[u8]) -> anyhow::Result<()> {
        self.put(&content_name(deployment, sha256sum), CONTENT_OF, deployment, packed.into())
            .await
            .context("cannot store the content")
    }

    /// Deletes all the stored content of a deployment but one.
    pub async fn drop_content(&self, deployment: &str, but: Option<&str>) -> kube::Result<()> {
        let mut stale = ListParams::default().labels(&format!("{CONTENT_OF}={deployment}"));
        stale.field_selector = but.map(|sha256sum| format!("metadata.name!={}", content_name(deployment, sha256sum)));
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

fn content_name(deployment: &str, sha256sum: &str) -> String {
    format!("content.{deployment}.{sha256sum:.16}")
}

fn data_of(secret: Secret) -> Vec<u8> {
    secret.data.and_then(|mut data| data.remove(DATA_KEY)).unwrap_or_default().0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_opens_whole_and_a_newer_one_does_not() {
        let json = r#"{"version":1,"applied":{"id":"s-1:2","options":{"namespace":"web"},"sha256sum":"3"},"unfinished":true,"inventory":[{"apiVersion":"v1","kind":"Secret","namespace":"web","name":"a","uid":"u","created":true}]}"#;
        let record = Record::unpack(&gzip::pack(json.as_bytes())).unwrap();
        assert_eq!(gzip::unpack(&record.pack(), 1000).unwrap(), json.as_bytes());
        let newer = json.replace(r#""version":1"#, r#""version":2"#);
        assert!(Record::unpack(&gzip::pack(newer.as_bytes())).unwrap_err().contains("upgrade"));
    }
}
