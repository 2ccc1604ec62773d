//! A bundle's own namespace: its creation, and the labels and annotations that the bundle puts on it.

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tidegate::names::FIELD_MANAGER;
use tidegate::runtime::connect::code;
use tidegate::runtime::write;

use super::Job;

/// Runs before any object is written, so that labels such as Pod Security's hold for the first pod.
pub async fn prepare(job: &mut Job<'_>) -> anyhow::Result<()> {
    let (options, name) = (job.options, job.options.target_namespace());
    let has_marks = !options.namespace_labels.is_empty() || !options.namespace_annotations.is_empty();
    if options.create_namespace != Some(false) {
        match api(job).get_metadata_opt(name).await {
            // An account that is confined to its namespace may not even look at it.
            Err(error) if code(&error) == Some(403) => {}
            Err(error) => return Err(error.into()),
            Ok(Some(_)) => {}
            Ok(None) => write::ensure_namespace(&job.objects.client, name)
                .await
                .with_context(|| format!("cannot create the namespace {name}"))?,
        }
    }
    if !has_marks || job.record.marked_namespace != name {
        unmark(job).await?;
    }
    if has_marks {
        job.record.marked_namespace = name.into();
        job.save().await?;
        let marked =
            mark(job, name, json!({"labels": options.namespace_labels, "annotations": options.namespace_annotations}))
                .await?;
        ensure!(marked, "the namespace {name} does not exist, and createNamespace is false; create it");
    }
    Ok(())
}

/// Takes this deployment's labels and annotations off again.
pub async fn unmark(job: &mut Job<'_>) -> anyhow::Result<()> {
    if !job.record.marked_namespace.is_empty() {
        mark(job, &job.record.marked_namespace, json!({})).await?;
        job.record.marked_namespace.clear();
        job.save().await?;
    }
    Ok(())
}

/// A field manager of its own makes the server keep track of which keys are this deployment's. Tells whether the
/// namespace exists.
async fn mark(job: &Job<'_>, name: &str, mut metadata: Value) -> anyhow::Result<bool> {
    let failed = || format!("cannot set the labels and annotations of the namespace {name}");
    let Some(existing) = api(job).get_metadata_opt(name).await.with_context(failed)? else { return Ok(false) };
    (metadata["name"], metadata["uid"]) = (name.into(), existing.metadata.uid.into());
    let params = PatchParams::apply(&format!("{FIELD_MANAGER}-namespace-{}", job.name)).force();
    let patch = Patch::Apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    api(job).patch_metadata(name, &params, &patch).await.with_context(failed)?;
    Ok(true)
}

fn api(job: &Job<'_>) -> Api<Namespace> {
    Api::all(job.objects.client.clone())
}
