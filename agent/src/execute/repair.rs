//! Gets an object past a refusal of server-side apply in place, where `kubectl apply` would have changed it.

use serde_json::{Value, json};
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_plan::member::takeover::{self, FieldPath};
use tidegate_plan::member::{DesiredObject, obstacles};
use tidegate_runtime::connect::code;

use crate::member::{ObjectApi, managers, refusal};

/// Bounds the dry runs with which the fields that are in the way are told from their neighbours.
const SUSPECTS: usize = 40;

/// After it, the apply is tried again.
pub enum Repair {
    /// Some entry of `managedFields` is in an API version that the server cannot convert the object to.
    Versions,
    /// These fields are in the way. Once they are ours, the apply removes them in the same write.
    TakeOver(Vec<FieldPath>),
    /// The apply itself is at fault, as when it turns an emptied map into null. This JSON patch does its work.
    Update(Value),
}

pub enum Diagnosis {
    InPlace(Repair),
    /// The server would create the object, and will not change the live one into it.
    Unchangeable(kube::Error),
    /// The manifest is invalid, or the call failed.
    Refused(kube::Error),
}

/// Finds out, by dry runs alone, why the server has answered the apply with `error`.
pub async fn diagnose(api: &ObjectApi, desired: &DesiredObject, manager: &str, error: kube::Error) -> Diagnosis {
    let refused: Vec<String> = refusal::refused_fields(&error).into_iter().map(String::from).collect();
    let is_outdated = refusal::is_outdated_custom_resource(&error);
    if refused.is_empty() && !is_outdated {
        return Diagnosis::Refused(error);
    }
    let live = match api.get().await {
        Ok(Some(live)) => live,
        Ok(None) => return Diagnosis::Refused(error),
        Err(failure) => return Diagnosis::Refused(failure),
    };
    if is_outdated && takeover::in_own_version(&live).is_some() {
        return Diagnosis::InPlace(Repair::Versions);
    }
    let manifest = desired.to_send();
    let patch_without =
        |paths: &[FieldPath]| json!(json_patch::diff(&live, &obstacles::outcome(&live, manifest, manager, paths)));
    let try_without = async |paths: &[FieldPath]| api.json_patch(patch_without(paths), true).await;
    if try_without(&[]).await.is_ok() {
        return Diagnosis::InPlace(Repair::Update(pinned(patch_without(&[]), &live)));
    }
    let mut in_the_way = obstacles::suspects(&live, manifest, &Vec::from_iter(refused.iter().map(String::as_str)));
    if let Err(remaining) = try_without(&in_the_way).await {
        // The server validates a new object before it finds the name taken, so a 409 shows that the values are valid.
        let is_valid = !is_outdated && api.dry_run_create(manifest).await.is_err_and(|error| code(&error) == Some(409));
        return match is_valid {
            true if in_the_way.is_empty() || !refusal::is_subset(&remaining, &error) => Diagnosis::Unchangeable(error),
            true => Diagnosis::Unchangeable(remaining),
            false => Diagnosis::Refused(error),
        };
    }
    if in_the_way.len() > SUSPECTS {
        return Diagnosis::Refused(error);
    }
    for suspect in in_the_way.clone() {
        let others: Vec<FieldPath> = in_the_way.iter().filter(|path| **path != suspect).cloned().collect();
        if try_without(&others).await.is_ok() {
            in_the_way = others;
        }
    }
    Diagnosis::InPlace(Repair::TakeOver(in_the_way))
}

/// The patch has indexes, which hold for this version of the object alone.
fn pinned(mut patch: Value, live: &Value) -> Value {
    let version = &live["metadata"]["resourceVersion"];
    if let Value::Array(operations) = &mut patch {
        operations.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
    }
    patch
}

pub async fn carry_out(api: &ObjectApi, repair: Repair, manager: &str) -> kube::Result<()> {
    let Some(live) = api.get().await? else { return Ok(()) };
    match repair {
        Repair::Versions => managers::rewrite(api, &live, takeover::in_own_version).await,
        Repair::TakeOver(paths) => {
            tracing::info!("{}: removing what is in the way of the manifest", api.key);
            managers::rewrite(api, &live, |live| Some(takeover::with_fields_taken(live, &paths, manager))).await
        }
        Repair::Update(patch) => {
            let updated = api.json_patch(patch, false).await?;
            // The patch has an entry of its own, which would keep a field when git drops it.
            let is_patch = |entry: &Value| managers::is_of(entry, FIELD_MANAGER) && entry["operation"] == "Update";
            managers::rewrite(api, &updated, |live| managers::transfer(managers::entries(live), is_patch, manager))
                .await
        }
    }
}
