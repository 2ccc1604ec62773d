//! Reads the live state of desired objects and of inventory items.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::{DesiredObject, Item, ObservedItem, Result};

use crate::context::DeployContext;
use crate::member::{ObjectApi, refusal};

/// Objects that are applied together. The three lists have one entry for each object.
#[derive(Default)]
pub struct Batch {
    pub desired: Vec<DesiredObject>,
    /// The object before the apply, if it existed.
    pub live: Vec<Option<Value>>,
    pub written: Vec<Written>,
}

/// An object after its apply, or null if it was not written. It is kept as JSON text, which takes a tenth of the memory.
#[derive(Clone, Default)]
pub struct Written(Box<str>);

impl Written {
    pub fn new(object: &Value) -> Self {
        Self(object.to_string().into())
    }

    pub fn object(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl Batch {
    pub async fn observe(cx: &DeployContext<'_>, desired: Vec<DesiredObject>) -> Result<Self> {
        let live = of_desired(cx, &desired).await?;
        Ok(Self { written: vec![Written::default(); desired.len()], desired, live })
    }

    /// Each desired object, with its state before the apply.
    pub fn pairs(&self) -> impl Iterator<Item = (&DesiredObject, Option<&Value>)> {
        self.desired.iter().zip(self.live.iter().map(Option::as_ref))
    }
}

/// One entry for each desired object, which is `None` if it does not exist.
pub async fn of_desired(cx: &DeployContext<'_>, all: &[DesiredObject]) -> Result<Vec<Option<Value>>> {
    let mut live = Vec::new();
    for desired in all {
        let read = match cx.objects.api(&desired.key).await? {
            Some(api) => api.get().await,
            None => cx.objects.find(&desired.key).await.map(|found| found.map(|(_, live)| live)),
        };
        live.push(read.map_err(|error| refusal::about(desired, &error))?);
    }
    Ok(live)
}

#[derive(Default)]
pub struct ObservedItems {
    pub items: Vec<ObservedItem>,
    /// The endpoint of each item that is present.
    pub apis: BTreeMap<ResourceKey, ObjectApi>,
}

/// An item that cannot be read is `Unknown`, and does not stop the rest.
pub async fn of_items(cx: &DeployContext<'_>, items: &[Item]) -> ObservedItems {
    let mut observed = ObservedItems::default();
    for item in items {
        let found = cx.objects.find(&item.key).await;
        if let Ok(Some((api, _))) = &found {
            observed.apis.insert(item.key.clone(), api.clone());
        }
        let live = found.map(|found| found.map(|(_, live)| live)).into();
        let holders = cx.agent.records.holders(cx.name, &ObjectId::from(&item.key));
        observed.items.push(ObservedItem { item: item.clone(), live, holders });
    }
    observed
}
