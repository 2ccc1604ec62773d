//! Gets a revision from the hub, and makes its objects concrete for this cluster.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegate_api::{Options, ResourceKey, labels};
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object;
use tidegate_model::base::object::ObjectId;
use tidegate_model::compare::Imprint;
use tidegate_model::manifest::placement::Scopes;
use tidegate_model::manifest::{kinds, normalize, patches, placement};
use tidegate_model::stored::{DeploymentId, Payload, values, versioned};
use tidegate_model::variant::Parcel;
use tidegate_runtime::hub::read;

use super::Job;
use crate::deployment::Agent;

pub const HELM_MANAGER: &str = "helm";

/// A revision as the hub has it.
pub struct Desired {
    pub id: String,
    pub payload: Payload,
    pub parcel: Parcel,
}

/// An object with its namespace and our label, ready to apply.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DesiredObject {
    pub key: ResourceKey,
    pub object: Value,
    /// It is part of a release.
    pub by_helm: bool,
    #[serde(default)]
    pub imprint: Imprint,
    /// What is sent in place of `object`, so that some live fields stay as they are.
    #[serde(skip)]
    pub spared: Option<Value>,
    /// It has moved to another bundle in a newer revision, and is not written.
    #[serde(skip)]
    pub is_given: bool,
}

/// What the member keeps of an applied revision.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub objects: Vec<DesiredObject>,
}

impl versioned::Format for Kept {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

impl Desired {
    pub async fn fetch(agent: &Agent, id: &str) -> anyhow::Result<Self> {
        let parcel = match DeploymentId::values_in(id) {
            Some(hash) => values::open(&read::values(&agent.hub.client, &agent.hub.namespace, hash).await?)?,
            None => Parcel::default(),
        };
        Ok(Self {
            id: id.into(),
            payload: read::payload(&agent.hub.client, DeploymentId::content_in(id)).await?,
            parcel,
        })
    }

    /// The objects of a revision that is not a chart.
    pub async fn place_objects(&self, job: &Job<'_>) -> anyhow::Result<Vec<DesiredObject>> {
        let mut objects = self.payload.objects.clone();
        patches::apply(&mut objects, &self.parcel.patches, job.options)?;
        place(job, [self.parcel.copies.clone(), objects].concat(), job.options).await
    }
}

impl DesiredObject {
    pub fn to_send(&self) -> &Value {
        self.spared.as_ref().unwrap_or(&self.object)
    }

    /// Notes what the server made of the write.
    pub fn take_imprint(&mut self, answer: &Value, deployment: &str) {
        self.imprint = Imprint::of(self.to_send(), answer, &self.manager(deployment));
    }

    /// Several bundles may define one Namespace, so each owns its own fields of it.
    pub fn manager(&self, deployment: &str) -> String {
        match self {
            Self { by_helm: true, .. } => HELM_MANAGER.into(),
            Self { key, .. } if object::is_namespace(key) => format!("{FIELD_MANAGER}-{deployment}"),
            _ => FIELD_MANAGER.into(),
        }
    }
}

/// The objects of a deployment's applied revision, or none if they are lost.
pub async fn applied_manifests(agent: &Agent, deployment: &str) -> anyhow::Result<BTreeMap<ObjectId, Value>> {
    let Some(applied) = agent.records.get(deployment).ok().and_then(|record| record.applied) else {
        return Ok(BTreeMap::new());
    };
    let kept = match agent.records.content(deployment, &applied).await {
        Err(error) if tidegate_runtime::connect::is_transient(&error) => return Err(error),
        kept => kept.map_or(Vec::new(), |kept: Kept| kept.objects),
    };
    Ok(kept.into_iter().map(|wanted| (ObjectId::from(&wanted.key), wanted.object)).collect())
}

/// The objects in the order to apply them, placed as `options` say.
pub async fn place(job: &Job<'_>, objects: Vec<Value>, options: &Options) -> anyhow::Result<Vec<DesiredObject>> {
    let scopes = Scopes::defined_by(&objects);
    place_among(job, objects, options, &scopes).await
}

/// The same, where more CRDs than those among the objects are yet to be applied.
pub async fn place_among(
    job: &Job<'_>,
    objects: Vec<Value>,
    options: &Options,
    scopes: &Scopes,
) -> anyhow::Result<Vec<DesiredObject>> {
    let mut placed = BTreeMap::new();
    for mut object in objects {
        let key = place_one(job, &mut object, options, scopes).await?;
        normalize::for_apply(&mut object).map_err(|error| anyhow!("{key}: {error}"))?;
        object["metadata"]["labels"][labels::DEPLOYMENT] =
            if object::is_namespace(&key) { "" } else { job.name }.into();
        placed.insert(
            (kinds::apply_rank(&key), ObjectId::from(&key)),
            DesiredObject { key, object, ..DesiredObject::default() },
        );
    }
    Ok(placed.into_values().collect())
}

/// Writes the object's namespace into it, and gives its key.
pub async fn place_one(
    job: &Job<'_>,
    object: &mut Value,
    options: &Options,
    own_kinds: &Scopes,
) -> anyhow::Result<ResourceKey> {
    let written = object::key(object);
    let namespaced = match own_kinds.of_own_crd(&written) {
        Some(namespaced) => namespaced,
        None => {
            job.objects
                .served(&written.api_version, &written.kind)
                .await?
                .with_context(|| unserved(&written))?
                .namespaced
        }
    };
    let key = placement::place(&written, options, namespaced).map_err(|error| anyhow!(error))?;
    placement::fill(object, &key);
    Ok(key)
}

pub fn unserved(key: &ResourceKey) -> String {
    format!(
        "{key}: this cluster has no kind {} in {}; check the spelling, or deploy its CRD",
        key.kind, key.api_version
    )
}

/// The deployment that a live object is marked as belonging to.
pub fn owner(live: &Value) -> Option<&str> {
    live["metadata"]["labels"][labels::DEPLOYMENT].as_str()
}
