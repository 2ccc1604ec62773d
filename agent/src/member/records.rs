//! Stores each deployment's record, and the objects that it applied, in Secrets in the agent's namespace.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::{gzip, limits};
use tidegate_model::stored::versioned;
use tidegate_plan::member::{AppliedObjects, DeployError, Record, Release, Result, Revision, WithContext};
use tidegate_runtime::connect::found;
use tidegate_runtime::write;
use tokio::task::block_in_place;

/// The labels on the two kinds of Secret. Their value is the deployment's name.
const RECORD_OF: &str = "tidegate.io/record-of";
const CONTENT_OF: &str = "tidegate.io/content-of";
const DATA_KEY: &str = "json.gz";

pub struct Records {
    secrets: Api<Secret>,
    pub agent_namespace: String,
    /// A record that cannot be read is an error, and never an empty record.
    all: Mutex<BTreeMap<String, Result<Record>>>,
    /// Held from checking who owns some objects until they are in a record, so that no two deployments claim one.
    pub claiming: tokio::sync::Mutex<()>,
}

impl Records {
    pub async fn load(client: &Client, agent_namespace: &str) -> kube::Result<Self> {
        let secrets = Api::<Secret>::namespaced(client.clone(), agent_namespace);
        let mut all = BTreeMap::new();
        for secret in secrets.list(&ListParams::default().labels(RECORD_OF)).await? {
            let deployment = secret.labels().get(RECORD_OF).cloned().unwrap_or_default();
            all.insert(deployment, decode(secret, agent_namespace));
        }
        let claiming = tokio::sync::Mutex::default();
        Ok(Self { secrets, agent_namespace: agent_namespace.into(), all: Mutex::new(all), claiming })
    }

    /// A deployment with no stored record has an empty one.
    pub fn get(&self, deployment: &str) -> Result<Record> {
        self.all.lock().get(deployment).cloned().unwrap_or_else(|| Ok(Record::default()))
    }

    /// Looks at a readable record without copying it.
    pub fn peek<T>(&self, deployment: &str, read: impl FnOnce(&Record) -> T) -> Option<T> {
        self.all.lock().get(deployment)?.as_ref().ok().map(read)
    }

    pub fn names(&self) -> Vec<String> {
        self.all.lock().keys().cloned().collect()
    }

    /// The deployments whose records pass the test.
    fn matching(&self, test: impl Fn(&str, &Record) -> bool) -> Vec<String> {
        let all = self.all.lock();
        let found = all.iter().filter(|(name, record)| record.as_ref().is_ok_and(|record| test(name, record)));
        found.map(|(name, _)| name.clone()).collect()
    }

    /// The other deployments that list this object. One that has given it away lists it until its own next revision.
    pub fn holders(&self, deployment: &str, id: &ObjectId) -> Vec<String> {
        self.matching(|name, record| name != deployment && record.holds(id))
    }

    /// The other deployments that list this release.
    pub fn release_holders(&self, deployment: &str, release: &Release) -> Vec<String> {
        self.matching(|name, record| name != deployment && record.releases.contains(release))
    }

    pub fn has_release(&self, release: &Release) -> bool {
        !self.matching(|_, record| record.releases.contains(release)).is_empty()
    }

    /// Whether two deployments list some object in common.
    pub fn overlap(&self, one: &str, other: &str) -> bool {
        let all = self.all.lock();
        let Some(Ok(one)) = all.get(one) else { return false };
        let Some(Ok(other)) = all.get(other) else { return false };
        one.inventory.iter().any(|item| other.holds(&ObjectId::from(&item.key)))
    }

    /// Whether any deployment has something in a namespace.
    pub fn use_namespace(&self, namespace: &str) -> bool {
        let users = self.matching(|_, record| {
            record.inventory.iter().any(|item| item.key.namespace == namespace)
                || record.releases.iter().any(|release| release.namespace == namespace)
        });
        !users.is_empty()
    }

    /// Stores the record if it changed. An empty one is deleted.
    pub async fn save(&self, deployment: &str, record: &Record) -> Result<()> {
        if self.get(deployment)? == *record {
            return Ok(());
        }
        let name = format!("record.{deployment}");
        if *record == Record::default() {
            self.delete_content(deployment, None).await?;
            found(self.secrets.delete(&name, &DeleteParams::default()).await)?;
            self.all.lock().remove(deployment);
        } else {
            let packed = gzip::pack(&versioned::write(record));
            self.put(&name, RECORD_OF, deployment, packed).await.context("cannot store the inventory")?;
            self.all.lock().insert(deployment.into(), Ok(record.clone()));
        }
        Ok(())
    }

    /// The objects that a revision applied.
    pub async fn content(&self, deployment: &str, revision: &Revision) -> Result<AppliedObjects> {
        let mut packed = Vec::new();
        for name in content_names(deployment, revision) {
            packed.extend(self.secrets.get_opt(&name).await?.map(data_of).unwrap_or_default());
        }
        let unusable = |why: String| DeployError::Member(format!("the member's copy of the applied objects {why}"));
        let json = match gzip::unpack(&packed, limits::PAYLOAD_BYTES) {
            Ok(json) if sha256_hex(&json) == revision.sha256sum => json,
            _ => return Err(unusable("is lost; change forceSyncGeneration to deploy again".into())),
        };
        versioned::read(&json).map_err(|error| unusable(error.to_string()))
    }

    /// Stores the objects that a revision applied, and notes in the revision where they are.
    pub async fn save_content(
        &self,
        deployment: &str,
        revision: &mut Revision,
        content: &AppliedObjects,
    ) -> Result<()> {
        let packed = block_in_place(|| {
            let json = versioned::write(content);
            revision.sha256sum = sha256_hex(&json);
            gzip::pack(&json)
        });
        revision.chunks = packed.len().div_ceil(limits::CHUNK_BYTES);
        for (name, chunk) in content_names(deployment, revision).into_iter().zip(packed.chunks(limits::CHUNK_BYTES)) {
            self.put(&name, CONTENT_OF, deployment, chunk.into()).await.context("cannot store the applied objects")?;
        }
        Ok(())
    }

    /// Deletes the stored content of a deployment, except that of one revision.
    pub async fn delete_content(&self, deployment: &str, except: Option<&Revision>) -> kube::Result<()> {
        let mut stale = ListParams::default().labels(&format!("{CONTENT_OF}={deployment}"));
        if let Some(revision) = except {
            let terms: Vec<String> =
                content_names(deployment, revision).iter().map(|name| format!("metadata.name!={name}")).collect();
            stale.field_selector = Some(terms.join(","));
        }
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

fn decode(secret: Secret, namespace: &str) -> Result<Record> {
    let name = secret.name_any();
    let unusable = |why: String| DeployError::Member(format!("the member's Secret {namespace}/{name} {why}"));
    let json = gzip::unpack(&data_of(secret), limits::BUNDLE_BYTES);
    let json = json.map_err(|error| unusable(format!("is damaged: {error}")))?;
    versioned::read(&json).map_err(|error| unusable(error.to_string()))
}

fn content_names(deployment: &str, revision: &Revision) -> Vec<String> {
    (0..revision.chunks).map(|index| format!("content.{deployment}.{:.16}.{index}", revision.sha256sum)).collect()
}

fn data_of(secret: Secret) -> Vec<u8> {
    secret.data.and_then(|mut data| data.remove(DATA_KEY)).unwrap_or_default().0
}
