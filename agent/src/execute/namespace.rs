//! Creates and deletes a bundle's target namespace, and sets its `namespaceLabels` and `namespaceAnnotations`.

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{ObjectMeta, Patch, PatchParams};
use serde_json::{Value, json};
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::object::is_namespace;
use tidegate_plan::member::deletion::MADE_BY;
use tidegate_plan::member::{
    DeployError, Disposition, Item, Leftover, NamespaceUse, PruneContext, Receivers, Result, Seen, SpecRevision,
    Trigger, WaitReason, WithContext, disposition, namespace_key,
};
use tidegate_runtime::connect::{code, found};
use tidegate_runtime::write;

use super::prune;
use crate::context::{Agent, DeployContext};
use crate::member::ObjectApi;
use crate::observe;
use crate::observe::live::Batch;

/// Runs before any object is written, so that labels such as Pod Security's apply to the first pod.
pub async fn prepare(cx: &mut DeployContext<'_>) -> Result<()> {
    let options = cx.options;
    let name = options.target_namespace();
    if options.create_namespace != Some(false) {
        create_if_absent(cx, name).await?;
    }
    let has_metadata = !options.namespace_labels.is_empty() || !options.namespace_annotations.is_empty();
    if !has_metadata || cx.record.marked_namespace != name {
        remove_metadata(cx).await?;
    }
    if has_metadata {
        cx.record.marked_namespace = name.into();
        cx.save().await?;
        let metadata = json!({"labels": options.namespace_labels, "annotations": options.namespace_annotations});
        if !set_metadata(cx, name, metadata).await? {
            let message = format!("the namespace {name} does not exist, and createNamespace is false; create it");
            return Err(DeployError::invalid(message));
        }
    }
    Ok(())
}

async fn create_if_absent(cx: &DeployContext<'_>, name: &str) -> Result<()> {
    match api(cx).get_metadata_opt(name).await {
        Ok(None) => {}
        Ok(Some(_)) => return Ok(()),
        // An account that is confined to its namespace may not even look at it.
        Err(error) if code(&error) == Some(403) => return Ok(()),
        Err(error) => return Err(error.into()),
    }
    let annotations = [(MADE_BY.into(), cx.agent.records.agent_namespace.clone())].into();
    let metadata = ObjectMeta { name: Some(name.into()), annotations: Some(annotations), ..ObjectMeta::default() };
    let created = write::create_if_absent(&api(cx), &Namespace { metadata, ..Namespace::default() }).await;
    created.map(drop).context(format!("cannot create the namespace {name}"))
}

/// Annotates the Namespaces of a batch that did not exist before as created by this agent.
pub async fn mark_created(cx: &DeployContext<'_>, batch: &Batch) -> Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {MADE_BY: cx.agent.records.agent_namespace}}}));
    for (desired, before) in batch.pairs() {
        if is_namespace(&desired.key) && before.is_none() {
            found(api(cx).patch_metadata(&desired.key.name, &write::patch_params(), &patch).await)?;
        }
    }
    Ok(())
}

/// Deletes the target namespace after a removal, if the rules allow it. Returns it while it is not gone.
pub async fn clean_up(cx: &mut DeployContext<'_>) -> Result<Option<Leftover>> {
    let agent = cx.agent;
    let name = cx.options.target_namespace();
    let key = namespace_key(name);
    let mut receivers = Seen::NOT_READ;
    let mut usage =
        NamespaceUse { agent_namespace: &agent.records.agent_namespace, is_used: true, kept_objects: Seen::NOT_READ };
    if let Disposition::Keep(_) = decide(cx, Seen::NOT_READ, &usage, &receivers) {
        return Ok(None);
    }
    let _claiming = agent.records.claiming.lock().await;
    let Some((as_agent, live)) = agent.identities.own().find(&key).await? else { return Ok(None) };
    usage.is_used = is_used(agent, name);

    // The last observations are costly, so each is made only if everything before it allows the deletion.
    let is_undecided = |decision| matches!(decision, Disposition::Wait(reason) if reason.needs_observation());
    if is_undecided(decide(cx, Seen::Present(&live), &usage, &receivers)) {
        receivers = observe::receivers::of(agent, cx.name).await;
    }
    if is_undecided(decide(cx, Seen::Present(&live), &usage, &receivers)) {
        let has_objects = agent.identities.own().has_deployed_objects(name).await?;
        usage.kept_objects = if has_objects { Seen::Present(()) } else { Seen::Absent };
        cx.bound_claims = observe::volumes::bound_claims(agent).await;
    }
    // The agent has read it with its own rights, and deletes it with the deployment's.
    let as_deployment = ObjectApi { client: cx.objects.client.clone(), ..as_agent };
    let reason = match decide(cx, Seen::Present(&live), &usage, &receivers) {
        Disposition::Delete(deletion) => match as_deployment.delete(&deletion).await {
            Ok(()) => WaitReason::Terminating { finalizers: Vec::new() },
            Err(error) => prune::failed(error),
        },
        Disposition::Wait(reason) => reason,
        Disposition::Keep(reason) => {
            tracing::info!("the namespace {name} stays, as {reason}");
            return Ok(None);
        }
        Disposition::Forget => return Ok(None),
    };
    Ok(Some(Leftover { key, reason }))
}

fn decide(
    cx: &DeployContext<'_>,
    live: Seen<&Value>,
    usage: &NamespaceUse,
    receivers: &Seen<Receivers>,
) -> Disposition {
    let item = Item { key: namespace_key(cx.options.target_namespace()), ..Item::default() };
    disposition(&item, live, &PruneContext { trigger: Trigger::NamespaceCleanup(usage), ..cx.for_deletion(receivers) })
}

/// Whether any deployment targets the namespace, or has something in it.
fn is_used(agent: &Agent, name: &str) -> bool {
    let targets_it = |revision: SpecRevision| !revision.id.is_empty() && revision.options.target_namespace() == name;
    let deployments = agent.deployments.all();
    let mut staying = deployments.iter().map(|deployment| &deployment.spec).filter(|spec| !spec.remove);
    staying.any(|spec| targets_it(SpecRevision::live(spec)) || targets_it(SpecRevision::newest(spec)))
        || agent.records.use_namespace(name)
}

/// Takes this deployment's labels and annotations off the namespace that has them.
pub async fn remove_metadata(cx: &mut DeployContext<'_>) -> Result<()> {
    if !cx.record.marked_namespace.is_empty() {
        set_metadata(cx, &cx.record.marked_namespace, json!({})).await?;
        cx.record.marked_namespace.clear();
        cx.save().await?;
    }
    Ok(())
}

/// Each deployment has its own field manager, so the server tracks which keys are whose. Returns whether the
/// namespace exists.
async fn set_metadata(cx: &DeployContext<'_>, name: &str, mut metadata: Value) -> Result<bool> {
    let failure = format!("cannot set the labels and annotations of the namespace {name}");
    let Some(existing) = api(cx).get_metadata_opt(name).await.context(&failure)? else { return Ok(false) };
    metadata["name"] = name.into();
    metadata["uid"] = existing.metadata.uid.into();
    let params = PatchParams::apply(&format!("{FIELD_MANAGER}-namespace-{}", cx.name)).force();
    let patch = Patch::Apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    api(cx).patch_metadata(name, &params, &patch).await.context(&failure)?;
    Ok(true)
}

fn api(cx: &DeployContext<'_>) -> Api<Namespace> {
    Api::all(cx.objects.client.clone())
}
