//! `tidegate approve --volumes`: lists the volumes that the agents have kept of a Bundle, and approves their deletion.

use anyhow::ensure;
use kube::api::Patch;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{AuditAction, Bundle, labels};
use tidegate_model::{Key, volumes};
use tidegate_runtime::write;
use tidegate_view::load;
use tidegate_view::text::plain;

use super::{annotate, in_stage};
use crate::cli::author::Author;

/// An object's annotations may have 256 KiB in all.
const MOST_PER_BUNDLE: usize = 5_000;

/// Returns the report as text, and as one JSON item for each Bundle.
pub async fn approve(
    client: &Client,
    author: &Author,
    namespace: &str,
    bundles: &[Bundle],
) -> anyhow::Result<(String, Vec<Value>)> {
    let selector = format!("{}={namespace}", labels::BUNDLE_NAMESPACE);
    let caches = load::snapshot(client, namespace, Some(&selector)).await?;
    let mut text = String::new();
    let mut items = Vec::new();
    for stages in bundles.chunk_by(|one, other| one.metadata.name == other.metadata.name) {
        let bundle = &stages[0];
        let name = bundle.name_any();
        let mut approvals = Vec::new();
        let mut listed = Vec::new();
        for deployment in caches.deployments_of(&Key::of(bundle)) {
            let cluster = deployment.cluster().unwrap_or_default();
            if !stages.iter().any(|stage| in_stage::has(&caches, stage, &cluster)) {
                continue;
            }
            for volume in deployment.reported().kept_volumes.iter().take(MOST_PER_BUNDLE - approvals.len()) {
                approvals.push(volumes::approval(&volume.uid, &deployment.spec.stamp));
                text += &format!("{name}: {} will be deleted from {}\n", plain(&volume.key.to_string()), cluster.name);
                listed.push(json!({"cluster": cluster.to_string(), "volume": volume}));
            }
        }
        if approvals.is_empty() {
            continue;
        }
        // An earlier list is not needed: what it named is being deleted, or is listed again.
        let patch = json!({"metadata": {"annotations": {labels::VOLUMES_APPROVED: approvals.join(",")}}});
        let detail = format!("the deletion of the volumes that were kept, {} in all", approvals.len());
        let patch = annotate::recorded(author, bundle, patch, AuditAction::Approve, &detail);
        write::api_of(client, bundle).patch_metadata(&name, &write::patch_params(), &Patch::Merge(patch)).await?;
        items.push(json!({"name": name, "volumes": listed}));
    }
    let hint = "for a cluster that the bundle has left, run `tidegate cluster remove-orphan CLUSTER BUNDLE --volumes`";
    ensure!(!items.is_empty(), "no volume waits for approval; {hint}");
    Ok((text, items))
}
