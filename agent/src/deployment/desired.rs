//! Gets the objects of a revision, and makes them concrete for this cluster.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use kube::Api;
use serde_json::Value;
use tidegate::api::{Content, Options, ResourceKey, labels};
use tidegate::content::{self, Payload};
use tidegate::object::{self, ObjectId};
use tidegate::render::kinds;
use tidegate::render::placement::{self, Scopes};

use crate::Agent;
use crate::member::{Record, Revision};

/// A revision's objects as the hub rendered them.
pub struct Desired {
    pub revision: Revision,
    pub packed: Vec<u8>,
    objects: Vec<Value>,
}

/// An object with its namespace and our label, ready to apply.
pub struct Wanted {
    pub key: ResourceKey,
    pub object: Value,
}

impl Desired {
    /// From the member if it has this content, which spares the hub's link; otherwise from the hub.
    pub async fn fetch(
        agent: &Agent,
        deployment: &str,
        id: &str,
        options: &Options,
        record: &Record,
    ) -> anyhow::Result<Self> {
        let open = |packed: Vec<u8>, sha256sum: String| {
            let objects = Payload::open(&packed, &sha256sum)?.objects;
            anyhow::Ok(Self {
                revision: Revision { id: id.into(), options: options.clone(), sha256sum },
                packed,
                objects,
            })
        };
        let name = content::name_in(id);
        if let Some(applied) = record.applied.as_ref().filter(|applied| content::name_in(&applied.id) == name)
            && let Some(packed) = agent.records.content(deployment, &applied.sha256sum).await?
            && let Ok(desired) = open(packed, applied.sha256sum.clone())
        {
            return Ok(desired);
        }
        let content = Api::<Content>::all(agent.hub.client.clone())
            .get_opt(name)
            .await
            .context("cannot get the Content from the hub")?;
        let content = content.context("the Content is missing on the hub; check that the controller runs")?.spec;
        open(content.content.0, content.sha256sum)
    }

    /// The objects in the order to apply them. `fallback` tells the scope of a kind that the cluster lacks.
    pub async fn place(
        &self,
        agent: &Agent,
        deployment: &str,
        fallback: impl Fn(&ResourceKey) -> Option<bool>,
    ) -> anyhow::Result<Vec<Wanted>> {
        let (scopes, mut placed) = (Scopes::defined_by(&self.objects), BTreeMap::new());
        for object in &self.objects {
            let written = object::key(object);
            let namespaced = match scopes.of_own_crd(&written) {
                Some(namespaced) => Some(namespaced),
                None => {
                    agent.objects.served(&written.api_version, &written.kind).await?.map(|served| served.namespaced)
                }
            };
            let namespaced = namespaced.or_else(|| fallback(&written)).with_context(|| unserved(&written))?;
            let key = placement::place(&written, &self.revision.options, namespaced).map_err(|error| anyhow!(error))?;
            let mut object = object.clone();
            placement::fill(&mut object, &key);
            object["metadata"]["labels"][labels::DEPLOYMENT] = deployment.into();
            placed.insert((kinds::apply_rank(&key), ObjectId::from(&key)), Wanted { key, object });
        }
        Ok(placed.into_values().collect())
    }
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
