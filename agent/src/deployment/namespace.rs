//! A bundle's own namespace: its creation and deletion, and the labels and annotations that the bundle puts on it.

use std::sync::Arc;

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Patch, PatchParams, PropagationPolicy};
use kube::core::SelectorExt;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{BundleDeployment, ResourceKey};
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object::is_namespace;
use tidegate_model::error::describe;
use tidegate_model::manifest::protection;
use tidegate_model::targeting::selector;
use tidegate_runtime::connect::code;
use tidegate_runtime::{connect, write};

use super::desired::DesiredObject;
use super::prune::Leftover;
use super::{Job, prune};

/// Marks a namespace that an agent created. The value is that agent's own namespace.
const MADE_BY: &str = "tidegate.io/made-by";

/// The namespace must have the labels already, or a bundle could give them to any.
pub async fn check_labels(job: &Job<'_>) -> anyhow::Result<()> {
    let Some(written) = &job.options.allowed_target_namespace_selector else { return Ok(()) };
    let (selector, name) = (selector::parse(written).map_err(anyhow::Error::msg)?, job.options.target_namespace());
    let found = Api::<Namespace>::all(job.agent.identities.own().client.clone()).get_metadata_opt(name).await?;
    ensure!(
        found.is_some_and(|found| selector.matches(found.labels())),
        "the member has no namespace {name} that matches the allowedTargetNamespaceSelector {selector}; ask for one"
    );
    Ok(())
}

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
            Ok(None) => {
                let made = json!({"metadata": {"name": name, "annotations": {MADE_BY: job.agent.records.home}}});
                let created = write::create_if_absent(&api(job), &serde_json::from_value(made)?).await;
                created.with_context(|| format!("cannot create the namespace {name}"))?;
            }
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

/// Marks the Namespaces among `all` that did not exist before.
pub async fn note_made(job: &Job<'_>, all: &[DesiredObject], found: &[Option<Value>]) -> anyhow::Result<()> {
    let mark = Patch::Merge(json!({"metadata": {"annotations": {MADE_BY: job.agent.records.home}}}));
    for (DesiredObject { key, .. }, _) in
        all.iter().zip(found).filter(|(wanted, live)| is_namespace(&wanted.key) && live.is_none())
    {
        connect::found(api(job).patch_metadata(&key.name, &write::patch_params(), &mark).await)?;
    }
    Ok(())
}

/// Deletes the bundle's namespace if an agent made it, and no other bundle has a use for it. Says if it lingers.
pub async fn delete(job: &Job<'_>) -> anyhow::Result<Option<Leftover>> {
    let (agent, name) = (job.agent, job.options.target_namespace());
    let key =
        ResourceKey { api_version: "v1".into(), kind: "Namespace".into(), name: name.into(), ..Default::default() };
    let _alone = agent.records.claiming.lock().await;
    let Some((served, live)) = agent.identities.own().find(&key).await? else { return Ok(None) };
    if !live["metadata"]["deletionTimestamp"].is_null() {
        return Ok(Some(Leftover::extra(&key, prune::why_it_lingers(&live))));
    }
    let uses_it = |order: &Arc<BundleDeployment>| {
        let mut options = [
            (&order.spec.deployment_id, &order.spec.options),
            (&order.spec.staged_deployment_id, &order.spec.staged_options),
        ]
        .into_iter();
        !order.spec.remove && options.any(|(id, options)| !id.is_empty() && options.target_namespace() == name)
    };
    let reason = if live["metadata"]["annotations"][MADE_BY] != agent.records.home {
        "this agent did not create it"
    } else if protection::is_kept(&live) {
        "it is marked to be kept"
    } else if agent.orders.all().iter().any(uses_it) || agent.records.use_namespace(name) {
        "another bundle uses it"
    } else if let Some(leftover) = prune::awaited(job, &key, &mut None).await {
        return Ok(Some(leftover).filter(|leftover| leftover.kind == prune::Delay::Heirs));
    } else if agent.identities.own().has_deployed_objects(name).await? {
        "it holds objects that were kept"
    } else {
        let deleted = job.objects.delete(&served, &key, &live, PropagationPolicy::Background, false).await;
        let cause = deleted
            .map_or_else(|error| format!("cannot be deleted: {}", describe(&error)), |()| "is being deleted".into());
        return Ok(Some(Leftover::extra(&key, cause)));
    };
    tracing::info!("the namespace {name} stays, as {reason}");
    Ok(None)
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
