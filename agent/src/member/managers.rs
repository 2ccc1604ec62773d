//! Moves the fields of a live object from one field manager to another, by editing `managedFields`. No value changes.

use serde_json::{Value, json};
use tidegate_model::base::object::items;
use tidegate_runtime::connect::code;

use super::object_api::ObjectApi;

const CONFLICT_RETRIES: usize = 5;

/// Whether an entry of `managedFields` is that manager's, and is not about a subresource.
pub fn is_of(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["subresource"].is_null()
}

pub fn entries(live: &Value) -> &[Value] {
    items(live, "/metadata/managedFields")
}

/// The entries, with those that are `is_old` merged into one apply by `manager`. `None` if there are none such.
pub fn transfer(entries: &[Value], is_old: impl Fn(&Value) -> bool, manager: &str) -> Option<Vec<Value>> {
    let mut merged = entries.iter().find(|entry| is_old(entry))?.clone();
    let (transferred, mut rest): (Vec<_>, Vec<_>) =
        entries.iter().cloned().partition(|entry| is_old(entry) || is_of(entry, manager));
    for entry in &transferred {
        json_patch::merge(&mut merged, entry);
    }
    merged["manager"] = manager.into();
    merged["operation"] = "Apply".into();
    rest.push(merged);
    Some(rest)
}

/// Stores the entries that `edit` gives for the object, if any. It retries, as a controller may write the status.
pub async fn rewrite(api: &ObjectApi, live: &Value, edit: impl Fn(&Value) -> Option<Vec<Value>>) -> kube::Result<()> {
    let mut latest = Some(live.clone());
    let mut retries = 0;
    while let Some(live) = &latest
        && let Some(edited) = edit(live)
    {
        let version = &live["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version, "managedFields": edited}});
        match api.merge(&patch).await {
            Err(error) if code(&error) == Some(409) && retries < CONFLICT_RETRIES => retries += 1,
            done => return done,
        }
        latest = api.get().await?;
    }
    Ok(())
}
