//! Moves the fields of a live object from one field manager to another. No value changes.

use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::base::object::items;
use tidegate_runtime::connect::code;

use super::{Objects, Served};

/// Whether an entry of `managedFields` is that manager's, and about the object itself.
pub fn is_of(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["subresource"].is_null()
}

pub fn entries(live: &Value) -> &[Value] {
    items(live, "/metadata/managedFields")
}

/// The entries, with the fields of those that are `old` applied by `manager`. `None` if none is.
pub fn fold(entries: &[Value], is_old: impl Fn(&Value) -> bool, manager: &str) -> Option<Vec<Value>> {
    let mut merged = entries.iter().find(|entry| is_old(entry))?.clone();
    let (folded, mut rest): (Vec<_>, Vec<_>) =
        entries.iter().cloned().partition(|entry| is_old(entry) || is_of(entry, manager));
    folded.iter().for_each(|entry| json_patch::merge(&mut merged, entry));
    (merged["manager"], merged["operation"]) = (manager.into(), "Apply".into());
    rest.push(merged);
    Some(rest)
}

/// Stores what `edit` makes of the object's entries, if anything. A controller may write its status meanwhile.
pub async fn rewrite(
    objects: &Objects,
    served: &Served,
    key: &ResourceKey,
    live: &Value,
    edit: impl Fn(&[Value]) -> Option<Vec<Value>>,
) -> kube::Result<()> {
    let (mut live, mut tries) = (Some(live.clone()), 0..5);
    while let Some((entries, live_now)) = live.as_ref().and_then(|live| Some((edit(entries(live))?, live))) {
        let version = &live_now["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version, "managedFields": entries}});
        match objects.merge(served, key, &patch).await {
            Err(error) if code(&error) == Some(409) && tries.next().is_some() => {
                live = objects.get(served, key).await?
            }
            done => return done,
        }
    }
    Ok(())
}
