//! Reads the live state of desired objects and of inventory items.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::ObjectId;
use tidegate_plan::member::DeployError;
use tidegate_plan::member::desired::DesiredObject;
use tidegate_plan::member::plan::ObservedItem;
use tidegate_plan::member::record::Item;

use crate::context::DeployContext;
use crate::member::{Served, refusal};

/// One entry for each desired object, which is `None` if it does not exist.
pub async fn of_desired(cx: &DeployContext<'_>, all: &[DesiredObject]) -> Result<Vec<Option<Value>>, DeployError> {
    let mut live = Vec::new();
    for desired in all {
        let read = match cx.objects.served(&desired.key).await? {
            Some(served) => cx.objects.get(&served, &desired.key).await,
            None => cx.objects.find(&desired.key).await.map(|found| found.map(|(_, live)| live)),
        };
        live.push(read.map_err(|error| refusal::about(desired, &error))?);
    }
    Ok(live)
}

#[derive(Default)]
pub struct ObservedItems {
    pub items: Vec<ObservedItem>,
    /// How the cluster serves each item that is present.
    pub served: BTreeMap<ResourceKey, Served>,
}

/// An item that cannot be read is `Unknown`, and does not stop the rest.
pub async fn of_items(cx: &DeployContext<'_>, items: &[Item]) -> ObservedItems {
    let mut observed = ObservedItems::default();
    for item in items {
        let found = cx.objects.find(&item.key).await;
        if let Ok(Some((served, _))) = &found {
            observed.served.insert(item.key.clone(), served.clone());
        }
        let live = found.map(|found| found.map(|(_, live)| live)).into();
        let holders = cx.agent.records.holders(cx.name, &ObjectId::from(&item.key));
        observed.items.push(ObservedItem { item: item.clone(), live, holders });
    }
    observed
}
